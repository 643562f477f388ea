import pytest
from playwright.sync_api import expect

from tests.data.sample_files import INPUTS
from tests.projects import load_state, wait_for_jobs
from verbalize.data.corpus import get_article_key


@pytest.mark.slow
def test_a_project_is_converted_for_a_multi_label_file_and_labelled_by_key(open_app, project):
    driver = open_app(project, "articles")
    driver.open_tab("Files")
    driver.upload_file(INPUTS / "multi_label_columns.csv")
    driver.press_button("Make the project multi-label")
    driver.press_button("Make the rest new classes")
    driver.press_button("Add 8 articles")
    state = load_state(project)
    assert state.config.names[4:] == ["Sport"]
    assert state.corpus.labelled.labels[-3:] == [(1,), (1, 4), (1, 4)]

    wait_for_jobs(project)
    driver.open_page("Review")
    for count, (keys, expected) in enumerate([(["1", "3", "2", "3", "Enter"], (0, 1)), (["2", "n"], ())], 1):
        text = driver.page.locator(".st-key-article").get_by_test_id("stText").first.inner_text()
        for key in keys:
            driver.page.keyboard.press(key)
            driver.wait_for_idle()
        driver.expect_text(f"You have taught it {count}")
        state = load_state(project)
        assert state.get_label(state.annotations[get_article_key({"text": text})].class_ids) == expected
    expect(driver.main.get_by_role("button", name="Take back the last one (None of these)")).to_be_visible()
