"""The options that the commands, the Python functions and the estimator share, each declared once.

A field is a keyword in Python, and its metadata generates the command-line option. `verbalize --help` imports this
module, so it imports no large library.
"""

# ruff: noqa: RUF009  (_declare_option returns a dataclass field)

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from verbalize.common import defaults

if TYPE_CHECKING:
    import pandas as pd

type Source = str | Path | pd.DataFrame


def _declare_option(default: Any, metavar: str | None, description: str, **metadata: Any) -> Any:
    """`metadata` may hold `choices`, and `flag` where that differs from the field's name."""
    return field(default=default, metadata={"metavar": metavar, "help": description, **metadata})


@dataclass(kw_only=True, eq=False)
class TableOptions:
    """How to read a table of articles, for when the guess is wrong."""

    text_columns: Sequence[str] = _declare_option((), "NAME", "repeat it to join columns", flag="--text-column")
    label_column: str | None = _declare_option(None, "NAME", "the column of class names")
    sheet: str | None = _declare_option(None, "NAME", "the sheet of a workbook")
    split: Literal["file", "paragraph", "line"] | None = _declare_option(
        None, None, "what one article is, in a document", choices=("file", "paragraph", "line")
    )


@dataclass(kw_only=True, eq=False)
class ModelOptions:
    """What determines a `ClassifierConfig`."""

    classes: Sequence[str] = _declare_option((), "NAME", "repeat it for each class", flag="--class")
    codebook: Source | None = _declare_option(None, "FILE", "a table of classes: name, code, definition, keywords…")
    words: Source | Mapping[str, Iterable[str]] | None = _declare_option(
        None, "FILE", "label words, as a table class,word[,weight]"
    )
    templates: str | Path | Sequence[str] | None = _declare_option(
        None, "FILE", "one template per line, with {mask} and {text}"
    )
    shares: Mapping[str, float] | None = _declare_option(
        None, "CLASS=PERCENT", "a class's approximate share of all articles", flag="--share"
    )
    language: str = _declare_option("en", "CODE", "such as en, fr or it")
    task: str = _declare_option("topic", None, "selects the default templates", choices=defaults.TASKS)
    multi_label: bool = _declare_option(False, None, "allow any number of classes per article")
    model: str | None = _declare_option(None, "MODEL", "a masked language model: a Hugging Face name, or a directory")
    sentence_model: str | None = _declare_option(None, "MODEL", "a sentence embedding model")
    nli_model: str | None = _declare_option(
        None, "MODEL", "an NLI model that tests each class's definition; --task stance has one by default"
    )
    verbalizer: str = _declare_option("maven", None, "how label words score a class", choices=defaults.VERBALIZERS)
    neighbour_source: str = _declare_option(
        "words", None, "whole words, or the model's tokens as in the paper", choices=defaults.NEIGHBOUR_SOURCES
    )
    vectors: str | Path | None = _declare_option(None, "FILE", "word2vec, GloVe or fastText vectors for neighbours")
    k: int = _declare_option(defaults.DEFAULT_K, "N", "neighbours per core word", flag="-k")
    k_auto: int = _declare_option(defaults.DEFAULT_K, "N", "words per class that the automatic verbalizers mine")
    max_tokens: int = _declare_option(defaults.MAX_TOKENS, "N", "tokens per passage")
    passages: int = _declare_option(defaults.PASSAGES, "N", "the maximum number of passages per article")


@dataclass(kw_only=True, eq=False)
class InputOptions(ModelOptions, TableOptions):
    """The inputs of `train`, `study` and `adapt`."""

    labelled: Source | None = _declare_option(None, "FILE", "articles with their classes")
    unlabelled: Source | Iterable[str] | None = _declare_option(None, "FILE", "articles without labels")
    test: Source | None = _declare_option(None, "FILE", "labelled articles to measure accuracy on")
