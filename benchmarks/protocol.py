"""The data sets, and the sampling of labelled, unlabelled and test rows from them."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from verbalize.common.progress import ignore_progress
from verbalize.data.codebook import ClassDefinition
from verbalize.data.columns import Columns, choose_columns, extract_rows, read_label_names
from verbalize.data.corpus import (
    Corpus,
    Row,
    build_corpus,
    deduplicate_labelled,
    find_class_names,
    get_article_key,
    is_none_of_these,
)
from verbalize.data.labels import format_label
from verbalize.data.splits import sample_balanced
from verbalize.data.tables import Table, open_table
from verbalize.evaluation.report import Report
from verbalize.services import training
from verbalize.services.inputs import load_training_inputs
from verbalize.services.options import InputOptions
from verbalize.training.config import ClassifierConfig

MAX_TEST_ROWS = 1000
SEEDS = (0, 1, 2)
PAPER_DATASETS = ("ag_news", "dbpedia", "yahoo")
OTHER_DATASETS = {
    "sib200_fr": ("fr", "topic"),
    "sib200_it": ("it", "topic"),
    "sst2": ("en", "sentiment"),
    "banking77": ("en", "intent"),
    "crossner_politics_entities": ("en", "entity"),
    "orangesum_fr": ("fr", "topic"),
    "kind_it_entities": ("it", "entity"),
    "medical_abstracts": ("en", "topic"),
    "policy_speeches": ("en", "topic"),
    "assistant_requests": ("en", "intent"),
    "stance_feminism": ("en", "stance"),
    "irony": ("en", "topic"),
}
MULTI_LABEL_DATASETS = {"banking_multi": ("en", "intent"), "newswire_multi": ("en", "topic")}
"""Both give the language and task of each. Any other data set is read as single-label English topics."""
ALL_DATASETS = (*PAPER_DATASETS, *OTHER_DATASETS)


@dataclass(frozen=True)
class Dataset:
    """A directory with `pool.csv` and `test.csv`, and optionally `codebook.csv`, `words.csv` and `templates.txt`."""

    directory: Path

    @property
    def name(self) -> str:
        return self.directory.name

    @property
    def is_from_paper(self) -> bool:
        """Whether the MaVEN paper's protocol applies: its templates, and class-balanced labels."""
        return self.name in PAPER_DATASETS

    @property
    def is_multi_label(self) -> bool:
        return self.name in MULTI_LABEL_DATASETS

    @property
    def default_label_count(self) -> int:
        if self.is_multi_label:
            return 100
        return 32 if self.is_from_paper else max(64, 2 * len(self.class_names))

    @cached_property
    def class_names(self) -> list[str]:
        return find_class_names(
            label
            for file_name in ("pool.csv", "test.csv")
            for labels in read_label_names(*self._open_file(file_name), (), (), multi_label=self.is_multi_label)
            for label in labels
            if not (self.is_multi_label and is_none_of_these(label))
        )

    @cached_property
    def options(self) -> InputOptions:
        """The options of `verbalize train` for this data set, without its articles."""
        language, task = (OTHER_DATASETS | MULTI_LABEL_DATASETS).get(self.name, ("en", "topic"))
        templates_path = self.directory / "templates.txt"
        return InputOptions(
            classes=self.class_names,
            language=language,
            task=task,
            multi_label=self.is_multi_label,
            codebook=self._find_file("codebook.csv"),
            words=self._find_file("words.csv"),
            templates=templates_path.read_text(encoding="utf-8").splitlines() if self.is_from_paper else None,
        )

    @cached_property
    def pool(self) -> list[Row]:
        return deduplicate_labelled(self._read_rows("pool.csv"))[0]

    @cached_property
    def pool_sample(self) -> list[Row]:
        """The pool rows that recipes use as unlabelled text, with their labels. Their features are already cached."""
        keys = set(map(get_article_key, self.sample_corpus(0, 0).unlabelled_sample))
        return [row for row in self.pool if get_article_key(row.article) in keys]

    @cached_property
    def test(self) -> list[Row]:
        return self._read_rows("test.csv")[:MAX_TEST_ROWS]

    def sample_corpus(self, label_count: int, seed: int, *, use_unlabelled: bool = True) -> Corpus:
        return sample_corpus(
            self.pool, self.test, label_count, seed, is_balanced=self.is_from_paper, use_unlabelled=use_unlabelled
        )

    def build_config(self, corpus: Corpus, **overrides: Any) -> ClassifierConfig:
        """Return the config that `verbalize train` builds from the training rows of `corpus`.

        `overrides` replaces fields of `options`.
        """
        options = replace(self.options, **overrides)
        if corpus.labelled:
            labels = [format_label(label, options.classes) for label in corpus.labelled.labels]
            options.labelled = pd.DataFrame(corpus.labelled.articles).assign(label=labels)
        if corpus.unlabelled:
            options.unlabelled = pd.DataFrame(corpus.unlabelled)
        return load_training_inputs(options, ignore_progress).config

    def build_paper_config(self, corpus: Corpus, **overrides: Any) -> ClassifierConfig:
        """Return `build_config` with the MaVEN paper's neighbours, which are tokens of the model's vocabulary."""
        return self.build_config(corpus, neighbour_source="tokens", **overrides)

    def build_recipe_config(self, corpus: Corpus, recipe: str) -> ClassifierConfig:
        return self.build_paper_config(corpus) if recipe == "paper" else self.build_config(corpus)

    def _find_file(self, file_name: str) -> Path | None:
        return path if (path := self.directory / file_name).exists() else None

    def _open_file(self, file_name: str) -> tuple[Table, Columns]:
        table = open_table(self.directory / file_name)
        has_entities = OTHER_DATASETS.get(self.name, ("en", "topic"))[1] == "entity"
        return table, choose_columns(table, label="label", labelled=True, with_entity=has_entities)

    def _read_rows(self, file_name: str) -> list[Row]:
        options = self.options
        config = ClassifierConfig.from_defaults(
            map(ClassDefinition, self.class_names),
            language=options.language,
            task=options.task,
            multi_label=options.multi_label,
            templates=options.templates if isinstance(options.templates, list) else None,
        )
        return extract_rows(*self._open_file(file_name), config, config.fields)


def sample_corpus(
    pool: Sequence[Row],
    test: Sequence[Row],
    label_count: int,
    seed: int,
    *,
    is_balanced: bool = False,
    use_unlabelled: bool = True,
) -> Corpus:
    """Sample `label_count` labelled rows from `pool`. The remaining rows lose their labels, or are dropped."""
    if is_balanced:
        rows = [pool[index] for index in sample_balanced([row.label for row in pool], seed)]
    else:
        rows = random.Random(seed).sample(pool, len(pool))
    unlabelled_rows = [replace(row, label=None) for row in rows[label_count:]] if use_unlabelled else []
    return build_corpus(rows[:label_count] + unlabelled_rows, test)


def evaluate_recipe(config: ClassifierConfig, corpus: Corpus, recipe: str = "quick", seed: int = 0) -> Report:
    report = training.train(config, corpus, recipe=recipe, seed=seed).report
    if report is None:
        raise ValueError("corpus has no rows to evaluate on. Give it test rows, or more labelled rows.")
    return report
