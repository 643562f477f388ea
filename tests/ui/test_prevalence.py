from dataclasses import replace

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.projects import check_articles, load_state, remove_file, save_config
from verbalize.data.columns import Columns
from verbalize.data.tables import open_table
from verbalize.workspace import annotators, article_files

pytestmark = pytest.mark.slow


def download_chart(driver, extension, directory):
    with driver.page.expect_download() as download:
        driver.main.get_by_test_id("stDownloadButton").filter(has_text=extension.upper()).get_by_role("button").click()
    download.value.save_as(path := directory / f"chart.{extension}")
    return path


def test_counts_become_estimates_over_time_and_download(open_app, project, tmp_path):
    state = load_state(project)
    texts = [article["text"] for article in state.corpus.unlabelled]
    frame = pd.DataFrame({"text": texts, "day": [f"05/0{1 + row % 2}/2027" for row in range(len(texts))]})
    remove_file(project, "unlabelled")
    data = article_files.convert_table(state.config, open_table(frame), Columns(("text",)), "unlabelled")
    article_files.add_file(load_state(project), data)
    driver = open_app(project, "prevalence")
    driver.expect_text("With no audit sample, these are plain counts")
    driver.press_button("Check a random sample of")
    driver.expect_text("You have checked 0")

    check_articles(project, 30)
    driver.open_page("Prevalence")
    driver.expect_text("of which 30 are a checked random sample")
    driver.click_text("Over time")
    driver.expect_text("which comes first?")
    driver.click_text("The day")
    driver.expect_text("Class shares by month")
    table = pd.read_excel(download_chart(driver, "xlsx", tmp_path), engine="calamine")
    assert table.groupby("Group")["Share"].sum().to_dict() == pytest.approx({"2027-01": 1, "2027-02": 1})
    assert download_chart(driver, "png", tmp_path).read_bytes().startswith(b"\x89PNG")
    assert "2027-02" in download_chart(driver, "svg", tmp_path).read_text()
    assert "Class shares by month" in driver.download_file("Download the report", tmp_path / "r.html").read_text()


def test_a_colleague_labels_blind_and_a_disagreement_is_settled(open_app, project, config):
    save_config(
        project, config.with_classes(tuple(replace(item, description=f"On {item.name}.") for item in config.classes))
    )
    check_articles(project, 2)
    driver = open_app(project, "review")
    driver.expect_no_text("Labelling as")
    driver.open_tab("Second opinion")
    field = driver.page.get_by_role("combobox", name="The colleague's name")
    field.fill("B")
    field.press("Enter")
    for count in (2, 1):
        driver.expect_text(f"{count} left")
        driver.expect_text("On Health.")
        driver.press_button("Transport")
    driver.click_text("Agreement")
    driver.expect_text("agree on 1 of 2 articles")
    driver.click_text("Disagreements")
    driver.press_button("B: Transport")
    state = load_state(project)
    assert state.corpus.audit.labels == [0, 0]
    assert [pair.is_adjudicated for pair in annotators.list_pairs(state)] == [False, True]

    driver.page.reload()
    driver.expect_text("Who are you?")
    expect(driver.page.get_by_role("tab")).to_have_count(0)
