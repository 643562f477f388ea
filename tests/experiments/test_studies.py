import os
import shutil
from dataclasses import replace

import pandas as pd
import pytest

import verbalize
from tests import tiny_models
from verbalize import VerbalizeError
from verbalize.common.progress import ignore_progress
from verbalize.data.corpus import Corpus, Examples
from verbalize.evaluation.report import ZERO_SHOT
from verbalize.experiments import runner
from verbalize.experiments.config import StudyConfig
from verbalize.experiments.trial_grids import build_points
from verbalize.experiments.trials import Trial
from verbalize.services.inputs import load_training_inputs
from verbalize.services.options import InputOptions
from verbalize.services.training import train
from verbalize.training.model_context import ModelContext


def compute_accuracies(kind, **options):
    table = verbalize.study(kind, tiny_models.LABELLED, test=tiny_models.TEST, **{"samplings": 2} | options)
    return table.query("scorer == 'Ensemble' and measure == 'Accuracy'").set_index(["series", "x"])


def make_test_corpus(labels):
    return Corpus(test=Examples([{"text": f"Article {index}"} for index in range(len(labels))], labels))


def test_neighbours_study_matches_the_zero_shot_baseline_of_training(models):
    table = compute_accuracies("neighbours", **models)
    for k in (0, 5):
        options = InputOptions(labelled=tiny_models.LABELLED, test=tiny_models.TEST, k=k, **models)
        inputs = load_training_inputs(options, ignore_progress)
        report = train(inputs.config, inputs.corpus, recipe="quick").report
        assert table.loc[("MaVEN", str(k)), "mean"] == pytest.approx(report.get_accuracy(ZERO_SHOT).value)


def test_neighbours_study_overrides_per_class_neighbour_counts(config):
    points = build_points(StudyConfig(kind="neighbours"), config.with_neighbour_count(0, 7))
    assert all(point.trial.config.get_neighbour_count(0) == int(point.x) for point in points)


def test_verbalizers_study_has_every_method(models):
    table = compute_accuracies("verbalizers", labels=[0, 8], recipe="finetune", **models)
    assert table.loc[("Majority class", "0"), "mean"] == 0.25
    expected_series = ["MaVEN", "Manual", "Soft (WARP)", "Auto (PETAL)", "Auto + MaVEN", "Quick recipe"]
    assert table.xs("8", level="x").query("samplings == 2").index.tolist() == expected_series


def test_method_that_uses_no_labels_has_one_point(config):
    points = build_points(StudyConfig(kind="verbalizers", labels=(8, 16), samplings=1), config)
    x_by_series = pd.DataFrame([(point.series, point.x) for point in points]).groupby(0)[1].agg(list).to_dict()
    assert x_by_series == {
        **dict.fromkeys(["MaVEN", "Manual", "NPPrompt", "Majority class"], ["0"]),  # noqa: RUF024
        **dict.fromkeys(["Auto (PETAL)", "Auto + MaVEN", "Quick recipe"], ["8", "16"]),  # noqa: RUF024
    }


@pytest.mark.parametrize("kind", ["verbalizers", "neighbours", "automatic", "lists", "models", "removal"])
@pytest.mark.parametrize("recipe", ["none", "finetune"])
@pytest.mark.parametrize("verbalizer", ["maven", "auto", "npprompt"])
def test_labels_are_used_or_refused(config, kind, recipe, verbalizer):
    study = StudyConfig(kind=kind, labels=(8,), recipe=recipe, models=("other",))
    config = replace(config, verbalizer=verbalizer)
    if study.uses_labels(config):
        assert any(point.trial.label_count == 8 for point in build_points(study, config))
    else:
        with pytest.raises(VerbalizeError, match="nothing in this study learns from labels"):
            build_points(study, config)


def test_second_label_count_is_refused_where_it_would_be_ignored(config):
    with pytest.raises(VerbalizeError, match="takes one number"):
        build_points(StudyConfig(kind="neighbours", labels=(8, 16), recipe="finetune"), config)


def test_other_studies_vary_their_parameter(models, tiny_model, tmp_path):
    (vectors_path := tmp_path / "glove.txt").write_text("health 1 0\nnurse 0.9 0.1\ntransport 0 1\nbus 0.1 0.9\n")
    words = {name: [name.lower(), "council", "town"] for name in tiny_models.CLASSES}

    def get_level_values(kind, level, **options):
        return compute_accuracies(kind, **options, **models).index.unique(level).tolist()

    assert get_level_values("spaces", "series", spaces=[vectors_path]) == ["The model's own", "glove.txt"]
    assert get_level_values("models", "series", models=[tiny_model("bert")]) == [tiny_model(), tiny_model("bert")]
    assert get_level_values("lists", "x", words=words) == ["Class names", "First 1", "First 2", "First 3"]
    expected_x = ["All words", *(f"{name} by name only" for name in tiny_models.CLASSES)]
    assert get_level_values("removal", "x", words=words) == expected_x
    assert len(get_level_values("automatic", "series", labels=[8])) == 4


@pytest.mark.parametrize("verbalizer", ["maven", "npprompt"])
def test_removal_study_leaves_a_class_only_its_name(config, verbalizer):
    config = replace(config, verbalizer=verbalizer).with_class(0, config.classes[0].with_added(["bus"]))
    word_lists = ModelContext(build_points(StudyConfig(kind="removal"), config)[1].trial.config).word_lists
    assert [word.word.lower() for word in word_lists[0] if word.on] == ["transport"]
    assert len(word_lists[1]) > 1


def test_finished_trials_are_reused_until_the_package_changes(models, monkeypatch):
    expected = compute_accuracies("lists", **models)
    monkeypatch.delattr(Trial, "compute_metrics")
    pd.testing.assert_frame_equal(compute_accuracies("lists", **models), expected)
    monkeypatch.setattr(runner, "compute_package_digest", lambda: "upgraded")
    with pytest.raises(AttributeError, match="compute_metrics"):
        compute_accuracies("lists", **models)


def test_cache_key_changes_with_the_sentence_model_revision(config, tmp_path):
    directory = shutil.copytree(config.sentence_model, tmp_path / "sentence")
    trial = Trial(replace(config, sentence_model=str(directory)), "quick")
    key = trial.compute_cache_key()
    os.utime(directory / "model.safetensors", (0, 0))
    assert trial.compute_cache_key() != key


def test_test_rows_are_sampled_across_a_sorted_file():
    corpus = make_test_corpus([index // 100 for index in range(400)])
    assert set(runner.split_study_corpus(StudyConfig(kind="lists", test_rows=50), corpus).test.labels) == {0, 1, 2, 3}


def test_study_on_one_class_is_refused(config):
    with pytest.raises(VerbalizeError, match=r"too few classes.*“Health”"):
        runner.run_study(StudyConfig(kind="lists"), config, make_test_corpus([0] * 40))


def test_study_estimate_grows_with_the_samplings(config):
    corpus = Corpus(labelled=make_test_corpus([0, 1, 2, 3] * 12).test)
    study = StudyConfig(kind="verbalizers", labels=(8,), recipe="finetune", samplings=1)
    seconds = runner.estimate_study_seconds(study, config, corpus)
    assert runner.estimate_study_seconds(replace(study, samplings=3), config, corpus) > 2 * seconds


def test_study_command_writes_its_table(run_command, models, tmp_path):
    path = tmp_path / "neighbours.csv"
    assert "MaVEN" in run_command("study", "neighbours", labelled=tiny_models.LABELLED, out=path, **models)
    assert {"Template 1", "Vote", "Mean logit"} <= set(pd.read_csv(path)["scorer"])
