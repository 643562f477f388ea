"""Durations, sizes, dates, counts and percentages, as the pages show them."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import pandas as pd
import streamlit as st

from verbalize.common.markdown import escape_markdown


def format_duration(seconds: float) -> str:
    if seconds < 55:
        return f"{max(5, 5 * round(seconds / 5))} seconds"
    if seconds < 90:
        return "a minute"
    return f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:.1f} hours"


def format_size(byte_count: int) -> str:
    return f"{byte_count / 1e9:.1f} GB" if byte_count >= 1e9 else f"{byte_count / 1e6:.1f} MB"


def format_time(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp).strftime("%d %b %Y, %H:%M")


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def render_card_title(title: str, details: Iterable[str]) -> None:
    """Render plain text: a bold title, then its non-empty details in gray."""
    suffix = "".join(f" · {escape_markdown(detail)}" for detail in details if detail)
    st.markdown(f"**{escape_markdown(title)}** :gray[{suffix}]", width="stretch")


def render_sentences(sentences: Iterable[str]) -> None:
    """Render plain text as a bulleted list."""
    st.markdown("\n".join(f"- {escape_markdown(sentence)}" for sentence in sentences))


def render_percent_table(frame: pd.DataFrame, percent_columns: Sequence[str], **options: Any) -> None:
    """Render proportions rounded to 0.1%, as the charts do. Streamlit's "percent" format truncates."""
    column_config = dict.fromkeys(percent_columns, st.column_config.NumberColumn(format="%.1f%%"))
    frame = frame.assign(**{name: 100 * frame[name].astype(float) for name in percent_columns})
    st.dataframe(frame, column_config=column_config | options.pop("column_config", {}), **options)
