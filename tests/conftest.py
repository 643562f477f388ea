from functools import cache

import pytest
from hypothesis import settings

import verbalize
from tests import tiny_models
from verbalize.cli.main import main
from verbalize.data.codebook import ClassDefinition
from verbalize.services.codebook import add_classes
from verbalize.training.config import ClassifierConfig

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _isolate_home_directory(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VERBALIZE_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("PYTHONPATH", str(tiny_models.EXAMPLES.parents[1]))
        yield


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty VERBALIZE_HOME."""
    monkeypatch.setenv("VERBALIZE_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """A function from an architecture's name to the directory of a model with random weights."""
    return cache(
        lambda architecture="roberta": tiny_models.build_model(tmp_path_factory.mktemp(architecture), architecture)
    )


@pytest.fixture(scope="session")
def models(tiny_model):
    return {"model": tiny_model(), "sentence_model": tiny_model("bert")}


@pytest.fixture(scope="session")
def real_models():
    return {"model": "distilbert/distilroberta-base", "sentence_model": "sentence-transformers/all-MiniLM-L6-v2"}


@pytest.fixture(scope="session")
def config(models):
    return add_classes(ClassifierConfig.from_defaults(map(ClassDefinition, tiny_models.CLASSES), **models))


@pytest.fixture(scope="session")
def classifier_path(models, tmp_path_factory):
    """The zip file of a tiny fine-tuned classifier."""
    path = tmp_path_factory.mktemp("classifier") / "news.zip"
    verbalize.train(tiny_models.LABELLED, unlabelled=tiny_models.UNLABELLED, out=path, **models)
    return path


@pytest.fixture
def capture_command(capsys):
    """Run `verbalize` in this process, with keywords as options. Assert its exit status; return `.out` and `.err`."""

    def capture_output(*arguments, exit_status=0, **options):
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        capsys.readouterr()
        actual_status = main([*map(str, arguments), *flags])
        output = capsys.readouterr()
        assert actual_status == exit_status, output.err
        return output

    return capture_output


@pytest.fixture
def run_command(capture_command):
    """Run a command that must succeed, and return its standard output."""
    return lambda *arguments, **options: capture_command(*arguments, **options).out


@pytest.fixture
def run_failing_command(capture_command):
    """Run a command that must exit with status 1, and return its standard error."""
    return lambda *arguments, **options: capture_command(*arguments, exit_status=1, **options).err


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    from tests.browser import launch_chromium

    with sync_playwright() as playwright, launch_chromium(playwright) as chromium:
        yield chromium


@pytest.fixture
def project(home, config):
    from verbalize.workspace.presets import create_example_project

    return create_example_project(lambda _: config)


@pytest.fixture(scope="session")
def project_template(config):
    """The example project with its articles encoded, in the session's workspace. Tests use copies of it."""
    from tests.projects import load_state, wait_for_jobs
    from verbalize.workspace.presets import create_example_project
    from verbalize.workspace.scheduling import schedule_encoding

    project = create_example_project(lambda _: config)
    schedule_encoding(load_state(project))
    wait_for_jobs(project)
    return project


@pytest.fixture(scope="session")
def trained_template(project_template):
    """A copy of `project_template` with run 1 (quick) and run 2 (finetune)."""
    from tests.projects import copy_project, train_run

    project = copy_project(project_template)
    for recipe in ("quick", "finetune"):
        train_run(project, recipe)
    return project


@pytest.fixture
def trained_project(trained_template):
    from tests.projects import copy_project, erase_project

    yield (project := copy_project(trained_template))
    erase_project(project)
