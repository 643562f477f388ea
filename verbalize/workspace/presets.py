"""The example project, and presets from the papers' word lists."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from verbalize.data.codebook import ClassDefinition
from verbalize.data.columns import Columns
from verbalize.data.tables import open_table
from verbalize.services.word_lists import read_classes
from verbalize.training.config import ClassifierConfig
from verbalize.workspace.article_files import add_file, convert_table
from verbalize.workspace.project import Project, generate_project_id
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.records import ROLES

EXAMPLES_DIRECTORY = Path(__file__).parents[1] / "examples"


@dataclass(frozen=True)
class Preset:
    file_name: str
    language: str
    task: str
    note: str

    def load_config(self) -> ClassifierConfig:
        """An expert's list is used as given, with no neighbours. The papers' templates are among the defaults."""
        classes = read_classes(EXAMPLES_DIRECTORY / self.file_name)
        return replace(ClassifierConfig.from_defaults(classes, language=self.language, task=self.task), k=0)


PRESETS = {
    "French press sectors": Preset(
        "sectors_fr.csv", "fr", "topic", "Ten sectors of the economy. PIM is the paper's name for property development."
    ),
    "Italian administrative topics": Preset(
        "administration_topics_it.csv", "it", "topic", "The subjects of municipal acts."
    ),
    "Italian administrative entities": Preset(
        "administration_entities_it.csv", "it", "entity", "The type of a name in a sentence. Needs an entity column."
    ),
}


def create_example_project(
    prepare_config: Callable[[ClassifierConfig], ClassifierConfig], project_id: str | None = None
) -> Project:
    classes = map(ClassDefinition, ("Transport", "Health", "Education", "Environment"))
    config, project_id = prepare_config(ClassifierConfig.from_defaults(classes)), project_id or generate_project_id()
    with Project.create_atomically(project_id) as project:
        project.initialize("Example: local news", config)
        for role in ROLES:
            table = open_table(EXAMPLES_DIRECTORY / f"local_news_{role}.csv")
            columns = Columns(("text",), None if role == "unlabelled" else "label")
            add_file(ProjectState.load(project), convert_table(config, table, columns, role))
    return Project.from_id(project_id)
