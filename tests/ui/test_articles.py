import pandas as pd
from playwright.sync_api import expect

from tests.data.sample_files import ARTICLES, INPUTS, TEXTS, build_docx, build_zip
from tests.projects import add_rows, count_labels, get_labels_by_text, load_state
from verbalize.data.annotations import select_holdout

CHECKBOX_X, OPEN_X = 15, 62


def search(driver, query):
    driver.fill_field("Search", query)


def click_row(driver, row, x):
    """The table is a canvas with rows of 62 pixels. It ignores a click until it has seen the pointer."""
    table = driver.main.get_by_test_id("stDataFrame")
    table.locator("canvas td").first.wait_for(state="attached")
    box = table.bounding_box()
    position = box["x"] + x, box["y"] + 62 * (row + 1)
    driver.page.mouse.move(*position, steps=4)
    driver.page.wait_for_timeout(300)
    driver.page.mouse.click(*position, delay=70)
    driver.page.wait_for_timeout(300)
    driver.wait_for_idle()


def export_table(driver, path):
    driver.press_button("Export")
    driver.download_file(f"Export to {path.suffix[1:].upper()}", path)
    driver.page.keyboard.press("Escape")
    driver.wait_for_idle()
    options = {"dtype": str, "keep_default_na": False}
    return pd.read_csv(path, **options) if path.suffix == ".csv" else pd.read_excel(path, engine="openpyxl", **options)


def test_zip_of_documents_is_split_labelled_by_directory_and_exported(open_app, project, tmp_path):
    members = {"news/Sport/week.docx": build_docx(TEXTS[:3]), "news/Health/week.txt": "\n\n".join(TEXTS[3:])}
    (tmp_path / "news.zip").write_bytes(build_zip(members))
    driver = open_app(project, "articles")
    driver.open_tab("Files")
    driver.upload_file(INPUTS / "multi_label_columns.csv")
    driver.expect_text("as multi-label files do")
    driver.expect_no_text("What is one article?")
    driver.press_button("Remove multi_label_columns.csv")
    driver.upload_file(tmp_path / "news.zip")
    driver.expect_text("Add 2 articles")
    driver.select_option("What is one article?", "One article a paragraph")
    driver.press_button("Make the rest new classes")
    driver.press_button("Add 6 articles")
    assert get_labels_by_text(project).items() >= dict(ARTICLES).items()
    driver.click_text("Unlabelled articles")
    driver.upload_file([INPUTS / "nexis.txt", INPUTS / "factiva.html"])
    driver.press_button("Add 4 articles")

    driver.open_tab("Table")
    driver.press_button("More filters")
    driver.select_option("Columns", "directory")
    driver.click_text("Articles")
    driver.press_button("More filters")
    driver.select_option("directory is", "Sport")
    driver.click_text("Articles")
    driver.expect_text("Filtered by directory")
    for name in ("sport.csv", "sport.xlsx"):
        exported = export_table(driver, tmp_path / name)
        assert exported[["file", "text", "label"]].to_numpy().tolist() == [
            ["news/Sport/week.docx", text, "Sport"] for text in TEXTS[:3]
        ]


def test_search_results_are_read_labelled_and_restored(open_app, project, tmp_path):
    texts = [f"Le téléphérique {number} ![a](x) est *fermé*." for number in range(12)]
    add_rows(project, dict.fromkeys(texts, "") | {"Le TELEPHERIQUE rouvre.": "Health"})
    held_out = {article["text"] for article in select_holdout(load_state(project).uploaded)}
    free_texts, before = [text for text in texts if text not in held_out], get_labels_by_text(project)
    assert 2 < len(free_texts) < len(texts)
    driver = open_app(project, "articles")
    driver.press_button("Read and classify the rest")
    driver.expect_no_text("Read and classify the rest")
    driver.expect_no_text("It goes on if you close this tab")
    search(driver, "telepherique")
    driver.expect_text("13 articles of")
    exported = export_table(driver, tmp_path / "found.csv")
    assert exported["text"].tolist() == [*texts, "Le TELEPHERIQUE rouvre."]
    assert (exported["predicted"] == "").tolist() == [text in held_out for text in exported["text"]]

    driver.select_option("Class to give", "Transport")
    driver.press_button("Label all 13")
    expect(driver.dialog).to_contain_text("Replace 1 label?")
    assert get_labels_by_text(project) == before
    driver.confirm_dialog(f"Label {len(free_texts) + 1} articles")
    expected = before | dict.fromkeys([*free_texts, "Le TELEPHERIQUE rouvre."], "Transport")
    assert get_labels_by_text(project) == expected
    driver.page.reload()
    driver.press_button(f"Undo {len(free_texts) + 1} labels")
    assert get_labels_by_text(project) == before

    search(driver, "téléphér*")
    click_row(driver, texts.index(free_texts[1]), CHECKBOX_X)
    driver.select_option("Class to give", "Education")
    driver.press_button("Label 1 selected")
    click_row(driver, texts.index(free_texts[0]), OPEN_X)
    expect(driver.dialog).to_contain_text(free_texts[0])
    driver.select_option("This article's label", "Health")
    assert get_labels_by_text(project) == before | {free_texts[1]: "Education", free_texts[0]: "Health"}
    assert {annotation.sampling for annotation in load_state(project).annotation_log} == {"search"}
    driver.page.keyboard.press("Escape")
    expect(driver.dialog).to_have_count(0)

    driver.click_text("Meaning")
    search(driver, texts[5])
    driver.expect_text("50 nearest")
    assert export_table(driver, tmp_path / "nearest.csv")["text"][0] == texts[5]


def test_theme_becomes_a_class_with_its_terms(open_app, project):
    driver = open_app(project, "articles")
    driver.open_tab("Themes")
    terms = driver.main.locator("strong").first.inner_text().split(", ")
    driver.press_button("Make it a class")
    driver.expect_text("Filtered by the theme")
    added = load_state(project).config.classes[4]
    assert (list(added.core), added.name.lower() in map(str.lower, terms)) == (terms, True)


def test_chosen_meanings_survive_making_the_rest_new_classes(open_app, project, tmp_path):
    (tmp_path / "coded.csv").write_text(
        "text;label\nThe ferry was late.;0\nThe ward is full.;1\nThe band played.;Music\n"
    )
    driver = open_app(project, "articles")
    driver.open_tab("Files")
    driver.upload_file(tmp_path / "coded.csv")
    driver.select_option("0", "Transport")
    driver.select_option("1", "Health")
    driver.press_button("Make the rest new classes")
    driver.press_button("Add 3 articles")
    labels = get_labels_by_text(project)
    texts = ("The ferry was late.", "The ward is full.", "The band played.")
    assert [labels[text] for text in texts] == ["Transport", "Health", "Music"]

    (tmp_path / "corrected.csv").write_text("Body,Class\nThe ferry was late.,Environment\nThe ward is full.,Health\n")
    driver.upload_file(tmp_path / "corrected.csv")
    driver.expect_text("another label to 1 labelled article")
    driver.press_button("Add 2 articles")
    assert get_labels_by_text(project) == labels | {"The ferry was late.": "Environment"}


def test_removal_names_the_file_closes_and_can_be_undone(open_app, project):
    driver, labels = open_app(project, "articles"), count_labels(project)
    driver.open_tab("Files")
    driver.press_button("Remove")
    expect(driver.dialog).to_contain_text("local_news_labelled.csv")
    expect(driver.dialog).to_contain_text("32 labels from the file")
    driver.confirm_dialog("Remove from the project")
    assert [file.role for file in load_state(project).files] == ["unlabelled", "test"]
    driver.page.reload()
    driver.open_tab("Files")
    driver.press_button("Undo the removal")
    assert count_labels(project) == labels


def test_two_sheets_of_a_workbook_have_different_names(open_app, project, tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as workbook:
        for month in ("May", "June"):
            frame = pd.DataFrame(
                {"text": [f"A bus in {month}.", f"A ward in {month}."], "label": ["Transport", "Health"]}
            )
            frame.to_excel(workbook, sheet_name=month, index=False)
    driver = open_app(project, "articles")
    driver.open_tab("Files")
    for month in ("May", "June"):
        driver.upload_file(tmp_path / "book.xlsx")
        driver.select_option("Sheet", month)
        driver.press_button("Add 2 articles")
        driver.expect_text(f"book.xlsx ({month})")
