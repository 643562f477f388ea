"""The examples of the released and of the current documentation, with tiny models in place of the default ones."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from tests import tiny_models
from verbalize.common import defaults

RELEASED_DOCUMENT = Path(__file__).with_name("released_examples.md")
CURRENT_DOCUMENT = Path(__file__).parents[2] / "docs" / "commands.md"


def list_code_blocks(language):
    """Return the distinct blocks of both documents, the released ones first."""
    text = RELEASED_DOCUMENT.read_text("utf-8") + CURRENT_DOCUMENT.read_text("utf-8")
    return list(dict.fromkeys(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)))


@pytest.fixture(autouse=True)
def _enter_checkout_with_tiny_models(models, tmp_path, monkeypatch):
    """A model name that is also a directory under the working directory is loaded from that directory."""
    link_targets = {
        "verbalize/examples": tiny_models.EXAMPLES,
        defaults.get_default_model("en"): models["model"],
        defaults.get_default_sentence_model("en"): models["sentence_model"],
        defaults.get_default_student_model("en"): models["sentence_model"],
    }
    for name, target in link_targets.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).symlink_to(target, target_is_directory=True)
    monkeypatch.chdir(tmp_path)


def test_every_shell_example_runs(run_command):
    assignment, *lines = dict.fromkeys("".join(list_code_blocks("sh")).splitlines())
    for line in lines:
        program, *arguments = shlex.split(line.replace("${E}", assignment.removeprefix("E=")))
        assert program == "verbalize"
        assert run_command(*arguments).strip(), line
    assert len(pd.read_csv("classified.csv")) == len(tiny_models.read_texts())
    assert all(Path(name).is_file() for name in ("small.zip", "adapted-model/config.json", "neighbours.csv"))


def test_every_python_example_runs(capsys):
    namespace = {}
    for block in list_code_blocks("python"):
        exec(block, namespace)
    first_line = capsys.readouterr().out.splitlines()[0]
    assert first_line in [repr([name]) for name in tiny_models.CLASSES]
    assert len(pd.read_parquet("classified.parquet")) == len(tiny_models.read_texts())
