"""Latency in Python, on the command line and in the browser. Run this part on an idle machine."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pandas as pd
from torch import Tensor

from benchmarks.protocol import Dataset
from benchmarks.registry import register_part
from benchmarks.result_store import Metrics, ResultStore
from benchmarks.timing import measure_seconds
from verbalize.common.paths import get_home_directory
from verbalize.data.columns import Columns
from verbalize.data.corpus import MAX_SAMPLE_ROWS, Corpus
from verbalize.data.labels import format_label
from verbalize.data.tables import open_table
from verbalize.encoding.encoders import Encoder
from verbalize.encoding.templates import Article
from verbalize.services import experiments, prediction
from verbalize.services.live_model import LiveModel, encode_into_cache, list_training_articles
from verbalize.training.config import ClassifierConfig
from verbalize.training.model_context import ModelContext
from verbalize.workspace.article_files import add_file, convert_table
from verbalize.workspace.project import Project
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.runs import Run

ROW_COUNTS = (1000, 10_000)
_JOB_LABEL_COUNT = 200
_MAX_ORIGINAL_COUNT = 500
_PAGE_TITLES = ("Articles", "Label words", "Review", "Train", "Results", "Predict", "Prevalence", "Studies")
_ADDED_WORDS = ("harbour", "violin", "glacier", "lantern", "meadow")
# Timing inside the page, from the input event to the end of the rerun, excludes the driver's delays.
_RERUN_TIMER_SCRIPT = """() => {
    const app = document.querySelector('[data-testid=stApp]');
    window.rerunSeconds = new Promise((resolve, reject) => {
        setTimeout(() => reject('The page did not finish a rerun within 120 s.'), 120000);
        let start = null;
        for (const type of ['mouseup', 'keydown']) addEventListener(type, () => start = performance.now(), true);
        new MutationObserver((_, observer) => {
            if (start === null || app.dataset.testScriptState !== 'notRunning') return;
            observer.disconnect();
            resolve((performance.now() - start) / 1000);
        }).observe(app, {attributeFilter: ['data-test-script-state']});
    });
}"""


@register_part("interfaces", ("ag_news", "banking77"))
def measure_interfaces(dataset: Dataset, store: ResultStore) -> None:
    for row_count in ROW_COUNTS:
        case = {"data": dataset.name, "rows": row_count}
        store.measure_case("interfaces", case, partial(_measure_project, dataset, row_count))


def _measure_project(dataset: Dataset, row_count: int) -> Metrics:
    """Measure a project of numbered copies of pool rows, which reuse the originals' vectors so that none is encoded."""
    config, pool = dataset.build_config(Corpus()), dataset.pool_sample[:_MAX_ORIGINAL_COUNT]
    context = ModelContext(config)
    encoders = [encoder for scorer in context.training_encoder.scorers for encoder in scorer.encoders]
    encoders.append(context.small_sentence_encoder.for_training())
    pool_vectors = [encoder.encode_articles([row.article for row in pool]) for encoder in encoders]
    label_count = row_count - min(row_count // 2, MAX_SAMPLE_ROWS)
    rows = list(islice(cycle(pool), row_count))
    articles = [{"text": f"{row.article['text']} {index}"} for index, row in enumerate(rows)]
    labels = pd.Series([format_label(row.label or 0, dataset.class_names) for row in rows[:label_count]])
    with TemporaryDirectory() as directory, patch.dict(os.environ, VERBALIZE_HOME=directory):
        for encoder, vectors in zip(encoders, pool_vectors, strict=True):
            _seed_cache(encoder, articles, vectors)
        pd.DataFrame(articles).assign(label=labels).to_csv(path := Path(directory, "articles.csv"), index=False)
        project = Project.create(dataset.name, dataset.build_config(Corpus()))
        metrics = {"python_upload": measure_seconds(partial(_upload_file, project, path))}
        return metrics | _measure_python(project) | _measure_commands(config) | _measure_browser(project)


def _seed_cache(encoder: Encoder, articles: Sequence[Article], vectors: Tensor) -> None:
    """Store the rows of `vectors`, repeated in order, as the vectors of `articles`."""
    assert encoder.cache is not None
    encoder.cache.put_vectors(dict(zip(encoder._compute_keys(articles), cycle(vectors.flatten(1).numpy()))))


def _upload_file(project: Project, path: Path) -> None:
    state = ProjectState.load(project)
    add_file(state, convert_table(state.config, open_table(path), Columns(("text",), "label"), "labelled"))


def _measure_python(project: Project) -> dict[str, float]:
    state = ProjectState.load(project)
    config, corpus, weights = state.config, state.corpus, count(2)
    encode_into_cache(config, list_training_articles(config, corpus))

    def refit_edited_words() -> None:
        definition = config.classes[0]
        edited = definition.with_edit(next(iter(definition.core)), weight=next(weights))
        LiveModel(config.with_class(0, edited), corpus).predict_rows()

    refit_edited_words()  # The first fit loads the features and inverts the matrix.
    refit_seconds = measure_seconds(refit_edited_words, 5)
    job_corpus = replace(corpus, labelled=corpus.labelled.select_rows(range(len(corpus.labelled))[:_JOB_LABEL_COUNT]))
    with patch.dict(vars(state), corpus=job_corpus):
        run = Run.start(state, "quick")
    while (status := run.job.get_status()).is_active:
        time.sleep(0.1)
    if not run.job.is_done():
        raise RuntimeError(f"The training job did not finish: {status}.")
    classifier, zip_path = prediction.load_predictor(run.classifier_directory), get_home_directory() / "classifier.zip"
    study = experiments.StudyConfig(kind="neighbours", test_rows=100)
    return {
        "python_refit": refit_seconds,
        "job_quick_from_cache": status.seconds,
        "python_save": measure_seconds(lambda: prediction.save_predictor(classifier, zip_path)),
        "python_study": measure_seconds(lambda: experiments.run_study(study, config, corpus)),
    }


def _measure_commands(config: ClassifierConfig) -> dict[str, float]:
    def measure_command(*arguments: str) -> float:
        command = [sys.executable, "-m", "verbalize", *arguments]
        return measure_seconds(lambda: subprocess.run(command, check=True, capture_output=True), 3)

    return {
        "command_help": measure_command("--help"),
        "command_neighbours": measure_command("neighbours", "science", "--model", config.model),
    }


def _measure_browser(project: Project) -> dict[str, float]:
    from playwright.sync_api import sync_playwright

    from tests.browser import AppDriver, launch_chromium, run_server, wait_until

    def measure_rerun(action: Callable[[], object]) -> float:
        driver.page.evaluate(_RERUN_TIMER_SCRIPT)
        action()
        seconds = driver.page.evaluate("window.rerunSeconds")
        driver.wait_for_idle()
        return seconds

    def measure_word_edit(word: str) -> float:
        driver.fill_field("More words", word)
        return measure_rerun(driver.page.get_by_role("button", name="Add", exact=True).first.click)

    with sync_playwright() as playwright, launch_chromium(playwright) as browser:
        start = time.perf_counter()
        with run_server(get_home_directory()) as url:
            metrics = {"server_start": time.perf_counter() - start}
            with browser.new_page() as page:
                metrics["first_page"] = measure_seconds(
                    lambda: (page.goto(url), page.get_by_text("New project").wait_for())
                )
            driver = AppDriver(browser, f"{url}/?project={project.id}")
            wait_until(lambda: not any(job.get_status().is_active for job in project.list_jobs()))
            for visit in ("first_visit", "second_visit"):
                for title in _PAGE_TITLES:
                    metrics[f"{visit}, {title}"] = measure_rerun(partial(driver.open_page, title))
            driver.open_page("Label words")
            metrics["word_edit"] = median(map(measure_word_edit, _ADDED_WORDS))
            metrics["undo"] = median(measure_rerun(partial(driver.press_button, "Undo")) for _ in range(3))
            driver.open_page("Review")
            # N is the only label with a shortcut at every class count.
            metrics["label_query"] = median(measure_rerun(partial(driver.page.keyboard.press, "n")) for _ in range(5))
            metrics["label_issues"] = measure_rerun(partial(driver.open_tab, "Doubtful labels"))
    return metrics
