"""The time from an upload to the first live feedback and to a trained classifier, with a cold cache."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import psutil

from benchmarks.protocol import Dataset
from benchmarks.registry import register_part
from benchmarks.result_store import Metrics, ResultStore
from benchmarks.timing import run_in_new_process
from verbalize.data.columns import Columns
from verbalize.data.corpus import Corpus
from verbalize.data.tables import open_table
from verbalize.services import codebook, training
from verbalize.services.live_model import LiveModel
from verbalize.workspace.article_files import add_file, convert_table
from verbalize.workspace.project import Project
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.runs import Run
from verbalize.workspace.scheduling import cancel_encoding, schedule_encoding

_LABEL_COUNT = 32
_POLL_SECONDS = 0.5


@register_part("first-feedback", ("ag_news", "sib200_fr"))
def measure_first_feedback(dataset: Dataset, store: ResultStore) -> None:
    """Make the calls of the app's pages, without a browser. Run it on an idle machine."""
    measure = partial(run_in_new_process, partial(_time_first_feedback, dataset))
    store.measure_case("first-feedback", {"data": dataset.name}, measure)


@register_part("first-classifier", ("ag_news", "medical_abstracts"))
def measure_first_classifier(dataset: Dataset, store: ResultStore) -> None:
    """Memory is that of the training job and of a process that has the pages' models. Run it on an idle machine."""
    measure = partial(run_in_new_process, partial(_time_first_classifier, dataset))
    store.measure_case("first-classifier", {"data": dataset.name}, measure)


@contextmanager
def _upload_articles(dataset: Dataset) -> Iterator[tuple[ProjectState, float, float]]:
    """Yield a new project after its upload, the seconds that creating it took, and the time of the upload's start."""
    corpus, start = dataset.sample_corpus(_LABEL_COUNT, 0), time.perf_counter()
    codebook.get_word_lists(config := dataset.build_config(Corpus()))
    project, creation_seconds = Project.create(dataset.name, config), time.perf_counter() - start
    labels = pd.Series([dataset.class_names[label] for label in corpus.labelled.class_indices])
    with TemporaryDirectory() as directory:
        frame = pd.DataFrame([*corpus.labelled.articles, *corpus.unlabelled_sample]).assign(label=labels)
        frame.to_csv(path := Path(directory, "articles.csv"), index=False)
        start = time.perf_counter()
        columns = Columns(("text",), "label")
        add_file(ProjectState.load(project), convert_table(config, open_table(path), columns, "labelled"))
    try:
        yield ProjectState.load(project), creation_seconds, start
    finally:
        cancel_encoding(project)


def _time_first_feedback(dataset: Dataset) -> Metrics:
    with _upload_articles(dataset) as (state, creation_seconds, start):
        schedule_encoding(state)
        codebook.get_word_lists(state.config)
        word_seconds = time.perf_counter() - start
        while not (live_model := LiveModel(state.config, state.corpus)).is_usable:
            if not any(job.get_status().is_active for job in state.project.list_jobs()):
                raise RuntimeError("The encoding job ended before it had encoded two articles.")
            time.sleep(_POLL_SECONDS)
        live_model.predict_rows()
        return {
            "create_project": creation_seconds,
            "label_words": word_seconds,
            "first_feedback": time.perf_counter() - start,
            "encoded_rows": live_model.encoded_count,
        }


def _time_first_classifier(dataset: Dataset) -> Metrics:
    with _upload_articles(dataset) as (state, _, start):
        corpus, peak_bytes = state.corpus, 0
        LiveModel(state.config, corpus)
        run = Run.start(state, training.get_default_recipe(state.config, corpus))
        while (status := run.job.get_status()).is_active:
            with suppress(psutil.Error):  # The job may end meanwhile.
                processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(map(_get_proportional_bytes, processes)))
            time.sleep(2 * _POLL_SECONDS)
        if not run.job.is_done():
            raise RuntimeError(f"The training job did not finish: {status}.")
        row_count = len(corpus.labelled) + len(corpus.unlabelled_sample)
        return {"rows": row_count, "seconds": time.perf_counter() - start, "peak_gb": peak_bytes / 1e9}


def _get_proportional_bytes(process: psutil.Process) -> int:
    """Return the memory in which a shared page counts once across processes, on Linux. Elsewhere it counts in each."""
    memory = process.memory_full_info()
    return getattr(memory, "pss", memory.rss)
