"""The grid of trials of each of the papers' seven studies."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from verbalize.common.defaults import DEFAULT_K, VERBALIZERS
from verbalize.common.errors import VerbalizeError
from verbalize.data.codebook import ClassDefinition
from verbalize.experiments.config import UNTRAINED, StudyConfig
from verbalize.experiments.trials import INSTRUCT, MAJORITY_BASELINE, Trial
from verbalize.training.config import ClassifierConfig
from verbalize.training.model_context import ModelContext
from verbalize.verbalizers.core_words import derive_core_words
from verbalize.verbalizers.word_vectors import list_spaces

ALL_WORDS = "All words"
_NEIGHBOUR_COUNTS = (0, 1, 3, 5, 10, 15, 20, 30, 50)
_LIST_LENGTHS = (1, 2, 3, 5, 10, 15, 25, 50)

type _Grid = Iterator[tuple[str, object, Trial]]


@dataclass(frozen=True)
class Point:
    """A trial, and the chart series and x value of its metrics."""

    series: str
    x: str
    trial: Trial


def build_points(study: StudyConfig, config: ClassifierConfig) -> list[Point]:
    study.validate_labels(config)
    trials = {(series, str(x)): trial for series, x, trial in _GRID_BUILDERS[study.kind](study, config)}
    points = [
        Point(series, x, replace(trial, seed=seed))
        for (series, x), trial in trials.items()
        for seed in range(study.samplings if trial.label_count else 1)
    ]
    if not points:
        raise VerbalizeError(f"labels is {list(study.labels)}, but this study's verbalizers need labels. Give some.")
    return sorted(points, key=lambda point: point.trial.label_count) if study.varies_labels else points


def _build_trial(study: StudyConfig, config: ClassifierConfig, label_count: int) -> Trial:
    """Return a trial whose `label_count` is 0 unless it trains or mines words."""
    is_trained = label_count > 0 and study.recipe != UNTRAINED and config.verbalizer != "npprompt"
    method = study.recipe if is_trained else UNTRAINED
    return Trial(config, method, label_count if is_trained or config.mines_words else 0)


def _vary_label_count(study: StudyConfig, configs: dict[str, ClassifierConfig]) -> _Grid:
    """Take x from the labels that a trial uses, so that a method that uses none has one point and no flat line."""
    for label_count in study.labels:
        for series, config in configs.items():
            trial = _build_trial(study, config, label_count)
            # Without labels, mining finds no words, and the soft verbalizer equals the manual one.
            if trial.label_count or not (config.mines_words or config.verbalizer == "soft"):
                yield series, trial.label_count, trial


def _vary_neighbour_count(study: StudyConfig, config: ClassifierConfig, series: str = "MaVEN") -> _Grid:
    classes = tuple(replace(definition, neighbour_count=None) for definition in config.classes)
    for k in _NEIGHBOUR_COUNTS:
        yield series, k, _build_trial(study, replace(config, classes=classes, verbalizer="maven", k=k), study.labels[0])


def _build_verbalizers_grid(study: StudyConfig, config: ClassifierConfig) -> _Grid:
    config = replace(config, k=config.k or DEFAULT_K)
    configs = {title: replace(config, verbalizer=name) for name, title in VERBALIZERS.items()}
    yield from _vary_label_count(study, configs)
    yield "Majority class", 0, Trial(config, MAJORITY_BASELINE)
    for label_count in study.labels:
        yield "Quick recipe", label_count, Trial(replace(config, verbalizer="maven"), "quick", label_count)
        if study.instruct_model:
            yield "Instruct", label_count, Trial(replace(config, model=study.instruct_model), INSTRUCT, label_count)


def _build_spaces_grid(study: StudyConfig, config: ClassifierConfig) -> _Grid:
    spaces = {space: name for space, name in list_spaces().items() if space in study.spaces}
    if not spaces:
        raise VerbalizeError("There are no word vectors to compare the model's own with. Choose a file of them.")
    for space, name in [(None, "The model's own"), *spaces.items()]:
        yield from _vary_neighbour_count(study, replace(config, space=space), name)


def _build_automatic_grid(study: StudyConfig, config: ClassifierConfig) -> _Grid:
    configs = {
        f"{VERBALIZERS[name]}, {count} mined": replace(config, verbalizer=name, k_auto=count, k=config.k or DEFAULT_K)
        for name in ("auto", "auto-maven")
        for count in (1, DEFAULT_K)
    }
    return _vary_label_count(study, configs)


def _build_lists_grid(study: StudyConfig, config: ClassifierConfig) -> _Grid:
    word_lists = [[*definition.core, *definition.added] for definition in config.classes]
    max_length = max(map(len, word_lists))
    classes_by_x = {"Class names": tuple(_reset_words(config, definition) for definition in config.classes)}
    for length in (*(length for length in _LIST_LENGTHS if length < max_length), max_length):
        classes_by_x[f"First {length}"] = tuple(
            replace(definition, added=(), edits={}).with_core(words[:length])
            for definition, words in zip(config.classes, word_lists, strict=True)
        )
    for name in ("manual", "maven"):
        for x, classes in classes_by_x.items():
            trial_config = replace(config, classes=classes, verbalizer=name, k=config.k or DEFAULT_K)
            yield VERBALIZERS[name], x, _build_trial(study, trial_config, study.labels[0])


def _build_models_grid(study: StudyConfig, config: ClassifierConfig) -> _Grid:
    if not set(study.models) - {config.model}:
        raise VerbalizeError(f"Choose at least one model to compare “{config.model}” with.")
    return _vary_label_count(study, {model: replace(config, model=model) for model in (config.model, *study.models)})


def _build_removal_grid(study: StudyConfig, config: ClassifierConfig) -> _Grid:
    yield "Words", ALL_WORDS, _build_trial(study, config, study.labels[0])
    for class_index, definition in enumerate(config.classes):
        name_only = replace(_reset_words(config, definition), neighbour_count=0)
        trial = _build_trial(study, config.with_class(class_index, name_only), study.labels[0])
        yield "Words", f"{definition.name} by name only", trial


def _reset_words(config: ClassifierConfig, definition: ClassDefinition) -> ClassDefinition:
    """Return the class with only the core words derived from its name."""
    words = derive_core_words(definition.name, config.language, config.task, ModelContext(config).model.vocabulary)
    return replace(definition, core={}, added=(), edits={}).with_core(words)


_GRID_BUILDERS: dict[str, Callable[[StudyConfig, ClassifierConfig], _Grid]] = {
    "verbalizers": _build_verbalizers_grid,
    "neighbours": _vary_neighbour_count,
    "spaces": _build_spaces_grid,
    "automatic": _build_automatic_grid,
    "lists": _build_lists_grid,
    "models": _build_models_grid,
    "removal": _build_removal_grid,
}
