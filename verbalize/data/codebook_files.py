"""Codebook files: tables with one row per class."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from verbalize.common import limits
from verbalize.common.errors import VerbalizeError, format_names
from verbalize.data.codebook import ClassDefinition
from verbalize.data.normalization import get_label_key, normalize_text, strip_accents
from verbalize.data.tables import Table
from verbalize.data.word_lists import split_words

FIELDS = ("code", "group", "name", "definition", "keywords", "include_keywords", "exclude_keywords", "share")

# Headings are compared as sets of words without accents, so "Code du thème" is a class noun and a code word.
_CLASS_NOUNS = frozenset(
    "class classes category categories subcategory topic topics subtopic theme themes label labels intent sector "
    "classe categorie sujet rubrique secteur etiquette thematique categoria tema argomento etichetta settore".split()
)
_FILLER_WORDS = frozenset("of the to a d de du des l la le di da del della dell chiave cle cles clef clefs key".split())
_FIELD_WORDS = {
    "exclude_keywords": "exclude excluded excludes exclusion exclusions exclure exclus escludere escluse esclusione",
    "include_keywords": "include included includes inclusion inclusions inclure inclus includere incluse inclusione",
    "keywords": "keyword keywords word words term terms mot mots terme termes parola parole termine termini",
    "definition": "definition definitions description descriptions meaning descriptif definizione descrizione",
    "share": "share proportion percent percentage prevalence part pourcentage quota percentuale proporzione",
    "group": "group parent domain family major groupe domaine famille gruppo area famiglia macrocategoria",
    "code": "code codes id number no n numero identifiant codice",
    "name": "name names title nom libelle intitule titre nome denominazione titolo",
}
_MAX_RULE_WORDS = 5
HEADINGS = (*FIELDS, "nom", "libellé", "intitulé", "mots-clés", "nome", "codice", "definizione", "parole chiave")
"""Column names that identify the header row."""


@dataclass(frozen=True)
class Codebook:
    classes: list[ClassDefinition]
    """A class's keywords are its added words."""
    columns: dict[str, str]
    """The table's column for each of FIELDS that it has."""
    ignored_columns: list[str]


def parse_codebook(table: Table) -> Codebook:
    columns = _find_columns(table)
    limits.check_limit(len(table.frame), limits.MAX_CLASSES, f"classes in “{table.name}”", "Merge some.")
    shares = _parse_shares(table, columns.get("share"))
    classes: dict[str, ClassDefinition] = {}
    for (row_number, row), share in zip(table.frame.iterrows(), shares, strict=True):
        try:
            definition = _parse_row({field: row[columns[field]] if field in columns else "" for field in FIELDS}, share)
            if classes.setdefault(get_label_key(definition.name), definition) is not definition:
                raise VerbalizeError(f"“{definition.name}” has an earlier row. Give each class one row and one name.")
        except VerbalizeError as error:
            raise VerbalizeError(f"Row {row_number} of “{table.name}”: {error}") from error
    ignored_columns = [column for column in table.frame.columns if column not in columns.values()]
    return Codebook(list(classes.values()), columns, ignored_columns)


def format_row(definition: ClassDefinition, keywords: Sequence[str]) -> dict[str, str]:
    """Return the cells, by field, that `parse_codebook` reads back."""
    return {
        "code": "; ".join(definition.codes),
        "group": definition.group,
        "name": definition.name,
        "definition": definition.description,
        "keywords": _join_keywords(keywords),
        "include_keywords": _join_keywords(definition.include_keywords),
        "exclude_keywords": _join_keywords(definition.exclude_keywords),
        "share": f"{100 * definition.share:.10g}%" if definition.share else "",
    }


def _find_columns(table: Table) -> dict[str, str]:
    candidates = defaultdict(list)
    for column in table.frame.columns:
        if field := _classify_heading(column):
            candidates[field].append(column)
    class_columns = candidates.pop("class", [])
    if "name" not in candidates and class_columns:
        candidates["name"] = class_columns
    elif "group" not in candidates and len(class_columns) == 1 and table.frame[class_columns[0]].duplicated().any():
        candidates["group"] = class_columns  # Beside the names, a "category" that several rows share is their group.
    # In a qualitative codebook, a "code" is a name.
    if "name" not in candidates and any(table.frame[name].str.contains(r"^\D+$").all() for name in candidates["code"]):
        candidates["name"] = candidates.pop("code")
    columns = {}
    for field, names in candidates.items():
        if len(names) > 1 and not (names := [name for name in names if name == table.find_column([field])]):
            raise VerbalizeError(
                f"In “{table.name}”, the columns {format_names(candidates[field])} could each be a class's {field}. "
                f"Rename the right one to “{field}”."
            )
        # Under a bare "Include" or "Exclude", many codebooks have instructions for coders, which are not rules.
        if names and not (field.endswith("_keywords") and _has_instructions(table, names[0])):
            columns[field] = names[0]
    if "name" not in columns:
        raise VerbalizeError(
            f"“{table.name}” needs a header row with a column “name” for the classes. "
            f"It has {format_names(table.frame.columns)}. Rename the column of class names."
        )
    return columns


def _classify_heading(heading: str) -> str | None:
    """Return one of FIELDS, "class" for a heading such as "Category", or None."""
    words = _split_heading(heading)
    if not words - _CLASS_NOUNS:
        return "class" if words else "share" if "%" in heading else None
    fields = [field for field, known in _FIELD_WORDS.items() if words.intersection(known.split())]
    is_known = words <= _CLASS_NOUNS.union(*(_FIELD_WORDS[field].split() for field in fields), ["expected"])
    if not (fields and is_known) or {"group", "code"} <= set(fields):
        return None
    return "name" if fields == ["code", "name"] else fields[0]


def _split_heading(heading: str) -> set[str]:
    return set(re.findall("[a-z]+", strip_accents(re.sub("(?<=[a-z])(?=[A-Z])", " ", heading)))) - _FILLER_WORDS


def _has_instructions(table: Table, column: str) -> bool:
    if _split_heading(column).intersection(_FIELD_WORDS["keywords"].split()):
        return False
    terms = (term for cell in table.frame[column] for term in _split_keywords(cell))
    return any(len(term.split()) > _MAX_RULE_WORDS for term in terms)


def _parse_row(cells: Mapping[str, str], share: float | None) -> ClassDefinition:
    # A spreadsheet's numeric column gives 15.0 for the code 15.
    codes = [re.sub(r"^(\d+)\.0$", r"\1", normalize_text(code)) for code in cells["code"].split(";") if code.strip()]
    definition = ClassDefinition(
        normalize_text(cells["name"]),
        added=tuple(_split_keywords(cells["keywords"])),
        description=normalize_text(cells["definition"]),
        share=share,
        code="".join(codes[:1]),
        merged_codes=tuple(codes[1:]),
        group=normalize_text(cells["group"]),
    )
    include, exclude = (_split_keywords(cells[field]) for field in ("include_keywords", "exclude_keywords"))
    return definition.with_rules(include=include, exclude=exclude)


def _parse_shares(table: Table, column: str | None) -> list[float | None]:
    """Return proportions. A column is in percent if it has a percent sign, or a value of 1 or more."""
    if column is None:
        return [None] * len(table.frame)
    values = []
    for row_number, cell in table.frame[column].items():
        if not (match := re.fullmatch(r"(\d*[.,]?\d+)? ?%?", normalize_text(cell))):
            raise VerbalizeError(
                f"Row {row_number} of “{table.name}” has the share “{cell}”. Give a percentage such as 30%, or nothing."
            )
        values.append((float(match[1].replace(",", ".")) if match[1] else None, "%" in cell))
    is_percent = "%" in column or any(value and value >= 1 and not has_sign for value, has_sign in values)
    return [value and value / (100 if is_percent or has_sign else 1) for value, has_sign in values]


def _split_keywords(cell: str) -> list[str]:
    """A comma separates keywords only in a cell that has no semicolon or vertical bar."""
    return split_words(cell, separators=";|" if re.search("[;|]", cell) else ",")


def _join_keywords(keywords: Iterable[str]) -> str:
    cell = "; ".join(keywords)
    return cell + ";" if "," in cell and ";" not in cell else cell
