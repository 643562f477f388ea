"""Builders of small files in each format, and the articles that they hold."""

import csv
import ctypes
import io
import zipfile
from pathlib import Path

import docx
import openpyxl
import pypdfium2
from pypdfium2 import raw as pdfium

from verbalize.data.columns import choose_columns, extract_articles, extract_labels
from verbalize.data.tables import read_table

INPUTS = Path(__file__).parents[1] / "fixtures" / "inputs"
ARTICLES = [
    ("The home side won the cup final after extra time.", "Sport"),
    ("The sprinter broke the national record on Saturday.", "Sport"),
    ("The coach named two teenagers in the squad.", "Sport"),
    ("The clinic will offer free flu jabs from Monday.", "Health"),
    ("Nurses asked for more beds on the children's ward.", "Health"),
    ("A new scanner halves the wait for cancer checks.", "Health"),
]
TEXTS = [text for text, _ in ARTICLES]
ROWS = [("text", "label"), *ARTICLES]


def extract_pairs(table):
    """Return each row's (text, label), from the guessed columns."""
    columns = choose_columns(table, labelled=True)
    texts = [article["text"] for article in extract_articles(table, columns)]
    return list(zip(texts, extract_labels(table, columns), strict=True))


def read_pairs(data, name, read_options=None):
    return extract_pairs(read_table(data, name, read_options))


def read_texts(data, name, read_options=None):
    table = read_table(data, name, read_options)
    return [article["text"] for article in extract_articles(table, choose_columns(table))]


def build_csv(rows, delimiter=",", line_ending="\r\n", encoding="utf-8"):
    csv.writer(output := io.StringIO(), delimiter=delimiter).writerows(rows)
    return output.getvalue().replace("\r\n", line_ending).encode(encoding)


def build_xlsx(edit_workbook=None, **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if edit_workbook:
        edit_workbook(workbook)
    workbook.save(output := io.BytesIO())
    return output.getvalue()


def build_docx(paragraphs, edit_document=None):
    document = docx.Document()
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    if edit_document:
        edit_document(document)
    document.save(output := io.BytesIO())
    return output.getvalue()


def build_pdf(*pages):
    """Each page is a list of lines. A page with none has no text layer, like a scan."""
    document = pypdfium2.PdfDocument.new()
    for lines in pages:
        page = document.new_page(595, 842)
        for index, line in enumerate(lines):
            text_object = pdfium.FPDFPageObj_NewTextObj(document, b"Helvetica", 11)
            buffer = ctypes.create_string_buffer(f"{line}\0".encode("utf-16-le"))
            pdfium.FPDFText_SetText(text_object, ctypes.cast(buffer, pdfium.FPDF_WIDESTRING))
            pdfium.FPDFPageObj_Transform(text_object, 1, 0, 0, 1, 50, 800 - 14 * index)
            pdfium.FPDFPage_InsertObject(page, text_object)
        page.gen_content()
    document.save(output := io.BytesIO())
    document.close()
    return output.getvalue()


def build_zip(members):
    with zipfile.ZipFile(output := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return output.getvalue()


def edit_zip_member(data, member_name, edit_content):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    return build_zip(members | {member_name: edit_content(members[member_name])})
