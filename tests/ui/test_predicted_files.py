"""A predicted file on Predict, Review and Articles."""

import pandas as pd
import pytest

from tests import tiny_models
from tests.projects import load_state


@pytest.mark.slow
def test_a_file_is_audited_corrected_and_downloaded(trained_project, open_app, tmp_path):
    texts = [f"{text} Month {index}." for index, text in enumerate(tiny_models.read_texts()[:40])]
    pd.DataFrame({"text": texts, "outlet": "Gazette"}).to_csv(tmp_path / "may.csv", index=False)
    corpus, driver = load_state(trained_project).corpus, open_app(trained_project, "predict")
    driver.open_tab("Classify a file")
    driver.upload_file(tmp_path / "may.csv")
    driver.press_button("Classify 40 rows")
    driver.expect_text("on the training articles")

    driver.press_button("Review 4 uncertain rows")
    driver.expect_text("least confident first: 4 left")

    driver.open_page("Predict")
    driver.open_tab("Classify a file")
    driver.press_button("Check a random sample")
    for count in range(20):
        driver.expect_text(f"You have checked {count}.")
        driver.press_button("Health")
    driver.expect_text("Accuracy on this file")

    driver.open_page("Predict")
    driver.open_tab("Classify a file")
    driver.press_button("Show its rows")
    driver.expect_text("40 articles")
    driver.select_option("Class to give", "Transport")
    driver.press_button("Label all 40")  # The audit sample keeps its labels.

    driver.open_page("Predict")
    driver.open_tab("Classify a file")
    answers = pd.read_csv(driver.download_file("Download the answers", tmp_path / "answers.csv"))
    assert answers["audit_label"].dropna().tolist() == ["Health"] * 20
    assert answers["final_class"].tolist() == answers["audit_label"].fillna("Transport").tolist()
    assert (answers["review"] == "corrected").tolist() == (answers["final_class"] != answers["predicted"]).tolist()
    assert load_state(trained_project).corpus == corpus
