"""The text layer of PDF files, through PDFium."""

import re
import statistics
import threading
from collections.abc import Iterator
from contextlib import closing

from verbalize.common import limits
from verbalize.data.readers.base import ReadRequest, RowStream, Source, UnreadableFileError, translate_format_errors
from verbalize.data.readers.document import read_document

# PDFium is not thread-safe, and each browser session has its own thread.
_PDFIUM_LOCK = threading.Lock()
# PDFium joins the halves of a word that was hyphenated at a line's end with one of these.
_HYPHENATION_MARKS = re.compile("[\x02\ufffe]")
_SENTENCE_END = re.compile(r"[.!?:。！？][\s\"”’»)]*$")


def read_pdf(source: Source, request: ReadRequest) -> RowStream:
    pages = _extract_pages(source)
    empty_pages = [number for number, text in enumerate(pages, 1) if not text.strip()]
    if len(empty_pages) == len(pages):
        raise UnreadableFileError(
            f"“{source.name}” has no text: it is probably a scanned PDF. Run text recognition (OCR) on it first."
        )
    warnings = []
    if empty_pages:
        warnings.append(
            f"Pages of “{source.name}” that have no text, and may be scanned: {len(empty_pages):,} of "
            f"{len(pages):,}, first page {empty_pages[0]}."
        )
    lines = list(_separate_paragraphs("\n".join(pages).splitlines()))
    return read_document(source.name, lines, request, warnings=warnings, format="PDF", option_names=("split",))


def _extract_pages(source: Source) -> list[str]:
    import pypdfium2  # Slow to import.

    pages = []
    with (
        _PDFIUM_LOCK,
        translate_format_errors(source.name, "PDF", pypdfium2.PdfiumError),
        closing(pypdfium2.PdfDocument(source.read_bytes())) as document,
    ):
        limits.check_limit(len(document), limits.MAX_PDF_PAGES, f"pages in “{source.name}”", "Split the file.")
        for page in document:
            with closing(page):
                pages.append(_HYPHENATION_MARKS.sub("", page.get_textpage().get_text_range()))
    return pages


def _separate_paragraphs(lines: list[str]) -> Iterator[str]:
    """Yield `lines`, with a blank one after each that stops short of the margin. A PDF stores no paragraphs."""
    widths = [len(line.strip()) for line in lines if line.strip()]
    full_width = statistics.quantiles(widths, n=5, method="inclusive")[-1] if len(widths) > 1 else 0
    for line in map(str.strip, lines):
        yield line
        if len(line) < full_width * (0.9 if _SENTENCE_END.search(line) else 0.6):
            yield ""
