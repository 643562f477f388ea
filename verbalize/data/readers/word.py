"""Word documents (DOCX), through python-docx."""

from collections.abc import Iterator
from typing import Any

from lxml import etree

from verbalize.common import limits
from verbalize.data.readers.base import ZIP_ERRORS, ReadRequest, RowStream, Source, open_zip, translate_format_errors
from verbalize.data.readers.document import CellRows, read_document

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_FIND_MAIN_PART = etree.XPath("*[contains(@Type, 'relationships/officeDocument')]/@Target")
_CHARACTERS = {f"{_W}tab": " ", f"{_W}br": "\n", f"{_W}cr": "\n", f"{_W}noBreakHyphen": "-"}
# Tracked deletions, the second copy of each text box, and formatting, whose tab stops are `tab` elements too.
_IGNORED_TAGS = (f"{_W}del", f"{_W}moveFrom", "{*}Fallback", f"{_W}pPr")


def read_word(source: Source, request: ReadRequest) -> RowStream:
    from docx.oxml import parse_xml  # Slow to import.

    archive = open_zip(source.read_bytes(), source.name)
    # Only the main part is parsed: docx.Document also loads the styles and images, which takes ten times as long.
    with translate_format_errors(source.name, "Word", SyntaxError, AttributeError, IndexError, TypeError, *ZIP_ERRORS):
        member = archive.getinfo(_FIND_MAIN_PART(parse_xml(archive.read("_rels/.rels")))[0].removeprefix("/"))
        description = f"bytes of text and formatting in “{source.name}” once unpacked"
        limits.check_limit(member.file_size, limits.MAX_FILE_BYTES, description, "Split the file.")
        body = parse_xml(archive.read(member)).body
        etree.strip_elements(body, *_IGNORED_TAGS)
    # Paragraph.text would omit tracked insertions, content controls and text boxes.
    lines = _extract_text(body).split("\n")
    return read_document(source.name, lines, request, tables=_iter_tables(body), format="DOCX", option_names=("split",))


def _extract_text(parent: Any) -> str:
    """Return the text under `parent` in reading order, with a blank line between paragraphs."""
    elements = parent.iter(f"{_W}p", f"{_W}t", *_CHARACTERS)
    return "".join(
        "\n\n" if element.tag == f"{_W}p" else _CHARACTERS.get(element.tag) or element.text or ""
        for element in elements
    ).strip()


def _iter_tables(body: Any) -> Iterator[CellRows]:
    for table in body.iterfind(f"{_W}tbl"):
        rows: list[list[str]] = []
        for row in table.iterfind(f"{_W}tr"):
            cells: list[str] = []
            for cell in row.iterfind(f"{_W}tc"):
                merge = cell.find(f"{_W}tcPr/{_W}vMerge")
                is_continuation = merge is not None and merge.get(f"{_W}val") != "restart"
                has_cell_above = bool(rows) and len(cells) < len(rows[-1])
                cells.append(rows[-1][len(cells)] if is_continuation and has_cell_above else _extract_text(cell))
                cells += [""] * (min(cell.grid_span, limits.MAX_COLUMNS) - 1)
            rows.append(cells)
        yield rows
