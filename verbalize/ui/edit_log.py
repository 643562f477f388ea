"""The project's history, as a table."""

import pandas as pd
import streamlit as st

from verbalize.ui import downloads
from verbalize.ui.formatting import format_time, render_card_title
from verbalize.workspace.edit_log import read_log
from verbalize.workspace.project_state import ProjectState

_MAX_SHOWN_ENTRIES = 100


def render_log(state: ProjectState) -> None:
    rows = [
        (format_time(entry.created_at) if entry.created_at else "Earlier", entry.title, entry.details)
        for entry in read_log(state)
    ]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        query = st.text_input("Search the history", placeholder="A word, a class or a run's ID", width=340).casefold()
        table = pd.DataFrame(rows, columns=["when", "what", "details"])
        downloads.render_table_button("Download the history", table, f"{state.name}-history.csv")
    matches = [row for row in rows if query in " ".join(row).casefold()]
    with st.container(gap="xsmall"):
        for time, title, details in matches[:_MAX_SHOWN_ENTRIES]:
            render_card_title(title, [time, details])
    if not matches:
        st.caption("Nothing matches.")
    elif len(matches) > _MAX_SHOWN_ENTRIES:
        st.caption(
            f"The newest {_MAX_SHOWN_ENTRIES} of {len(matches):,}. Search, or download the history, for the rest."
        )
