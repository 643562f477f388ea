"""Every sample file, through the steps of the upload form."""

from collections import Counter
from dataclasses import replace

import pytest

from tests.data.sample_files import ARTICLES, INPUTS, TEXTS, build_docx, build_pdf, build_zip
from tests.projects import count_labels, get_labels_by_text, load_state
from verbalize import VerbalizeError
from verbalize.common.defaults import NONE_OF_THESE
from verbalize.data.codebook import ClassDefinition
from verbalize.data.columns import choose_columns
from verbalize.data.corpus import find_class_names
from verbalize.data.readers import ReadOptions
from verbalize.data.tables import read_tables
from verbalize.training.config import ClassifierConfig
from verbalize.workspace import article_files
from verbalize.workspace.article_table import load_article_table
from verbalize.workspace.project import Project

SIX_ARTICLE_FILES = """
    mention_column.csv id_text_subject.csv merged_labels.xlsx hidden_first_sheet.xlsx doccano_one_label.jsonl
    label_studio.json fasttext.txt qualtrics.csv libreoffice.ods excel_97.xls value_labels.sav value_labels.dta
""".split()


@pytest.fixture
def project(home):
    classes = [ClassDefinition("Sport", code="15"), ClassDefinition("Health", code="20")]
    return Project.create("Uploads", ClassifierConfig.from_defaults(classes))


def upload_files(project, files, role="labelled", read_options=None):
    """Accept the guessed columns, and make a class of each unknown label. Return the cells of every row."""
    state = load_state(project)
    table = read_tables(files, read_options, state.text_columns)
    columns = choose_columns(table, labelled=role != "unlabelled", preferred=state.text_columns)
    label_sets = [] if role == "unlabelled" else article_files.read_labels(table, columns, state.config)
    labels = [label for label_set in label_sets for label in label_set if label != NONE_OF_THESE]
    new_classes = [
        ClassDefinition(name) for name in find_class_names(labels) if state.config.find_class_index(name) is None
    ]
    article_files.add_file(
        state, article_files.convert_table(state.config, table, columns, role, new_classes=new_classes)
    )
    rows = load_article_table(load_state(project)).rows
    return rows.read_rows(range(len(rows)))


def upload_sample(project, name, role="labelled"):
    return upload_files(project, [(name, (INPUTS / name).read_bytes())], role)


@pytest.mark.parametrize("name", SIX_ARTICLE_FILES)
def test_labelled_sample_gives_six_articles(project, name):
    upload_sample(project, name)
    labels = get_labels_by_text(project)
    assert Counter(labels.values()) == {"Sport": 3, "Health": 3}
    assert [labels[text] for expected, _ in ARTICLES for text in labels if expected in text] == [
        label for _, label in ARTICLES
    ]


@pytest.mark.parametrize(
    ("name", "article_count"),
    [
        ("heading_and_commas.csv", 3),
        ("lines_opening_quote.txt", 3),
        ("lines_short_first.txt", 7),
        ("lines_gb2312.txt", 4),
    ],
)
def test_each_line_is_a_whole_article(project, name, article_count):
    upload_sample(project, name, "unlabelled")
    lines = (INPUTS / name).read_text("gb2312" if "gb2312" in name else "utf-8").splitlines()
    assert {article["text"] for article in load_state(project).corpus.unlabelled} == set(lines[-article_count:])


@pytest.mark.parametrize("name", ["nexis.txt", "nexis.docx", "factiva.html"])
def test_press_download_keeps_its_columns_and_paragraphs(project, name):
    rows = upload_sample(project, name, "unlabelled")
    assert len(rows) == 2
    for row in rows:
        assert all(row[column] for column in ["headline", "date", "source", *["section"] * ("nexis" in name)])
        assert len([line for line in row["text"].splitlines() if line]) == 2


def test_codes_name_their_classes_and_the_cells_are_kept(project):
    rows = upload_sample(project, "codes_as_floats.csv")
    assert sorted(count_labels(project).values()) == [3, 3]
    assert "Sport" in count_labels(project)
    assert {"15", "15.0"} <= {cell for row in rows for cell in row.values()}


def test_long_ids_keep_every_digit(project):
    source = (INPUTS / "long_ids.jsonl").read_text()
    ids = [row["tweet_id"] for row in upload_sample(project, "long_ids.jsonl", "unlabelled")]
    assert all(len(article_id) > 15 and article_id in source for article_id in ids)
    assert len(set(ids)) == len(source.splitlines())


@pytest.mark.parametrize(
    "name", ["multi_label_hash.csv", "multi_label_list.csv", "multi_label_doccano.jsonl", "multi_label_columns.csv"]
)
def test_multi_label_file_is_refused_with_the_cause(project, name):
    with pytest.raises(VerbalizeError, match="multi-label"):
        upload_sample(project, name)
    assert load_state(project).config.names == ["Sport", "Health"]


def test_article_on_two_rows_with_two_labels_is_set_aside(project):
    upload_sample(project, "multi_label_rows.csv")
    assert get_labels_by_text(project) == dict(ARTICLES)
    causes = [row.cause for row in load_state(project).corpus.rejected_rows]
    assert causes == ["Appears with different labels"] * 4


def test_directories_label_documents_of_mixed_formats(project):
    builders = {"txt": str.encode, "docx": lambda text: build_docx([text]), "pdf": lambda text: build_pdf([text])}
    members = {
        f"news/{label}/{index}.{extension}": builders[extension](text)
        for index, ((text, label), extension) in enumerate(zip(ARTICLES, [*builders] * 2, strict=True))
    }
    rows = upload_files(project, [("news.zip", build_zip(members))])
    assert get_labels_by_text(project) == dict(ARTICLES)
    assert {row["file"] for row in rows} == set(members)


@pytest.mark.parametrize(("split", "article_count"), [(None, 2), ("paragraph", 6)])
def test_several_documents_are_split_as_chosen(project, split, article_count):
    files = [("a.docx", build_docx(TEXTS[:3])), ("b.docx", build_docx(TEXTS[3:]))]
    assert len(upload_files(project, files, "unlabelled", replace(ReadOptions(), split=split))) == article_count


def test_lone_surrogate_is_stored_as_a_question_mark(project):
    data = rb'{"text": "The match \ud83d was cut short.", "note": "\ud83d"}'
    rows = upload_files(project, [("tweets.jsonl", data)], "unlabelled")
    assert rows[0]["text"].replace("\ufffd", "?") == "The match ? was cut short."
