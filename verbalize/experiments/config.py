"""The settings of a study."""

from dataclasses import dataclass

from verbalize.common.defaults import STUDIES, STUDY_RECIPES
from verbalize.common.errors import VerbalizeError, format_names
from verbalize.training.config import ClassifierConfig

UNTRAINED = "none"
HEADLINE = "Ensemble"
"""The mean logit of the templates, or the final model of a method without templates."""
ACCURACY, MACRO_F1, CLASS_F1 = "Accuracy", "Macro-F1", "F1 of "


@dataclass(frozen=True, kw_only=True)
class StudyConfig:
    kind: str
    labels: tuple[int, ...] = (0,)
    """The numbers of labelled rows that trials train on."""
    recipe: str = UNTRAINED
    """The recipe of trials that have labels."""
    samplings: int = 3
    test_rows: int = 1000
    models: tuple[str, ...] = ()
    """Masked models to compare with the classifier configuration's."""
    spaces: tuple[str, ...] = ()
    """Ids of stored word vectors to compare with the model's embeddings."""
    instruct_model: str | None = None

    def __post_init__(self) -> None:
        for name, value, choices in (("kind", self.kind, STUDIES), ("recipe", self.recipe, STUDY_RECIPES)):
            if value not in choices:
                raise VerbalizeError(f"The study's {name} is “{value}”. Choose one of {format_names(choices)}.")
        if not self.labels or min(self.labels) < 0:
            raise VerbalizeError(f"labels is {list(self.labels)}. Give at least one number of labels, from 0.")
        for name, count in (("samplings", self.samplings), ("test_rows", self.test_rows)):
            if count < 1:
                raise VerbalizeError(f"{name} is {count}. Give 1 or more.")

    @property
    def varies_labels(self) -> bool:
        """Whether the number of labels is the x axis. Otherwise `labels` takes one value."""
        return self.kind in ("verbalizers", "automatic", "models")

    def uses_labels(self, config: ClassifierConfig) -> bool:
        """Return whether `labels` and `samplings` affect any trial."""
        if self.kind in ("verbalizers", "automatic"):
            return True
        # The other studies set their own verbalizer, which has no mined words and can be trained.
        if self.kind in ("models", "removal") and (config.mines_words or config.verbalizer == "npprompt"):
            return config.mines_words
        return self.recipe != UNTRAINED

    def validate_labels(self, config: ClassifierConfig) -> None:
        """Raise if a value of `labels` would be ignored."""
        if max(self.labels) and not self.uses_labels(config):
            raise VerbalizeError(
                f"labels is {list(self.labels)}, but nothing in this study learns from labels. "
                "Set labels to 0, or choose the finetune or paper recipe with a verbalizer other than npprompt."
            )
        if len(set(self.labels)) > 1 and not self.varies_labels:
            raise VerbalizeError(
                f"labels is {list(self.labels)}, but the {self.kind} study takes one number. Give one."
            )
