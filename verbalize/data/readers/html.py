"""HTML pages, through lxml."""

import re
from collections.abc import Iterator

from lxml import etree

from verbalize.data.readers.base import ReadRequest, RowStream, Source, UnreadableFileError
from verbalize.data.readers.decoding import read_text
from verbalize.data.readers.document import CellRows, read_document
from verbalize.data.readers.factiva import is_factiva_export, read_factiva

_IGNORED_TAGS = "head script style noscript template svg iframe nav aside footer button select".split()
_BLOCK_TAGS = frozenset(
    "p div h1 h2 h3 h4 h5 h6 li dt dd tr table caption blockquote pre section article header figcaption hr".split()
)


def read_html(source: Source, request: ReadRequest) -> RowStream:
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    root = etree.fromstring(read_text(source, request.options.encoding).encode(), parser)
    # Past its nesting limit, libxml2 returns the truncated tree and only logs the error.
    if root is None or parser.error_log.filter_from_fatals():
        raise UnreadableFileError(f"“{source.name}” is empty, or is not valid HTML. Save the page again.")
    etree.strip_elements(root, *_IGNORED_TAGS, with_tail=False)
    for line_break in root.iter("br"):
        line_break.text = " "  # Keeps the words on either side apart in `itertext`.
    if is_factiva_export(root):
        return read_factiva(source.name, root)
    content = next((found[0] for tag in ("article", "main") if len(found := root.findall(f".//{tag}")) == 1), root)
    return read_document(
        source.name,
        [line.strip() for line in _extract_text(content).split("\n")],
        request,
        tables=_iter_tables(content),
        format="HTML",
        option_names=("split", "encoding"),
    )


def _extract_text(parent: etree._Element) -> str:
    """Return the text under `parent` as a browser lays it out, with a blank line between blocks."""
    parts, preformatted_depth = [], 0
    for event, element in etree.iterwalk(parent, events=("start", "end")):
        is_start = event == "start"
        if element.tag == "pre":
            preformatted_depth += 1 if is_start else -1
        if element.tag in _BLOCK_TAGS:
            parts.append("\n\n")
        elif is_start and element.tag in ("br", "td", "th"):
            parts.append("\n" if element.tag == "br" else " ")
        text = (element.text if is_start else None if element is parent else element.tail) or ""
        parts.append(text if preformatted_depth else re.sub(r"\s+", " ", text))
    return "".join(parts).strip()


def _iter_tables(parent: etree._Element) -> Iterator[CellRows]:
    for table in parent.iter("table"):
        if table.find(".//table") is None:
            yield [[_extract_text(cell) for cell in row.iterchildren("td", "th")] for row in table.iter("tr")]
