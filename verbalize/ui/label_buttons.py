"""The buttons that label one article: a press for one class, or toggles and Save for several."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import streamlit as st

from verbalize.common.defaults import NONE_OF_THESE
from verbalize.common.errors import VerbalizeError
from verbalize.common.markdown import escape_markdown
from verbalize.data.labels import Label, build_label_set, format_label, get_class_indices
from verbalize.services import codebook
from verbalize.training.config import ClassifierConfig
from verbalize.ui import session
from verbalize.workspace.project_state import ProjectState

type SaveLabel = Callable[[ProjectState, Label | None], object]
"""Saves a label, or a skip for None. It must use the state that it is given, which may have gained a class."""

# By class index. Streamlit reserves C and R, and the page uses N, S and U.
_SHORTCUTS = "123456789ABDEFGHIJKLMOPQTVWXYZ"
_MAX_TOGGLES = 60


def render_label_buttons(
    state: ProjectState,
    key: str,
    save: SaveLabel,
    likely_classes: Sequence[int] = (),
    render_extra: Callable[[], object] = lambda: None,
) -> None:
    """`key` must name the article, so that a second press cannot label the next one unseen.

    With too many classes for shortcuts, only `likely_classes` get a button. `render_extra` adds to the row of Skip.
    """
    config, fallback_index = state.config, state.config.fallback_index
    if config.multi_label:
        st.fragment(_render_class_toggles)(state, key, likely_classes)
    else:
        _render_class_buttons(state, key, likely_classes, (), lambda index: save(state, index))
    with st.container(horizontal=True):
        if config.multi_label:
            save_selection = session.make_callback(_save_selection, state, key, save)
            st.button("Save", key=f"{key}-save", on_click=save_selection, shortcut="Enter", type="primary")
        title = NONE_OF_THESE if fallback_index is None else escape_markdown(config.names[fallback_index])
        save_fallback = session.make_callback(_save_none_of_these, state, save)
        st.button(title, key=f"{key}-none", on_click=save_fallback, shortcut="N", type="tertiary")
        skip = session.make_callback(save, state, None)
        st.button("Skip", key=f"{key}-skip", on_click=skip, shortcut="S", type="tertiary")
        render_extra()


def render_label_editor(config: ClassifierConfig, key: str, label: Label, save: Callable[[Label], object]) -> None:
    """Offer to replace `label` with any other."""
    if not config.multi_label:
        _render_class_selector(config.names, key, "Another class", save)
        return
    with st.popover("Other classes"), st.form(f"{key}-form", border=False):
        render_label_set_selector(config, label, key=key)
        save_set = session.make_callback(lambda: save(build_label_set(st.session_state[key], config.fallback_index)))
        st.form_submit_button("Save", key=f"{key}-save", on_click=save_set)


def render_label_set_selector(
    config: ClassifierConfig, label: Label | None, *, key: str, disabled: bool = False
) -> Label:
    indices = [index for index in range(len(config.classes)) if index != config.fallback_index]
    selected = st.multiselect(
        "Classes",
        indices,
        [index for index in get_class_indices(() if label is None else label) if index in indices],
        config.names.__getitem__,
        key=key,
        placeholder="No label"
        if label is None
        else format_label(build_label_set((), config.fallback_index), config.names),
        label_visibility="collapsed",
        disabled=disabled,
        width=320,
    )
    return build_label_set(selected, config.fallback_index)


def _render_class_toggles(state: ProjectState, key: str, likely_classes: Sequence[int]) -> None:
    """A fragment, so that a toggle does not refit the live model."""

    def toggle_class(index: int) -> None:
        st.session_state[f"{key}-ids"] = _get_selected_ids(key) ^ state.label_map.get_class_ids(index)

    selected = get_class_indices(state.get_label(_get_selected_ids(key)) or ())
    _render_class_buttons(state, key, likely_classes, selected, toggle_class)


def _get_selected_ids(key: str) -> frozenset[str]:
    return st.session_state.get(f"{key}-ids", frozenset())


def _save_selection(state: ProjectState, key: str, save: SaveLabel) -> None:
    if not (class_ids := _get_selected_ids(key)):
        raise VerbalizeError("Choose every class that applies first, or press N if none does.")
    save(state, state.get_label(class_ids))
    del st.session_state[f"{key}-ids"]


def _render_class_buttons(
    state: ProjectState,
    key: str,
    likely_classes: Sequence[int],
    selected: Sequence[int],
    on_select: Callable[[int], object],
) -> None:
    names = state.config.names
    named_classes = [index for index in range(len(names)) if index != state.config.fallback_index]
    has_shortcuts = named_classes[-1] < len(_SHORTCUTS)
    # A label set must be complete, so every class is shown for as long as they fit.
    shows_all = has_shortcuts or (state.config.multi_label and len(named_classes) <= _MAX_TOGGLES)
    shortlist = [index for index in dict.fromkeys([*likely_classes, *selected]) if index in named_classes]
    with st.container(horizontal=True):
        for index in named_classes if shows_all else shortlist:
            icon = ":material/check_box:" if index in selected else ":material/check_box_outline_blank:"
            st.button(
                escape_markdown(names[index]),
                key=f"{key}-{state.class_ids[index][0]}",
                on_click=session.make_callback(on_select, index),
                shortcut=_SHORTCUTS[index] if has_shortcuts else None,
                icon=icon if state.config.multi_label else None,
                type="primary" if index in selected else "secondary",
            )
        if not shows_all:
            _render_class_selector(names, key, "Type a class's name", on_select)


def _render_class_selector(names: list[str], key: str, placeholder: str, on_select: Callable[[int], object]) -> None:
    def select_class() -> None:
        if name := st.session_state[key]:
            st.session_state[key] = None
            on_select(names.index(name))

    st.selectbox(
        placeholder,
        names,
        index=None,
        key=key,
        on_change=session.make_callback(select_class),
        placeholder=placeholder,
        label_visibility="collapsed",
        width=260,
    )


def _save_none_of_these(state: ProjectState, save: SaveLabel) -> None:
    """A single-label project gets the class when it is first needed."""
    if state.config.fallback_index is None and not state.config.multi_label:
        session.save_edit(f"Add the class {NONE_OF_THESE}", codebook.add_fallback_class)
        if state.file_key:  # Otherwise nothing that is done to a predicted file changes the project.
            session.queue_toast(f"“{NONE_OF_THESE}” is now a class of the project. Your runs are as they were.")
        state = replace(state, revision=ProjectState.load(state.project).revision)
    save(state, state.get_label(frozenset()))
