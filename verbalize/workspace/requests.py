"""The kinds of job, named as their directories are, and the request that each one stores."""

from dataclasses import dataclass

from verbalize.data.readers import ReadOptions
from verbalize.data.writers import get_output_extension
from verbalize.experiments.config import StudyConfig
from verbalize.training.config import ClassifierConfig

ENCODINGS, RUNS, EVALUATIONS, PREDICTIONS = "encodings", "runs", "evaluations", "predictions"
DISTILLATIONS, STUDIES, ADAPTATIONS = "compactions", "studies", "adaptations"
CLASSIFICATIONS, COMPARISONS = "classifications", "comparisons"
ENCODING_STAGE = "Reading the articles"


@dataclass(frozen=True)
class EncodingRequest:
    fingerprint: str


@dataclass(frozen=True)
class ClassificationRequest:
    """Classify every article of the project with the live model, as they are when the job starts."""


@dataclass(frozen=True, kw_only=True)
class TrainingRequest:
    recipe: str
    seed: int
    config: ClassifierConfig
    text_columns: tuple[str, ...]
    articles_revision: tuple[int, int]
    target_precision: float | None = None
    test_digest: str = ""
    cascade: bool = True
    is_imported: bool = False
    """Whether the run is a classifier file that was opened as a project. It has no corpus and no report."""


@dataclass(frozen=True)
class EvaluationRequest:
    """Score finished runs on the test rows of the job's corpus, whose labels index the classes of `config`."""

    config: ClassifierConfig
    run_numbers: tuple[int, ...]
    test_digest: str


@dataclass(frozen=True)
class ComparisonRequest:
    """Predict the unlabelled articles of the job's corpus, which are held out of both runs, with each run."""

    run_numbers: tuple[int, ...]
    digest: str


@dataclass(frozen=True, kw_only=True)
class PredictionRequest:
    run_number: int | None
    """None only in a format-1 job whose compact classifier had been deleted."""
    distillation_number: int | None = None
    """Set if the run's compact classifier predicts."""
    file_name: str
    file_digest: str = ""
    read_options: ReadOptions
    text_columns: tuple[str, ...]

    @property
    def output_name(self) -> str:
        """The uploaded name is never part of a path."""
        return "classified" + get_output_extension(self.file_name)


@dataclass(frozen=True)
class DistillationRequest:
    run_number: int


@dataclass(frozen=True)
class StudyRequest:
    study: StudyConfig
    config: ClassifierConfig
    articles_revision: tuple[int, int] | None = None


@dataclass(frozen=True)
class AdaptationRequest:
    name: str
    epochs: int
    config: ClassifierConfig
