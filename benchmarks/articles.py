"""The Articles page: its response times in a large project, and the time to import many Word files."""

import io
import shutil
import statistics
import time
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.protocol import Dataset
from benchmarks.registry import register_part
from benchmarks.result_store import ResultStore
from verbalize.data.columns import Columns, choose_columns
from verbalize.data.tables import Table, open_table, read_table
from verbalize.services.live_model import encode_into_cache, list_training_articles
from verbalize.training.config import ClassifierConfig
from verbalize.workspace.article_files import add_file, convert_table
from verbalize.workspace.project import Project
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.records import Role

ARTICLE_COUNT = 100_000
WORD_FILE_COUNT = 1000
_LABEL_COUNT = 64
_PARAGRAPH_COUNT = 20
_REPEAT_COUNT = 5


@register_part("articles", ("sib200_fr",))
def measure_articles(dataset: Dataset, store: ResultStore) -> None:
    corpus = dataset.sample_corpus(_LABEL_COUNT, 0, use_unlabelled=True)
    config, texts = dataset.build_config(corpus), [article["text"] for article in corpus.unlabelled]
    labels = {
        article["text"]: config.names[label]
        for article, label in zip(corpus.labelled.articles, corpus.labelled.class_indices, strict=True)
    }
    case = {"data": dataset.name, "articles": ARTICLE_COUNT}
    store.measure_case("articles-page", case, lambda: measure_page(config, labels, texts))
    case = {"data": dataset.name, "files": WORD_FILE_COUNT}
    store.measure_case("articles-word-import", case, lambda: measure_word_import(config, texts))


def measure_page(config: ClassifierConfig, labels: dict[str, str], texts: Sequence[str]) -> dict[str, float]:
    """Time whole reruns of the table, with the live model, on articles that are random pairs of `texts`.

    The first run encodes the 2,000 articles of the training sample, which is not timed.
    """
    from streamlit.testing.v1 import AppTest

    generator = np.random.default_rng(0)
    pairs = generator.integers(len(texts), size=(ARTICLE_COUNT, 2)).tolist()
    frame = pd.DataFrame(
        {
            "text": [f"{texts[first]} {texts[second]}" for first, second in pairs],
            "source": [f"Source {number}" for number in generator.integers(20, size=ARTICLE_COUNT)],
        }
    )
    with _create_project(config) as project:
        labelled = open_table(pd.DataFrame(labels.items(), columns=["text", "label"]))
        _add_table(project, labelled, Columns(("text",), "label"), "labelled")
        metrics = _time_calls(
            "import", [lambda: _add_table(project, open_table(frame), Columns(("text",)), "unlabelled")]
        )
        state = ProjectState.load(project)
        encode_into_cache(state.config, list_training_articles(state.config, state.corpus))
        app = AppTest.from_function(_render_table, default_timeout=600)
        app.query_params["project"] = project.id

        def rerun_with(key: str | None = None, value: object = None) -> None:
            if key:
                app.session_state[key] = value
            app.run()
            if errors := [*app.exception, *app.error]:
                raise RuntimeError(errors[0].value)

        def time_values(name: str, key: str, values: Sequence[object], default: object) -> dict[str, float]:
            timings = _time_calls(name, [partial(rerun_with, key, value) for value in values])
            rerun_with(key, default)
            return timings

        metrics |= _time_calls("first_load", [rerun_with])
        page_key = next(key for key in app.session_state if key.startswith("page-"))
        metrics |= time_values("page", page_key, range(2, 2 + _REPEAT_COUNT), 1)
        metrics |= time_values("label_filter", "filter-0-Label", [[name] for name in config.names[:_REPEAT_COUNT]], [])
        metrics |= time_values("column_choice", "filter-0-columns", [["source"]], ["source"])
        sources = [[f"Source {number}"] for number in range(_REPEAT_COUNT)]
        metrics |= time_values("column_filter", "filter-0-column-category-source", sources, [])
        # The most frequent words match the most articles, and so are the slowest.
        words = pd.Series(" ".join(texts).lower().split()).value_counts().index[:_REPEAT_COUNT]
        return metrics | time_values("word_search", "filter-0-text", list(words), "")


def measure_word_import(config: ClassifierConfig, texts: Sequence[str]) -> dict[str, float]:
    """Time a zip of Word files from its bytes to the stored corpus."""
    import docx

    generator, document = np.random.default_rng(0), docx.Document()
    paragraphs = [document.add_paragraph() for _ in range(_PARAGRAPH_COUNT)]
    with zipfile.ZipFile(output := io.BytesIO(), "w") as archive:
        for number in range(WORD_FILE_COUNT):
            for paragraph in paragraphs:
                paragraph.text = texts[int(generator.integers(len(texts)))]
            document.save(data := io.BytesIO())
            archive.writestr(f"{number}.docx", data.getvalue())
    with _create_project(config) as project:

        def import_zip() -> None:
            table = read_table(output.getvalue(), "articles.zip")
            _add_table(project, table, choose_columns(table), "unlabelled")

        metrics = _time_calls("import", [import_zip])
        return metrics | {"article_count": len(ProjectState.load(project).corpus.unlabelled)}


def _render_table() -> None:
    from verbalize.ui import session
    from verbalize.ui.article_browser import render_browser

    session.load_project_state()
    render_browser(session.get_project_state())


@contextmanager
def _create_project(config: ClassifierConfig) -> Iterator[Project]:
    project = Project.create("Benchmark", config)
    try:
        yield project
    finally:
        shutil.rmtree(project.directory)


def _add_table(project: Project, table: Table, columns: Columns, role: Role) -> None:
    state = ProjectState.load(project)
    add_file(state, convert_table(state.config, table, columns, role))


def _time_calls(name: str, actions: Sequence[Callable[[], object]]) -> dict[str, float]:
    """Return the median elapsed and CPU seconds of `actions`."""
    elapsed, cpu = [], []
    for action in actions:
        start, cpu_start = time.perf_counter(), time.process_time()
        action()
        elapsed.append(time.perf_counter() - start)
        cpu.append(time.process_time() - cpu_start)
    return {f"{name}_seconds": statistics.median(elapsed), f"{name}_cpu_seconds": statistics.median(cpu)}
