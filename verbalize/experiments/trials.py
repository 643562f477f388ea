"""One trial of a study: a classifier configuration, a training method, and a sample of the labels."""

from dataclasses import dataclass, replace
from functools import lru_cache
from statistics import mode

from verbalize.common.progress import Progress, ignore_progress
from verbalize.common.serialization import compute_digest, to_json
from verbalize.data.corpus import Corpus, Examples
from verbalize.data.labels import Label
from verbalize.data.splits import sample_balanced
from verbalize.encoding.hub import fetch_model_directory, get_revision
from verbalize.encoding.templates import Article
from verbalize.evaluation.ensembles import predict_by_template
from verbalize.evaluation.metrics import compute_accuracy, compute_class_metrics
from verbalize.evaluation.report import CALIBRATED_ZERO_SHOT, FINAL, MAJORITY, ZERO_SHOT
from verbalize.experiments.config import UNTRAINED
from verbalize.experiments.instruct import InstructModel
from verbalize.training.automatic_words import apply_mined_words
from verbalize.training.config import ClassifierConfig
from verbalize.training.model_context import ModelContext
from verbalize.training.pipeline import train_classifier
from verbalize.training.zero_shot import compute_calibrated_scores
from verbalize.verbalizers.verbalizer import compute_class_scores

MAJORITY_BASELINE, INSTRUCT = "majority", "instruct"
CALIBRATED = "Calibrated words"
_CALIBRATION_ROW_COUNT = 200


@dataclass(frozen=True)
class TrialMetrics:
    accuracy: float
    f1: dict[str, float]
    """By class name, for the measured classes."""


@dataclass(frozen=True)
class Trial:
    config: ClassifierConfig
    method: str
    """A recipe, UNTRAINED, MAJORITY_BASELINE or INSTRUCT."""
    label_count: int = 0
    seed: int = 0

    def sample_corpus(self, corpus: Corpus) -> Corpus:
        """Draw this trial's labels. As in the papers' protocol, only the quick recipe gets unlabelled articles."""
        indices = sample_balanced(corpus.labelled.labels, self.seed)[: self.label_count]
        unlabelled = corpus.unlabelled_sample if self.method == "quick" else []
        return Corpus(corpus.labelled.select_rows(indices), unlabelled, corpus.test)

    def compute_cache_key(self, progress: Progress = ignore_progress) -> str:
        """Return a digest of the trial's settings and of the revisions of the models that it loads."""
        classes = tuple(replace(definition, ids=()) for definition in self.config.classes)
        models = [self.config.model]
        if self.method in ("quick", "finetune"):
            models.append(self.config.sentence_model)
        revisions = [get_revision(fetch_model_directory(model, progress)) for model in models]
        return compute_digest(
            [to_json(replace(self, config=replace(self.config, classes=classes))).decode(), revisions]
        )

    def compute_metrics(self, corpus: Corpus, progress: Progress = ignore_progress) -> dict[str, TrialMetrics]:
        """Return the metrics on `corpus.test` of each template, ensemble or final model."""
        true_labels = corpus.test.labels
        return {
            scorer: TrialMetrics(
                compute_accuracy(true_labels, predicted_labels).value,
                compute_class_metrics(true_labels, predicted_labels, self.config.names)["f1"].dropna().to_dict(),
            )
            for scorer, predicted_labels in self._predict_test_labels(corpus, progress).items()
        }

    def _predict_test_labels(self, corpus: Corpus, progress: Progress) -> dict[str, list[Label]]:
        sample, test = self.sample_corpus(corpus), corpus.test
        if self.method == MAJORITY_BASELINE:
            return {FINAL: [mode(test.labels)] * len(test)}
        if self.method == INSTRUCT:
            model = _load_instruct_model(self.config.model)
            return {
                FINAL: model.score_classes(self.config.names, sample.labelled, test.articles, progress)
                .argmax(1)
                .tolist()
            }
        if self.method == UNTRAINED:
            articles = [*corpus.unlabelled[:_CALIBRATION_ROW_COUNT], *corpus.labelled.articles][:_CALIBRATION_ROW_COUNT]
            return _predict_untrained(ModelContext(self.config, progress), sample.labelled, test, articles)
        # A study compares methods, and rules would override each of them alike.
        classes = tuple(
            replace(definition, include_keywords=(), exclude_keywords=()) for definition in self.config.classes
        )
        config = replace(self.config, classes=classes)
        report = train_classifier(config, sample, recipe=self.method, seed=self.seed, progress=progress).report
        assert report is not None
        if self.method == "quick":
            return {FINAL: report.predicted_labels}
        baselines = (MAJORITY, ZERO_SHOT, CALIBRATED_ZERO_SHOT)
        return {scorer: labels for scorer, labels in report.predictions.items() if scorer not in baselines}


def _predict_untrained(
    context: ModelContext, labelled: Examples, test: Examples, calibration_articles: list[Article]
) -> dict[str, list[Label]]:
    """Score cached mask states of shape (articles, templates, width), since no weight changes."""
    if context.config.mines_words:
        context = ModelContext(apply_mined_words(context, labelled), context.progress)
    linear_map = context.build_verbalizer().get_linear_map()
    states = context.mask_encoder.encode_articles(test.articles, context.progress)
    predictions = predict_by_template(compute_class_scores(linear_map, states).numpy())
    if calibration_articles:
        calibration_states = context.mask_encoder.for_training().encode_articles(calibration_articles, context.progress)
        scores = compute_calibrated_scores(linear_map, states.mean(1), calibration_states.mean(1))
        predictions[CALIBRATED] = scores.argmax(1).numpy()
    return {scorer: labels.tolist() for scorer, labels in predictions.items()}


@lru_cache(maxsize=1)
def _load_instruct_model(name: str) -> InstructModel:
    return InstructModel(fetch_model_directory(name), name)
