"""Parsers for typed word lists, words files and template files."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from verbalize.common import limits
from verbalize.common.errors import VerbalizeError, format_names
from verbalize.data.codebook import ClassDefinition, WordEdit
from verbalize.data.normalization import (
    LABEL_COLUMNS,
    WEIGHT_COLUMNS,
    WORD_COLUMNS,
    get_label_key,
    get_name_key,
    normalize_text,
)
from verbalize.data.readers import decode_text
from verbalize.data.tables import Table

EXPORT_COLUMNS = ("class", "word", "weight", "word_origin", "switched_on", "start_weight", "neighbour_count")
SWITCH_VALUES = {
    "yes": WordEdit(),
    "no": WordEdit(on=False),
    "neighbours only": WordEdit(on=False, keeps_neighbours=True),
}
_ORIGINS = ("core", "added", "neighbour")
# A hyphen, an asterisk or a number is a list marker only before a space: "-ve" and "2.0" are words.
_LIST_MARKER = re.compile(r"^(?:[•◦▪‣·●]\s*|(?:[-–—*]|\(?\d{1,3}[.)])\s+)")


@dataclass
class WordList:
    """One class's rows in a words file."""

    name: str
    core: dict[str, float] = field(default_factory=dict)
    added: list[str] = field(default_factory=list)
    edits: dict[str, WordEdit] = field(default_factory=dict)
    neighbour_count: int | None = None
    neighbours: dict[str, WordEdit] = field(default_factory=dict)
    """The neighbours that an export lists, each with its state and weight."""

    def to_definition(self) -> ClassDefinition:
        """Return the class with its core and added words. Listed neighbours need a model, and are left out."""
        return ClassDefinition(
            self.name, self.core, tuple(self.added), self.edits, neighbour_count=self.neighbour_count
        )


def split_words(text: str, separators: str = ",;") -> list[str]:
    """Return the distinct words or phrases of a typed or pasted list, without list markers and quotes."""
    words = (_strip_list_marker(word).strip('"“”') for word in re.split(rf"[{separators}\t\r\n]", text))
    return list(dict.fromkeys(filter(None, words)))


def parse_class_names(text: str) -> list[str]:
    """Return one name per line or, if there is only one line, its comma-separated names."""
    lines = list(filter(None, map(_strip_list_marker, text.splitlines())))
    return split_words(lines[0]) if len(lines) == 1 else lines


def parse_weight(text: str | float) -> float:
    """Parse a weight with a decimal point or comma, in the range (0, MAX_WORD_WEIGHT]."""
    try:
        weight = float(normalize_text(str(text)).replace(",", "."))
    except ValueError:
        weight = math.nan
    if not 0 < weight <= limits.MAX_WORD_WEIGHT:
        raise VerbalizeError(
            f"The weight “{text}” is not a number above 0 and at most {limits.MAX_WORD_WEIGHT:,}. "
            "Correct it or, to leave the word out, switch it off."
        )
    return weight


def parse_word_table(table: Table) -> list[WordList]:
    """Parse a table `class,word[,weight]`, which may have the further EXPORT_COLUMNS."""
    headings = (LABEL_COLUMNS, WORD_COLUMNS, WEIGHT_COLUMNS, *((name,) for name in EXPORT_COLUMNS[3:]))
    columns = {name: table.find_column(aliases) for name, aliases in zip(EXPORT_COLUMNS, headings, strict=True)}
    if columns["class"] is None or columns["word"] is None:
        raise VerbalizeError(
            f"“{table.name}” needs a header row with the columns “class” and “word”, and optionally “weight”. "
            f"It has {format_names(table.frame.columns)}."
        )
    word_lists: dict[str, WordList] = {}
    for row_number, row in table.frame.iterrows():
        cells = {name: row[column] if column else "" for name, column in columns.items()}
        location, class_name = f"Row {row_number} of “{table.name}”", normalize_text(cells["class"])
        if not class_name:
            raise VerbalizeError(f"{location} has no class. Give every word its class.")
        if not split_words(cells["word"]):
            raise VerbalizeError(f"{location} has no word for “{class_name}”. Add one, or remove the row.")
        # An export's names are exact, and a format-1 project may have both "Health" and "Health.".
        key = get_name_key(class_name) if columns["word_origin"] else get_label_key(class_name)
        try:
            _add_row(word_lists.setdefault(key, WordList(class_name)), cells)
        except VerbalizeError as error:
            raise VerbalizeError(f"{location}: {error}") from error
    return list(word_lists.values())


def read_template_lines(data: bytes, name: str) -> list[str]:
    return [normalize_text(line) for line in decode_text(data, name).split("\n")]


def _strip_list_marker(text: str) -> str:
    return _LIST_MARKER.sub("", normalize_text(text))


def _add_row(word_list: WordList, cells: Mapping[str, str]) -> None:
    origin, switch, count = (get_name_key(cells[name]) for name in ("word_origin", "switched_on", "neighbour_count"))
    for column, value, choices in (("word_origin", origin, _ORIGINS), ("switched_on", switch, SWITCH_VALUES)):
        if value and value not in choices:
            raise VerbalizeError(f"The column “{column}” holds “{value}”. Use one of {format_names(choices)}.")
    if count:
        if not re.fullmatch(r"\d{1,9}(\.0)?", count):
            raise VerbalizeError(f"The column “neighbour_count” holds “{count}”. Give a whole number.")
        word_list.neighbour_count = int(float(count))
    state = SWITCH_VALUES[switch or "yes"]
    weight = parse_weight(cells["weight"].strip() or 1)
    start_weight = 1.0 if origin == "added" else parse_weight(cells["start_weight"].strip() or weight)
    # An exported row holds exactly one word, whatever its punctuation.
    for word in [normalize_text(cells["word"])] if origin else split_words(cells["word"]):
        if origin == "neighbour":
            word_list.neighbours[word] = WordEdit(state.on is None, weight)
            continue
        if origin == "added":
            word_list.added.append(word)
        else:
            word_list.core[word] = start_weight
        edit = WordEdit(state.on, None if weight == start_weight else weight, state.keeps_neighbours)
        if edit != WordEdit():
            word_list.edits[get_name_key(word)] = edit
