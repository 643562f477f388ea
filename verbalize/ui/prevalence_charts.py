"""Charts of an `estimate_prevalence` table. Orange marks the figures that are not corrected."""

import math
from collections.abc import Iterable, Sequence

import altair as alt
import numpy as np
import pandas as pd

from verbalize.evaluation.prevalence import Method
from verbalize.ui.charts import ORANGE, TEAL, TEXT_COLOR, build_tooltips, encode_color, encode_names, encode_percent

_CORRECTED, _COUNTED = "Corrected, with its 95% interval", "Plain count"
_COLORS = {_CORRECTED: TEAL, _COUNTED: ORANGE}
_KINDS = {Method.CORRECTED: _CORRECTED, Method.FULLY_LABELLED: _CORRECTED, Method.COUNTED: _COUNTED}
_TITLE = "Share of articles"
_PANEL_WIDTH, _PANEL_HEIGHT = 270, 160
_MAX_AXIS_CHARACTERS = 28


def plot_overall(table: pd.DataFrame, classes: Sequence[str]) -> alt.LayerChart:
    frame = _prepare_table(table, classes)
    return _plot_bars(frame, "class").properties(height=alt.Step(24), padding={"right": 50})


def plot_groups(table: pd.DataFrame, classes: Sequence[str]) -> alt.FacetChart:
    """Plot a panel for each class, with a bar for each group."""
    frame = _prepare_table(table, classes)
    return _split_by_class(_plot_bars(frame, "group").properties(width=_PANEL_WIDTH - 50, height=alt.Step(22)), classes)


def plot_periods(table: pd.DataFrame, classes: Sequence[str], periods: list[str]) -> alt.FacetChart:
    """Plot a panel for each class, with the plain count as a line and the estimates as points.

    `periods` includes those with no article, so that the axis is to scale.
    """
    frame = _prepare_table(table[table["group"].isin(periods)], classes)
    step = math.ceil(len(periods) * len(periods[0]) / _MAX_AXIS_CHARACTERS)
    axis = alt.Axis(values=periods[::step], labelAngle=0)
    x = alt.X("group:O", title=None, scale=alt.Scale(type="point", domain=periods), axis=axis)
    base = alt.Chart(frame).encode(x, tooltip=_build_tooltips())
    y = alt.Y(**encode_percent("prevalence", _TITLE))
    color = _encode_kind([*frame["kind"], _COUNTED])
    intervals = base.mark_rule(color=TEAL, opacity=0.35, strokeWidth=3).encode(y="ci_lower:Q", y2="ci_upper:Q")
    line = base.mark_line(color=ORANGE, strokeWidth=1.5).encode(y="predicted_share:Q")
    points = base.mark_circle(opacity=1, size=40 if len(periods) <= 40 else 20).encode(y, color)
    return _split_by_class((line + intervals + points).properties(width=_PANEL_WIDTH, height=_PANEL_HEIGHT), classes)


def _prepare_table(table: pd.DataFrame, classes: Sequence[str]) -> pd.DataFrame:
    ranks = table["class"].map({name: rank for rank, name in enumerate(classes)}).dropna()
    frame = table.loc[ranks.sort_values(kind="stable").index]
    return frame.assign(
        kind=frame["method"].map(_KINDS), end=np.fmax(frame["prevalence"], frame["ci_upper"]), rank=ranks
    )


def _plot_bars(frame: pd.DataFrame, name_field: str) -> alt.LayerChart:
    y = encode_names(name_field).scale(domain=frame[name_field].unique().tolist())
    base = alt.Chart(frame).encode(y, tooltip=_build_tooltips())
    x = alt.X(**encode_percent("prevalence", _TITLE))
    bars = base.mark_bar(cornerRadiusEnd=3, opacity=0.75).encode(x, _encode_kind(frame["kind"]))
    intervals = base.mark_rule(color=TEXT_COLOR).encode(x="ci_lower:Q", x2="ci_upper:Q")
    labels = base.mark_text(align="left", dx=6, color=TEXT_COLOR).encode(
        x="end:Q", text=alt.Text("prevalence:Q", format=".1%")
    )
    return bars + intervals + labels


def _split_by_class(chart: alt.LayerChart, classes: Sequence[str]) -> alt.FacetChart:
    header = alt.Header(labelFontSize=13, labelFontWeight="bold", labelColor=TEXT_COLOR, labelLimit=_PANEL_WIDTH)
    facet = alt.Facet("class:N", title=None, sort=alt.EncodingSortField("rank", op="min"), header=header)
    return chart.facet(facet, columns=min(3, len(classes)), spacing=24).resolve_axis(x="independent")


def _encode_kind(shown_kinds: Iterable[str]) -> alt.Color:
    kinds = sorted(set(shown_kinds))
    return encode_color("kind").scale(domain=kinds, range=[_COLORS[kind] for kind in kinds])


def _build_tooltips() -> list[alt.Tooltip]:
    return [
        *build_tooltips("group", "class", percent=["prevalence", "ci_lower", "ci_upper"]),
        *build_tooltips("row_count", "labelled_count", "method"),
    ]
