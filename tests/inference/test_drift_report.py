"""The drift report of classify_file, with a compact classifier whose profile is built from generated texts."""

import random
import subprocess
import sys
import zipfile

import pandas as pd
import pytest

from tests.inference.test_batch import STUDENT
from verbalize import VerbalizeError
from verbalize.common.progress import ignore_progress
from verbalize.data.corpus import Corpus
from verbalize.inference.batch import classify_file
from verbalize.inference.drift_report import ArticleSampler
from verbalize.inference.storage import load_predictor, save_directory, save_predictor
from verbalize.training.profiling import build_profile

TRANSPORT = "bus tram railway ticket driver station timetable bridge ferry cyclist motorway parking commuter taxi"
HEALTH = "nurse surgeon clinic vaccine patient ward pharmacy dentist ambulance therapy virus midwife diabetes doctor"
MUSIC = "choir violin concert orchestra soprano piano guitar melody drummer opera album chorus trumpet conductor"


def generate_texts(vocabulary, count, seed):
    generator = random.Random(seed)
    return [" ".join(generator.sample(vocabulary.split(), 5)) for _ in range(count)]


KNOWN_TEXTS = generate_texts(TRANSPORT, 40, 2) + generate_texts(HEALTH, 40, 3)
DRIFTED_TEXTS = KNOWN_TEXTS + generate_texts(MUSIC, 20, 4)


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    predictor, texts = load_predictor(STUDENT), generate_texts(TRANSPORT, 200, 0) + generate_texts(HEALTH, 200, 1)
    corpus = Corpus(unlabelled=[{"text": text} for text in texts])
    predictor.profile = build_profile(predictor, corpus, None, ignore_progress)
    save_predictor(predictor, path := tmp_path_factory.mktemp("profiled") / "news.zip")
    return path


@pytest.fixture
def check_texts(tmp_path):
    def classify_texts(classifier, texts):
        pd.DataFrame({"text": texts}).to_csv(tmp_path / "in.csv", index=False)
        return classify_file(classifier, tmp_path / "in.csv", tmp_path / "out.csv").drift

    return classify_texts


def test_unfamiliar_rows_are_clustered_with_their_terms(classifier, check_texts):
    report = check_texts(classifier, DRIFTED_TEXTS)
    assert report.has_drifted
    # Row 1 is the header.
    assert {number for cluster in report.clusters for number in cluster.row_numbers} == set(range(82, 102))
    assert all(cluster.terms and set(cluster.terms) <= set(MUSIC.split()) for cluster in report.clusters)


def test_known_topics_and_a_reprinted_story_are_not_drift(classifier, check_texts):
    reprints = [f"A choir sang at the opera {number}" for number in range(40)]
    report = check_texts(classifier, KNOWN_TEXTS + reprints)
    assert (report.has_drifted, report.clusters) == (False, ())
    assert "compares only their words" in report.message


def test_a_file_that_cannot_be_checked_says_why(classifier, check_texts):
    for report, reason in (
        (check_texts(STUDENT, DRIFTED_TEXTS), "has no profile"),
        (check_texts(classifier, KNOWN_TEXTS[:5] * 20), "fewer than 30 different articles"),
        (check_texts(classifier, [f"{number} + {number}" for number in range(50)]), "fewer than 30 different articles"),
    ):
        assert report.has_drifted is None
        assert reason in report.message


def test_the_sample_is_bounded_and_ignores_order_and_chunking():
    articles, whole, chunked = (
        [{"text": f"Article {number}"} for number in range(1000)],
        ArticleSampler(),
        ArticleSampler(),
    )
    whole.add_rows(range(1000), articles)
    for start in range(900, -1, -100):
        chunked.add_rows(range(start, start + 100), articles[start : start + 100])
    assert len(whole.get_articles()) == 300
    assert list(whole.get_articles().items()) == list(chunked.get_articles().items())


def test_the_command_prints_the_same_report_without_importing_torch(classifier, check_texts, tmp_path):
    report = check_texts(classifier, DRIFTED_TEXTS)
    script = "import sys; from verbalize.cli.main import main; main(sys.argv[1:]); assert 'torch' not in sys.modules"
    arguments = ["predict", classifier, tmp_path / "in.csv", "--out", tmp_path / "again.csv"]
    output = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True)
    assert str(report) in output.stdout


def test_the_profile_holds_no_text_and_a_damaged_one_is_refused(classifier, tmp_path):
    with zipfile.ZipFile(classifier) as archive:
        assert b"railway" not in archive.read("profile.safetensors")
    save_directory(load_predictor(classifier), tmp_path)
    (tmp_path / "profile.safetensors").write_bytes(b"damaged")
    with pytest.raises(VerbalizeError, match="is damaged"):
        load_predictor(tmp_path)
