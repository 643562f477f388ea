"""The whole workflow in Chromium, with real models and a server restart."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests import tiny_models
from tests.browser import AppDriver, find_free_port, run_server
from tests.projects import load_state
from verbalize import Classifier
from verbalize.workspace.project import Project
from verbalize.workspace.runs import Run


@pytest.mark.slow
def test_from_class_names_to_a_downloaded_classifier(browser, real_models, tmp_path, home):
    port = find_free_port()
    with run_server(tmp_path, port) as url:
        driver = AppDriver(browser, url)
        driver.create_project([f"- {name}" for name in tiny_models.CLASSES], real_models["model"])
        (project,) = Project.list_all()
        driver.fill_field("More words", "bus lane, railway")
        driver.press_button("Add")
        config = load_state(project).config
        assert (config.names, config.classes[0].added) == (tiny_models.CLASSES, ("bus lane", "railway"))

        driver.open_tab("Model")
        driver.fill_field("Sentence model", real_models["sentence_model"])
        driver.open_tab("Templates")
        driver.fill_field("Templates, one a line", "{mask} news: {text}\n{text} It is all about {mask}.")
        driver.press_button("Save templates")
        driver.expect_text("It is all about")

        driver.open_page("Articles")
        driver.add_articles("Labelled", tiny_models.LABELLED)
        driver.add_articles("Test", tiny_models.TEST)
        driver.open_page("Train")
        driver.press_button("Start training")
        driver.expect_text("It goes on if you close this tab")
        requested_urls = driver.requested_urls
        driver.page.close()

    with run_server(tmp_path, port) as url:
        driver = AppDriver(browser, f"{url}/results?project={project.id}")
        expect(driver.page.locator(".st-key-summary")).to_contain_text("test articles")
        (run,) = Run.list_finished(project)
        assert (run.request.recipe, len(run.report.true_labels)) == ("finetune", 56)
        assert run.report.get_accuracy().value >= 0.9
        for name in ("Template 2", "Vote", "Mean probability", "Mean logit", "Majority class", "Zero-shot"):
            expect(driver.main.get_by_test_id("stVegaLiteChart").first).to_contain_text(name)
        driver.open_tab("Classes")
        driver.open_tab("Errors")
        driver.expect_text("Misclassified articles")
        driver.open_tab("Not sure")
        driver.page.get_by_role("slider").press("Home")
        driver.wait_for_idle()
        driver.press_button("Use this threshold")
        driver.expect_text("marks answers under")

        driver.open_page("Predict")
        driver.fill_field("A text to classify", text := "The surgeon said the <mask> patient would recover.")
        driver.press_button("Classify")
        answer = driver.page.locator(".st-key-answer h3").inner_text()
        driver.open_tab("Classify a file")
        driver.upload_file(tiny_models.TEST)
        driver.press_button("Classify 56 rows")
        answers = pd.read_csv(driver.download_file("Download the answers", tmp_path / "answers.csv"))
        driver.open_tab("Download")
        classifier = Classifier.load(driver.download_file("Download the classifier", tmp_path / "classifier.zip"))

        driver.open_page("Label words")
        driver.fill_field("More words", "tram")
        driver.press_button("Add")
        driver.open_page("Results")
        driver.expect_text("This run is stale: the words have changed")
        driver.open_tab("Not sure")
        expect(driver.page.get_by_role("slider")).to_have_attribute("aria-valuetext", "50")
    assert answer.strip() == f"Health ({classifier.predict_proba([text]).max():.0%})"
    texts = tiny_models.read_texts()
    assert classifier.predict(texts) == answers["predicted"].tolist()
    assert classifier.predict_proba(texts).max(1) == pytest.approx(answers["confidence"], abs=1e-3)
    assert answers["not_sure"].tolist() == (answers["confidence"] < classifier.manifest.threshold).tolist()
    urls = requested_urls + driver.requested_urls
    assert [requested for requested in urls if not requested.startswith((url, "blob:", "data:"))] == []
