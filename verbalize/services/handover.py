"""Moving classifiers and models to another machine. Only unpacking a full classifier imports torch."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from verbalize.common import limits
from verbalize.common.paths import is_shared
from verbalize.data.codebook import ClassDefinition, WordEdit
from verbalize.data.normalization import get_name_key
from verbalize.encoding.hub import find_local_directory, select_model_files
from verbalize.encoding.model_files import MODULE_DIRECTORIES
from verbalize.inference.archive import extract_archive
from verbalize.inference.manifest import Manifest
from verbalize.inference.storage import load_predictor
from verbalize.scorers.spec import ENTAILMENT
from verbalize.training.config import ClassifierConfig

_HUB_NAME = re.compile(r"[A-Za-z0-9][\w-]*/[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?")
_MIN_WORD_WEIGHT = 1e-4
"""A manifest rounds smaller weights to 0, which no word may have."""


def find_local_model(model: str) -> Path | None:
    """Return the directory that `model` names, if it is a path and not the name of a hub or adapted model."""
    directory = Path(model).expanduser()
    return directory if not is_shared() and (directory / "config.json").is_file() else None


def list_local_model_files(model: str) -> dict[str, Path]:
    """Return the files that loading `find_local_model(model)` needs, by relative name."""
    if (directory := find_local_model(model)) is None:
        return {}
    paths = (*directory.iterdir(), *directory.glob(f"{MODULE_DIRECTORIES}/*"))
    names = select_model_files([path.relative_to(directory).as_posix() for path in paths if path.is_file()])
    return {name: directory / name for name in names}


def unpack_classifier(file: BinaryIO, name: str, directory: Path) -> Manifest:
    """Extract a classifier file into `directory`, and load it once to verify it."""
    extract_archive(Path(name), directory, file)
    return load_predictor(directory, name).manifest


def rebuild_config(manifest: Manifest, directory: Path, store_model: Callable[[str, Path], str]) -> ClassifierConfig:
    """Return a configuration with the classes, words, rules, templates and models of an extracted classifier.

    `store_model(name, path)` adds a model of the classifier to the workspace, and returns its name there.
    """

    def resolve_model(name: str | None, path: Path | None) -> str | None:
        hub_name = name if name and _HUB_NAME.fullmatch(name) else None
        if not (name and path and path.is_dir()) or (hub_name and find_local_directory(hub_name)):
            return hub_name
        return store_model(name, path)

    nli_name = next((spec.settings["model"] for spec in manifest.scorers if spec.kind == ENTAILMENT), None)
    # The paper's recipe stores fine-tuned weights, and a compact classifier stores neither model.
    masked_path = None if manifest.recipe == "paper" else directory / "masked-model-1"
    config = ClassifierConfig.from_defaults(
        [ClassDefinition(str(index)) for index in range(len(manifest.classes))],
        language=manifest.language,
        task=manifest.task,
        model=resolve_model(manifest.model, masked_path),
        sentence_model=resolve_model(manifest.sentence_model, directory / "sentence-model"),
        templates=manifest.templates,
        nli_model=resolve_model(nli_name, directory / "nli-model") or "",
        multi_label=manifest.multi_label,
    )
    # Not through `from_defaults`, which refuses some pairs of names that format 1 allowed.
    classes = tuple(_rebuild_class(manifest, index) for index in range(len(manifest.classes)))
    config = replace(
        config,
        classes=classes,
        verbalizer=manifest.verbalizer,
        max_tokens=manifest.max_tokens,
        passages=manifest.passages,
    )
    return config if manifest.fallback_index is None else config.with_fallback(manifest.fallback_index)


def _rebuild_class(manifest: Manifest, class_index: int) -> ClassDefinition:
    """The manifest lists the neighbours among the words, so the class searches for no further ones."""
    name = manifest.classes[class_index]
    words: dict[str, tuple[str, float]] = {}
    for word, weight in manifest.words.get(name) or [(name, 1.0)]:
        if len(words) < limits.MAX_WORDS_PER_CLASS and get_name_key(word):
            words.setdefault(get_name_key(word), (word, max(weight, _MIN_WORD_WEIGHT)))
    core, *added = words.values()
    codes = manifest.class_codes[class_index] if manifest.class_codes else ()
    rules = [rule for rule in manifest.rules if rule.class_index == class_index]
    return ClassDefinition(
        name,
        core=dict([core]),
        added=tuple(word for word, _ in added),
        edits={get_name_key(word): WordEdit(weight=weight) for word, weight in added if weight != 1},
        description=manifest.class_descriptions[class_index] if manifest.class_descriptions else "",
        group=manifest.class_groups[class_index] if manifest.class_groups else "",
        neighbour_count=0,
        code=next(iter(codes), ""),
        merged_codes=codes[1:],
        include_keywords=tuple(rule.keyword for rule in rules if rule.kind == "include"),
        exclude_keywords=tuple(rule.keyword for rule in rules if rule.kind == "exclude"),
    )
