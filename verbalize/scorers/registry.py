"""The scorer classes that a classifier file may name. Loading a file never imports a module."""

from verbalize.common.errors import VerbalizeError, format_names
from verbalize.scorers.base import Scorer
from verbalize.scorers.class_embeddings import ClassEmbeddingScorer
from verbalize.scorers.entailment import EntailmentScorer
from verbalize.scorers.lexical import LexicalScorer
from verbalize.scorers.masked_lm import MaskedLMScorer
from verbalize.scorers.ngrams import NgramScorer

_SCORER_CLASSES: dict[str, type[Scorer]] = {
    MaskedLMScorer.kind: MaskedLMScorer,
    ClassEmbeddingScorer.kind: ClassEmbeddingScorer,
    LexicalScorer.kind: LexicalScorer,
    NgramScorer.kind: NgramScorer,
    EntailmentScorer.kind: EntailmentScorer,
}


def register_scorer[ScorerClass: type[Scorer]](scorer_class: ScorerClass) -> ScorerClass:
    """Make classifiers with this scorer loadable in the current process. Usable as a class decorator."""
    registered = _SCORER_CLASSES.setdefault(scorer_class.kind, scorer_class)
    if registered is not scorer_class:
        raise VerbalizeError(
            f"The scorer kind “{scorer_class.kind}” is already registered by {registered.__name__}. Use another kind."
        )
    return scorer_class


def get_scorer_class(kind: str) -> type[Scorer]:
    if kind not in _SCORER_CLASSES:
        raise VerbalizeError(
            f"The scorer kind {format_names([kind])} is not registered; the registered kinds are "
            f"{format_names(_SCORER_CLASSES)}. Upgrade Verbalize, or call register_scorer with its class first."
        )
    return _SCORER_CLASSES[kind]
