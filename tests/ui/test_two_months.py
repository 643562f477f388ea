"""A classifier in service for two months, then handed over to an empty workspace."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests import tiny_models
from tests.browser import AppDriver, run_server
from tests.projects import count_labels, load_state, save_config
from tests.workspace.test_runs import make_report_accurate
from verbalize.workspace.runs import Run

ANSWER_COLUMNS = ["predicted", "confidence", "not_sure", "classifier_id"]


def write_month(path, month, texts):
    rows = {"text": [f"{text} Filed in month {month}." for text in texts], "date": f"2027-0{month}-15"}
    pd.DataFrame(rows).to_csv(path, index=False)
    return path


def classify_file(driver, path, run_number):
    """Classify with the run that Predict selects by itself, and return the downloaded table."""
    driver.open_page("Predict")
    driver.open_tab("Classify a file")
    card_count = driver.main.get_by_role("link", name="Download the answers").count()
    driver.upload_file(path)
    driver.press_button(f"rows with run {run_number}")
    expect(driver.main.get_by_role("link", name="Download the answers")).to_have_count(card_count + 1)
    driver.wait_for_idle()
    return pd.read_csv(driver.download_file("Download the answers", path.with_name("answers.csv")))


def check_sample(driver, class_names):
    driver.press_button("Check a random sample")
    for count in range(20):
        driver.expect_text(f"You have checked {count}.")
        driver.press_button(class_names[count % len(class_names)])
    driver.expect_text("Accuracy on this file")


def import_file(driver, path):
    driver.open_page("Start")
    driver.click_text("Import a project or a classifier")
    driver.fill_field("its path on this computer", str(path))
    driver.main.get_by_role("button", name="Import", exact=True).click()
    driver.page.get_by_role("heading", name="Predict", exact=True).wait_for()
    driver.expect_text("In production")


@pytest.mark.slow
def test_two_months_and_a_handover(open_app, browser, trained_project, tmp_path):
    project, texts = trained_project, tiny_models.read_texts()
    may, june = write_month(tmp_path / "may.csv", 5, texts[:28]), write_month(tmp_path / "june.csv", 6, texts[28:])
    make_report_accurate(Run.get_by_number(project, 1))
    (first_run := Run.get_by_number(project, 1)).set_target_precision(0.9)

    # May: the older run goes into production, and classifies the month's file.
    driver = open_app(project, "train")
    card = driver.page.locator(".st-key-run-1")
    card.get_by_role("button", name="Name and notes").click()
    driver.page.get_by_role("textbox", name="Name", exact=True).fill("May")
    driver.page.get_by_role("textbox", name="Notes").fill("Delivered with the May report.")
    driver.press_button("Save")
    card.get_by_role("button", name="Put into production").click()
    driver.confirm_dialog("Put it into production")
    may_answers = classify_file(driver, may, 1)
    assert set(may_answers["classifier_id"]) == {first_run.manifest.id}
    check_sample(driver, tiny_models.CLASSES)
    driver.open_page("Predict")
    driver.open_tab("Download")
    classifier_path = driver.download_file("Download the classifier", tmp_path / "delivered.zip")

    # June: a new class takes two labelled articles, and a new run replaces May's after a comparison.
    driver.open_page("Label words")
    driver.open_tab("All classes")
    driver.click_text("Add, rename, merge or delete classes")
    driver.fill_field("New class", "Schools")
    driver.press_button("Add class")
    driver.expect_text("“Schools” is new")
    config = load_state(project).config  # Random models find a class's articles only by a rule.
    save_config(project, config.with_class(4, config.classes[4].with_rules(include=["school"])))
    driver.open_tab("Words")
    driver.click_text("Schools")
    driver.page.get_by_text("“Schools” is new").click()
    driver.expect_text("from Education")
    for index in range(2):
        driver.main.get_by_text("→ Schools").nth(index).click()
    driver.press_button("Label the ticked ones")
    assert count_labels(project)["Schools"] == 2
    driver.open_page("Train")
    driver.click_text("Quick")
    driver.press_button("Start training")
    driver.expect_text("Run 3 (quick)")
    assert set(classify_file(driver, june, 1)["classifier_id"]) == {first_run.manifest.id}
    check_sample(driver, [*tiny_models.CLASSES, "Schools"])
    driver.open_page("Prevalence")
    driver.expect_text("56 articles, of which 40 are a checked random sample")

    driver.open_page("Train")
    driver.page.locator(".st-key-run-3").get_by_role("button", name="Put into production").click()
    for text in ("On the same 96 articles", "Added the class “Schools”", "Labels: 2 changed"):
        expect(driver.dialog).to_contain_text(text)
    driver.confirm_dialog("Put it into production")
    june_answers = classify_file(driver, june, 3)

    # The handover, to a workspace that has nothing.
    driver.open_page("Start")
    driver.page.locator(f".st-key-export-{project.id}").get_by_role("button").first.click()
    archive_path = driver.download_file("Everything", tmp_path / "project.zip")
    with run_server(tmp_path, environment={"VERBALIZE_HOME": str(tmp_path / "other")}) as url:
        driver = AppDriver(browser, url)
        import_file(driver, archive_path)
        pd.testing.assert_frame_equal(classify_file(driver, june, 3), june_answers)
        driver.open_page("Label words")
        driver.open_tab("History")
        for text in ("Put Run 3 (quick) into production", "Add the class Schools", "Delivered with the May report."):
            driver.expect_text(text)
        driver.open_page("Train")
        driver.page.locator(".st-key-run-1").get_by_role("button", name="Restore").click()
        for part in ("labels", "words"):
            driver.press_button(f"Restore the {part}")
            expect(driver.dialog).to_contain_text(f"{part.capitalize()}: the same as in the run")
        driver.confirm_dialog("Done")
        driver.expect_text("4 classes · 32 labelled")

        import_file(driver, classifier_path)
        pd.testing.assert_frame_equal(classify_file(driver, may, 1)[ANSWER_COLUMNS], may_answers[ANSWER_COLUMNS])
        driver.open_page("Results")
        driver.expect_text("Before it was downloaded")
