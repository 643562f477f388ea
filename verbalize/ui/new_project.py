"""The ways to create a project."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from textwrap import shorten

import streamlit as st
from filelock import FileLock

from verbalize.common.defaults import LANGUAGES, TASKS, get_offered_models
from verbalize.common.paths import get_home_directory, is_shared
from verbalize.common.progress import Progress
from verbalize.data.codebook import ClassDefinition
from verbalize.data.word_lists import parse_class_names
from verbalize.services import codebook, codebook_files
from verbalize.training.config import ClassifierConfig
from verbalize.ui import codebook_transfer, file_form, preloading, session
from verbalize.ui.class_editor import MULTI_LABEL_NOTE
from verbalize.workspace.import_export import import_project
from verbalize.workspace.presets import PRESETS, create_example_project
from verbalize.workspace.project import Project, generate_project_id
from verbalize.workspace.runs import Run

_OTHER_LANGUAGE = "und"
_TYPED, _UPLOADED = "Type class names", "Upload a codebook"


def render_creation_form() -> None:
    source = st.segmented_control(
        "Classes", (_TYPED, _UPLOADED), default=_TYPED, required=True, label_visibility="collapsed"
    )
    left, right = st.columns(2)
    names, file, table = "", None, None
    with left:
        if source == _TYPED:
            names = st.text_area("Class names, one a line", height=235, placeholder="Sports\nBusiness\nSci/Tech")
        else:
            file = file_form.render_uploader("Codebook", "codebook")
            st.caption(codebook_transfer.CODEBOOK_NOTE)
    name = right.text_input("Project name", placeholder="News by topic").strip()
    languages = LANGUAGES | {_OTHER_LANGUAGE: "Another language"}
    language_column, task_column = right.columns(2)
    language = language_column.selectbox("Language", languages, format_func=languages.__getitem__)
    task = task_column.selectbox("Kind of task", TASKS, format_func=TASKS.__getitem__)
    with right:
        model = render_model_selector(language)
        multi_label = st.checkbox("An article can have several classes", help=MULTI_LABEL_NOTE)
    with st.container(), session.display_errors():
        if file:
            table = codebook_transfer.read_codebook_upload(file)
            codebook_transfer.render_codebook_preview(table)

    def create_project(project_id: str) -> Project:
        if table:
            with _show_model_loading() as progress:
                config = codebook_files.create_config(
                    table, progress, language=language, task=task, model=model, multi_label=multi_label
                )
        else:
            classes = map(ClassDefinition, parse_class_names(names))
            config = ClassifierConfig.from_defaults(
                classes, language=language, task=task, model=model, multi_label=multi_label
            )
        default_name = shorten(", ".join(config.names), 40, placeholder="…")
        return Project.create(name or default_name, _prepare_config(config), project_id)

    if st.button("Create project", type="primary", disabled=source == _UPLOADED and not table):
        _create_once(create_project)


def render_model_selector(language: str, current: str | None = None, key: str | None = None) -> str:
    options = [*filter(None, [current]), *get_offered_models(language), *codebook.list_adapted_models()]
    note = "Choose one, or type the name of any fill-mask model on Hugging Face, or a folder. It is downloaded once."
    return st.selectbox("Language model", dict.fromkeys(options), accept_new_options=True, help=note, key=key).strip()


def render_example_button() -> None:
    st.write(
        "Local news in four classes, with labelled, unlabelled and test articles, ready to curate and train. "
        "Its articles are model-written and model-labelled."
    )
    if st.button("Open the example", type="primary", icon=":material/play_arrow:"):
        _create_once(lambda project_id: create_example_project(_prepare_config, project_id))


def render_presets() -> None:
    st.write("Expert word lists and templates from the two papers. You bring the articles.")
    selected = None
    for name, preset in PRESETS.items():
        if st.button(name):
            selected = name
        st.caption(preset.note)
    if selected:
        _create_once(
            lambda project_id: Project.create(selected, _prepare_config(PRESETS[selected].load_config()), project_id)
        )


def render_import_form() -> None:
    file = st.file_uploader("An exported project, or a downloaded classifier", type=["zip", "json"])
    if is_shared():
        path = ""
        st.caption("For a larger file, ask whoever runs this server to use verbalize import-project.")
    else:
        note = "A file given by its path is read from the disk, where an upload must fit in memory."
        path = st.text_input("Or, for a large file, its path on this computer", help=note).strip(' "')

    def import_file(project_id: str) -> Project:
        preloading.wait_for_preloading()
        with (
            st.spinner("Importing…"),
            session.show_progress() as progress,
            nullcontext(file) if file else Path(path).expanduser().open("rb") as stream,
        ):
            return import_project(stream, file.name if file else Path(path).name, project_id, progress)

    if st.button("Import", disabled=not (file or path)):
        _create_once(import_file)


def reset_creation_id() -> None:
    """Called when the Start page has rendered with no click, so that the next click creates another project."""
    creation_id = st.session_state.get("creation_id")
    if creation_id is None or Project.from_id(creation_id).exists():
        st.session_state.creation_id = generate_project_id()


def _create_once(create_project: Callable[[str], Project]) -> None:
    """Both clicks of a double click have the same id, so the second opens the project that the first created."""
    project_id = st.session_state.get("creation_id") or generate_project_id()
    with session.display_errors():
        with FileLock(get_home_directory() / "creation.lock"):
            project = Project.find(project_id) or create_project(project_id)
        session.open_project(project, "predict" if Run.list_finished(project) else "label_words")


def _prepare_config(config: ClassifierConfig) -> ClassifierConfig:
    """Download and load the model, and give each class the core words of its name."""
    with _show_model_loading() as progress:
        config = codebook.add_classes(config, progress=progress)
        codebook.get_word_lists(config, progress)
    return config


@contextmanager
def _show_model_loading() -> Iterator[Progress]:
    preloading.wait_for_preloading()
    with st.spinner("Loading the language model…"), session.show_progress() as progress:
        yield progress
