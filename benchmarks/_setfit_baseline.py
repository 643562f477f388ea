"""The SetFit baseline. The module is private, so that only the parts that use it require the `setfit` package."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import datasets
import numpy as np
from setfit import SetFitModel, Trainer, TrainingArguments

from benchmarks.protocol import Dataset
from verbalize.data.corpus import Examples
from verbalize.data.labels import from_indicators, to_indicators
from verbalize.encoding.precision import enable_autocast, should_use_bfloat16
from verbalize.encoding.templates import ENTITY, TEXT, Article


def get_body_name(dataset: Dataset, *, is_small: bool = False) -> str:
    """Return the sentence model that SetFit fine-tunes. MPNet would take hours on the other data sets."""
    if dataset.is_from_paper and not is_small:
        return "sentence-transformers/paraphrase-mpnet-base-v2"
    name = "all-MiniLM-L6-v2" if dataset.options.language == "en" else "paraphrase-multilingual-MiniLM-L12-v2"
    return f"sentence-transformers/{name}"


@dataclass(frozen=True)
class SetFitBaseline:
    model: SetFitModel
    class_count: int

    @classmethod
    def train_model(cls, dataset: Dataset, examples: Examples, seed: int, *, is_small: bool = False) -> SetFitBaseline:
        """`is_small` selects MiniLM for every data set, with at most 128 tokens a text and 2,000 pairs."""
        body_name, class_count = get_body_name(dataset, is_small=is_small), len(dataset.class_names)
        # This body outputs unit vectors, on which the default regularization (C = 1) suppresses rare classes.
        model = SetFitModel.from_pretrained(
            body_name,
            head_params={"C": 100} if "all-MiniLM" in body_name else {},
            multi_target_strategy="one-vs-rest" if dataset.is_multi_label else None,
        )
        # None trains on all pairs, which are 23,000 for banking77. The SetFit paper uses 20 iterations.
        iteration_count = None if dataset.is_from_paper else 20
        if is_small:
            iteration_count, model.model_body.max_seq_length = min(20, 1000 // len(examples)), 128
        labels = examples.labels
        if dataset.is_multi_label:
            labels = to_indicators(labels, class_count).astype(int).tolist()
        rows = datasets.Dataset.from_dict({"text": _format_texts(examples.articles), "label": labels})
        with TemporaryDirectory() as directory:
            arguments = TrainingArguments(
                output_dir=directory, seed=seed, num_iterations=iteration_count, save_strategy="no"
            )
            with enable_autocast(model.device, use_bfloat16=should_use_bfloat16(learning=False)):
                Trainer(model=model, args=arguments, train_dataset=rows).train()
        return cls(model, class_count)

    @classmethod
    def load_model(cls, dataset: Dataset, directory: Path) -> SetFitBaseline:
        return cls(SetFitModel.from_pretrained(str(directory)), len(dataset.class_names))

    def save_model(self, directory: Path) -> None:
        self.model.save_pretrained(str(directory))

    def predict_labels(self, articles: Sequence[Article]) -> np.ndarray:
        labels = np.asarray(self.model.predict(_format_texts(articles), as_numpy=True, use_labels=False))
        return from_indicators(labels.astype(bool)) if labels.ndim > 1 else labels

    def predict_probabilities(self, articles: Sequence[Article]) -> np.ndarray:
        """Return shape (articles, classes), with 0 for a class that had no training label."""
        probabilities = np.zeros((len(articles), self.class_count))
        trained_classes = self.model.model_head.classes_
        probabilities[:, trained_classes] = self.model.predict_proba(_format_texts(articles), as_numpy=True)
        return probabilities


def _format_texts(articles: Sequence[Article]) -> list[str]:
    return [f"{article[ENTITY]}: {article[TEXT]}" if ENTITY in article else article[TEXT] for article in articles]
