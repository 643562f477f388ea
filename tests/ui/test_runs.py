import pandas as pd
import pytest
from playwright.sync_api import expect

from tests import tiny_models
from tests.browser import wait_until
from tests.projects import add_rows, load_state, remove_file, save_config, train_run
from verbalize import Classifier
from verbalize.workspace.requests import PREDICTIONS, RUNS
from verbalize.workspace.runs import Run


def test_two_files_are_classified_by_the_runs_and_columns_on_screen(open_app, trained_project, tmp_path):
    texts = tiny_models.read_texts()
    pd.DataFrame({"text": texts[:10]}).to_csv(tmp_path / "may.csv", index=False)
    pd.DataFrame({"date": "2027-06-01", "story": texts[10:30]}).to_csv(tmp_path / "june.csv", index=False)
    driver = open_app(trained_project, "predict")
    driver.open_tab("Classify a file")
    driver.upload_file(tmp_path / "may.csv")
    driver.press_button("Classify 10 rows with run 2")
    driver.expect_text("10 rows from text")
    driver.select_option("Run", "Run 1")
    driver.upload_file(tmp_path / "june.csv")
    driver.expect_text("lacks the columns that the classifier learnt from")
    driver.select_option("Text columns", "story")
    driver.page.keyboard.press("Escape")
    driver.press_button("Classify 20 rows with run 1")
    driver.expect_text("20 rows from story")
    for index, (number, column) in enumerate([(1, "story"), (2, "text")]):
        answers = pd.read_csv(driver.download_file("Download the answers", tmp_path / "answers.csv", index))
        classifier = Classifier.load(Run.get_by_number(trained_project, number).classifier_directory)
        assert (answers["confidence"] - classifier.predict_proba(answers[column].tolist()).max(1)).abs().max() < 1e-3

    driver.main.get_by_role("button", name="Delete", exact=True).first.click()
    expect(driver.dialog).to_contain_text("june.csv")
    driver.confirm_dialog("Delete for good")
    assert [job.number for job in trained_project.list_jobs(PREDICTIONS)] == [1]


def test_a_double_click_starts_one_run_and_the_selected_run_stays(open_app, trained_project):
    predicting, training = open_app(trained_project, "predict"), open_app(trained_project, "train")
    training.page.get_by_role("button", name="Start training").dblclick(delay=60)
    training.expect_text("It goes on if you close this tab")
    predicting.open_tab("Download")
    predicting.expect_text("Show the newest, Run 3")
    expect(predicting.page.get_by_role("combobox", name="Run")).to_have_value("Run 2 (finetune)")
    assert [job.number for job in trained_project.list_jobs(RUNS)] == [3, 2, 1]

    # Until this tab shows that Run 3 has finished, its first such button is that of Run 2.
    training.expect_no_text("It goes on if you close this tab")
    training.wait_for_idle()
    training.press_button("Name and notes")
    training.page.get_by_role("textbox", name="Name", exact=True).fill("June")
    training.press_button("Save")
    training.expect_text("Run 3: June")
    training.main.get_by_role("button", name="Delete", exact=True).first.click()
    expect(training.dialog).to_contain_text("Run 3: June")
    training.confirm_dialog("Delete for good")
    assert [job.number for job in trained_project.list_jobs(RUNS)] == [2, 1]


def test_labels_of_one_class_give_no_overall_accuracy(open_app, project):
    for role in ("labelled", "test"):
        remove_file(project, role)
    add_rows(project, dict.fromkeys(tiny_models.read_texts()[:40], "Health"))
    train_run(project)
    driver = open_app(project, "results")
    summary = driver.page.locator(".st-key-summary")
    expect(summary).to_contain_text("No overall accuracy")
    expect(summary).to_contain_text("“Transport”, “Education”, “Environment”")
    driver.open_page("Train")
    driver.expect_text("accuracy not measured")


def test_a_study_shows_its_settings_and_becomes_stale(open_app, project, config, tmp_path):
    driver = open_app(project, "studies")
    driver.select_option("Study", "Number of neighbours")
    expect(driver.page.get_by_role("combobox", name="Labels to learn from")).to_be_disabled()
    driver.press_button("Run the study")
    driver.expect_text("No training · labels: 0")
    assert set(pd.read_csv(driver.download_file("Download the table", tmp_path / "table.csv"))["x"]) >= {0, 15, 50}
    save_config(project, config.with_neighbour_count(0, 3))
    driver.page.reload()
    driver.expect_text("This study is stale")


def test_charts_fit_a_phone_and_repeat_no_tick(open_app, trained_project):
    driver = open_app(trained_project, "results", width=390)
    chart = driver.main.get_by_test_id("stVegaLiteChart").first
    expect(chart.locator(".role-legend-label text")).to_have_count(4)
    for label in chart.locator(".role-legend-label text").all():
        box = label.bounding_box()
        assert 0 <= box["x"] <= box["x"] + box["width"] <= 390
    driver.open_tab("Not sure")
    expect(driver.main.locator(".role-axis-label")).to_have_count(2)
    for axis in driver.main.locator(".role-axis-label").all():
        labels = axis.locator("text").all_text_contents()
        assert len(set(labels)) == len(labels) > 1


@pytest.mark.slow
def test_five_browsers_are_served_while_a_job_trains(open_app, project):
    drivers = [open_app(project, "predict") for _ in range(5)]
    job = Run.start(load_state(project), "paper").job
    wait_until(lambda: job.get_status().state == "running")
    for driver in drivers:
        driver.get_navigation_link("Articles").dispatch_event("click")
    for driver in drivers:
        driver.expect_text("Tick some to label only those")
    assert job.get_status().state in ("running", "done")
