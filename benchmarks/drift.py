"""How often drift is reported for files with unseen topics, and for files without."""

from functools import cache, partial

import numpy as np

from benchmarks.protocol import PAPER_DATASETS, Dataset
from benchmarks.registry import register_part
from benchmarks.result_store import Metrics, ResultStore
from verbalize.data.corpus import Corpus
from verbalize.evaluation import drift
from verbalize.inference.reference_profile import quantize_embeddings
from verbalize.inference.word_hashing import embed_words
from verbalize.training.model_context import ModelContext

_POOL_ROW_COUNT, _FILE_ROW_COUNT, _CHANGED_ROW_COUNT = 2000, 200, 40
_MAX_REFERENCE_SHARE = 0.55
_SPLIT_COUNT, _FILES_PER_SPLIT = 20, 5


@register_part("drift", (*PAPER_DATASETS, "sib200_fr"))
def measure_drift(dataset: Dataset, store: ResultStore) -> None:
    """The test reads only embeddings, so no classifier is trained. `hashed words` are a compact classifier's."""
    rows = [dataset.pool[index] for index in np.random.default_rng(0).permutation(len(dataset.pool))[:_POOL_ROW_COUNT]]
    articles, labels = [row.article for row in rows], np.array([row.label for row in rows])
    config = dataset.build_config(Corpus(), neighbour_source="tokens")
    topics = np.array([topic for topic in np.unique(labels) if topic != config.fallback_index])

    @cache
    def embed_articles(kind: str) -> np.ndarray:
        if kind == "hashed words":
            return embed_words([article["text"] for article in articles], config.language)
        return drift.normalize_embeddings(ModelContext(config).small_sentence_encoder.encode_articles(articles).numpy())

    def measure_split(kind: str, seed: int) -> Metrics:
        return simulate_files(embed_articles(kind), labels, topics, seed)

    for kind in ("sentence model", "hashed words"):
        for seed in range(_SPLIT_COUNT):
            case = {"data": dataset.name, "embeddings": kind, "seed": seed}
            store.measure_case("drift", case, partial(measure_split, kind, seed))


def simulate_files(embeddings: np.ndarray, labels: np.ndarray, topics: np.ndarray, seed: int) -> Metrics:
    """Hold the `seed`th of `topics` out of the reference, and return the share of each kind of file that is reported.

    In `unseen`, 20% of the rows are of that topic. In `grown`, 20% are extra rows of a known topic. Where one topic
    has too few rows for that, several are joined.
    """
    generator = np.random.default_rng(seed)

    def select_topic_rows(ordered_topics: np.ndarray, rows: np.ndarray) -> np.ndarray:
        counts = np.cumsum([np.count_nonzero(labels[rows] == topic) for topic in ordered_topics])
        return rows[np.isin(labels[rows], ordered_topics[: 1 + np.searchsorted(counts, _CHANGED_ROW_COUNT)])]

    def draw_rows(rows: np.ndarray, count: int) -> np.ndarray:
        return generator.choice(rows, count, replace=False)

    unseen_rows = select_topic_rows(np.roll(topics, -seed), np.arange(len(labels)))
    known_rows = generator.permutation(np.setdiff1d(np.arange(len(labels)), unseen_rows))
    reference_count = min(drift.MAX_REFERENCE_ROWS, int(_MAX_REFERENCE_SHARE * len(known_rows)))
    reference, known_rows = embeddings[known_rows[:reference_count]], known_rows[reference_count:]
    reference = drift.normalize_embeddings(quantize_embeddings(reference[drift.select_distinct_rows(reference)]))
    alarms: dict[str, list[bool]] = {"unseen": [], "unchanged": [], "grown": []}
    for _ in range(_FILES_PER_SPLIT):
        grown_rows = select_topic_rows(generator.permutation(topics), known_rows)
        for kind, source_rows in {"unseen": unseen_rows, "unchanged": known_rows, "grown": grown_rows}.items():
            changed_rows = draw_rows(source_rows, _CHANGED_ROW_COUNT)
            other_rows = draw_rows(np.setdiff1d(known_rows, changed_rows), _FILE_ROW_COUNT - _CHANGED_ROW_COUNT)
            file = embeddings[np.concatenate([changed_rows, other_rows])]
            alarms[kind].append(drift.detect_drift(reference, file[drift.select_distinct_rows(file)]).has_drifted)
    return {kind: float(np.mean(values)) for kind, values in alarms.items()}
