"""TXT, DOCX, PDF and HTML, alone and as collections."""

import textwrap

import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from tests.data.sample_files import (
    ARTICLES,
    INPUTS,
    ROWS,
    TEXTS,
    build_csv,
    build_docx,
    build_pdf,
    build_zip,
    extract_pairs,
    read_pairs,
    read_texts,
)
from verbalize import VerbalizeError
from verbalize.data.columns import choose_columns
from verbalize.data.readers import ReadOptions
from verbalize.data.tables import open_table, read_table, read_tables

LINES = [
    "The home side won the cup final after extra time, and the",
    "fans stayed on.",
    "The clinic will offer free flu jabs from Monday to anyone",
    "who asks.",
]
PARAGRAPHS = [" ".join(LINES[:2]), " ".join(LINES[2:])]
DOCUMENTS = {
    "f.txt": "{}\n{}\n\n{}\n{}\n".format(*LINES).encode(),
    "f.docx": build_docx(["\n".join(LINES[:2]), "", "\n".join(LINES[2:])]),
    "f.pdf": build_pdf(LINES[:3], LINES[3:]),
    "f.html": "<p>{}<br>{}</p>\n<div>{}<br>\n{}</div>".format(*LINES).encode(),
}
LABELLED_FILES = {f"{label}/{index}.txt": text for index, (text, label) in enumerate(ARTICLES)}


@pytest.mark.parametrize("name", DOCUMENTS)
@pytest.mark.parametrize(
    ("split", "expected"), [("file", [" ".join(LINES)]), ("paragraph", PARAGRAPHS), ("line", LINES)]
)
def test_split_selects_the_unit_of_an_article(name, split, expected):
    assert read_texts(DOCUMENTS[name], name, ReadOptions(split=split)) == expected


def test_single_document_is_one_article_and_says_so():
    table = read_table(DOCUMENTS["f.docx"], "f.docx")
    assert (len(table.frame), table.split) == (1, "file")
    assert "--split" in table.warnings[0]


def test_unknown_split_is_refused():
    with pytest.raises(VerbalizeError, match=r"“page”.*“paragraph”"):
        ReadOptions(split="page")


def test_text_file_is_split_by_line_unless_hard_wrapped():
    paragraphs = [" ".join(TEXTS[:3]), " ".join(TEXTS[3:])]
    wrapped = "\n\n".join(textwrap.fill(paragraph, 60) for paragraph in paragraphs)
    assert read_texts(wrapped.encode(), "f.txt") == paragraphs
    assert read_texts("\n".join([*TEXTS[:3], "", *TEXTS[3:]]).encode(), "f.txt") == TEXTS
    assert read_texts("\n".join(["text", *TEXTS]).encode(), "f.txt") == TEXTS


def test_word_text_has_insertions_links_and_table_cells_but_no_deletions():
    def add_content(document):
        for xml in (
            "<w:ins {}><w:r><w:t>inserted</w:t><w:tab/></w:r></w:ins>",
            "<w:moveFrom {}><w:r><w:t>moved away</w:t></w:r></w:moveFrom>",
            "<w:del {}><w:r><w:delText>deleted</w:delText></w:r></w:del>",
            "<w:hyperlink {}><w:r><w:t>linked</w:t></w:r></w:hyperlink>",
        ):
            document.paragraphs[1]._p.append(parse_xml(xml.format(nsdecls("w"))))
        document.add_table(1, 1).cell(0, 0).text = "In a cell."
        document.add_paragraph("The end.")

    data = build_docx([TEXTS[0], ""], add_content)
    assert read_texts(data, "f.docx") == [f"{TEXTS[0]} inserted linked In a cell. The end."]


def test_word_document_that_is_mostly_a_table_is_read_as_that_table():
    def add_table(document):
        table = document.add_table(len(ROWS), 2)
        for index, (text, label) in enumerate(ROWS):
            table.cell(index, 0).text = text
            table.cell(index, 1).text = "" if index in (2, 3) else label
        table.cell(1, 1).merge(table.cell(3, 1))

    assert read_pairs(build_docx(["Coded articles"], add_table), "f.docx") == ARTICLES


def test_html_drops_scripts_and_navigation_and_keeps_inline_text():
    page = (
        '<html><head><meta charset="windows-1252"><title>Site</title><style>p {}</style></head><body><nav>Home</nav>'
        "<div>Cookies</div><article><h1>Café opens</h1><p>It is <b>un</b>usual &amp; <!-- note -->new.<script>x = 1"
        "</script> Go.</p></article>Tail<footer>Contact</footer></body></html>"
    )
    assert read_texts(page.encode("cp1252"), "f.html") == ["Café opens It is unusual & new. Go."]


def test_scanned_pdf_is_named_as_such():
    with pytest.raises(VerbalizeError, match=r"“scan\.pdf” has no text.*scanned"):
        read_table(build_pdf([], []), "scan.pdf")
    assert "1 of 2, first page 2" in read_table(build_pdf(LINES, []), "f.pdf").warnings[0]


@pytest.mark.parametrize("prefix", ["", "corpus/2026/"])
def test_zip_directories_are_labels_and_system_files_are_ignored(prefix):
    members = {f"{prefix}{name}": text for name, text in LABELLED_FILES.items()}
    members |= dict.fromkeys([f"__MACOSX/{prefix}Sport/._0.txt", f"{prefix}.DS_Store", f"{prefix}Sport/~$0.docx"], "\0")
    table = read_table(build_zip(members | {f"{prefix}Empty/": ""}), "f.zip")
    assert sorted(extract_pairs(table)) == sorted(ARTICLES)
    assert table.warnings == ()


@pytest.mark.parametrize("path", ["{label}/{year}/{index}.txt", "{part}/{label}/{index}.txt"])
def test_nested_directories_are_columns_and_the_class_level_is_the_label(path):
    members = {
        path.format(label=label, index=index, year=2025 + index % 2, part=["train", "test"][index % 2]): text
        for index, (text, label) in enumerate(ARTICLES)
    }
    table = read_table(build_zip(members), "f.zip")
    assert table.frame.columns.tolist() == ["file", "directory", "directory (2)", "text"]
    assert sorted(extract_pairs(table)) == sorted(ARTICLES)


@pytest.mark.parametrize("encoding", ["utf-8", "cp850"])
def test_zip_names_with_no_declared_encoding_are_decoded(encoding):
    name = ("Sante\u0301" if encoding == "utf-8" else "Santé").encode(encoding)
    placeholder = "X" * len(name)
    data = build_zip({f"{placeholder}/a.txt": TEXTS[3], "Sport/b.txt": TEXTS[0]}).replace(placeholder.encode(), name)
    assert read_pairs(data, "f.zip") == [(TEXTS[3], "Santé"), ARTICLES[0]]


def test_directory_and_several_uploads_are_read_like_a_zip(tmp_path):
    for name, text in (LABELLED_FILES | {".git/config.txt": "Hidden.", "README.txt": "About."}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert sorted(extract_pairs(open_table(tmp_path))) == sorted(ARTICLES)
    zips = [(f"{label}.zip", build_zip({"a.txt": text})) for text, label in ARTICLES[2:4]]
    assert extract_pairs(read_tables(zips)) == ARTICLES[2:4]


def test_text_file_with_regular_commas_is_one_document_among_many():
    poem = "Roses,red\nViolets,blue\nSugar,sweet"
    assert read_tables([("a.txt", poem.encode()), ("b.txt", b"Other.")]).frame["text"].tolist() == [poem, "Other."]


def test_mixed_documents_are_one_article_each_and_have_no_label():
    table = read_tables(list(DOCUMENTS.items()))
    assert table.frame["file"].tolist() == list(DOCUMENTS)
    assert {" ".join(text.split()) for text in table.frame["text"]} == {" ".join(LINES)}
    assert choose_columns(table, labelled=True).label is None


def test_unreadable_and_other_members_are_named():
    members = {"10.txt": TEXTS[1], "2.txt": TEXTS[0], "scan.pdf": build_pdf([]), "bad.docx": "x", "photo.png": "x"}
    table = read_table(build_zip(members), "f.zip")
    assert table.frame["text"].tolist() == TEXTS[:2]
    assert [warning.split("“")[1].split("”")[0] for warning in table.warnings] == ["photo.png", "bad.docx", "scan.pdf"]
    all_rows = read_table(build_zip(members), "f.zip", keep_all_rows=True).frame
    assert all_rows["file"].tolist() == ["2.txt", "10.txt", "bad.docx", "scan.pdf"]


def test_news_downloads_in_a_collection_are_split_into_articles():
    table = read_tables([(name, (INPUTS / name).read_bytes()) for name in ("nexis.txt", "nexis.docx", "factiva.html")])
    assert table.frame["file"].tolist() == ["nexis.txt"] * 2 + ["nexis.docx"] * 2 + ["factiva.html"] * 2
    assert choose_columns(table).text == ("headline", "text")


def test_tables_are_concatenated_only_if_their_columns_match():
    assert read_pairs(build_zip({"a.csv": build_csv(ROWS), "README.txt": "About."}), "f.zip") == ARTICLES
    parts = [("a.csv", build_csv(ROWS[:4])), ("b.csv", build_csv([ROWS[0], *ROWS[4:]], ";"))]
    assert extract_pairs(read_tables(parts)) == ARTICLES
    with pytest.raises(VerbalizeError, match=r"“c\.csv” has the columns “body”"):
        read_tables([*parts, ("c.csv", b"body\nOne more text.\n")])
