"""Text normalization, comparison keys for names and labels, and the recognised column names."""

import re
import unicodedata

# Column names are in the form that `strip_accents` returns. Text columns are joined in the order of these groups.
HEADLINE_COLUMNS = frozenset(
    "title headline subject titre objet titolo oggetto titel uberschrift schlagzeile betreff titulo titular".split()
)
SUMMARY_COLUMNS = frozenset(
    "subtitle standfirst lead summary abstract description sous-titre chapo chapeau resume sottotitolo occhiello "
    "sommario descrizione untertitel vorspann zusammenfassung beschreibung subtitulo entradilla resumen".split()
)
BODY_COLUMNS = frozenset(
    "text content body article articles sentence review message question texte contenu corps phrase avis testo "
    "contenuto frase inhalt artikel texto contenido cuerpo".split()
)
TEXT_COLUMNS = HEADLINE_COLUMNS | SUMMARY_COLUMNS | BODY_COLUMNS
LABEL_COLUMNS = (
    *"label labels class category etiquette classe categorie etichetta categoria klasse kategorie etiqueta".split(),
    *"topic intent sentiment target theme secteur rubrique tema thema argomento classes categories topics type".split(),
)
ENTITY_COLUMNS = ("entity", "mention", "entite", "entita")
WORD_COLUMNS = ("word", "words", "label word", "term", "mot", "mots", "terme", "parola", "parole", "termine")
WEIGHT_COLUMNS = ("weight", "poids", "peso")
KNOWN_COLUMNS = TEXT_COLUMNS | {*LABEL_COLUMNS, *ENTITY_COLUMNS, *WORD_COLUMNS, *WEIGHT_COLUMNS}

_INVISIBLE_CHARACTERS = dict.fromkeys(map(ord, "\0\u200b\u2060\ufeff\u00ad"))
_DASHES = dict.fromkeys(map(ord, "\u2010\u2012\u2013\u2014\u2212"), "-")
_INTEGRAL_FLOAT = re.compile(r"([+-]?\d+)[.,]0+")


def normalize_text(text: str) -> str:
    """Return `text` in NFC, with single spaces and no zero-width characters."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_INVISIBLE_CHARACTERS).split())


def get_name_key(name: str) -> str:
    """Return a key that ignores case, spacing and accent composition.

    Stored article keys and edit keys derive from it, so its results must never change.
    """
    return normalize_text(name).casefold().replace("’", "'")


def get_label_key(label: str) -> str:
    """Return a key that is equal for spellings of one class name.

    Beyond `get_name_key`, it ignores character width, the kind of dash, trailing punctuation, and the `.0` that a
    float column adds to an integer code. Symbols are significant: `C#`, `+ve`, `1.10` and `007` keep theirs.
    """
    key = get_name_key(unicodedata.normalize("NFKC", label)).translate(_DASHES)
    key = key.rstrip(".。,、;: ") or key
    return match[1] if (match := _INTEGRAL_FLOAT.fullmatch(key)) else key


def strip_accents(name: str) -> str:
    """Return `get_name_key(name)` without combining marks."""
    decomposed = unicodedata.normalize("NFD", get_name_key(name))
    return "".join(character for character in decomposed if not unicodedata.combining(character))
