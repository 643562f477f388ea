"""Altair charts. Users' text is only ever data in them, never a field name or an expression."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from verbalize.data.labels import to_indicators
from verbalize.evaluation.metrics import compute_confusion_matrix
from verbalize.evaluation.report import FINAL, Report
from verbalize.evaluation.thresholds import ThresholdChoice

TEAL, ORANGE, TEXT_COLOR = "#1F6F6B", "#D1782B", "#22282B"
MISSED, WRONGLY_GIVEN = "Missed", "Wrongly given"
_GROUP_COLORS = {"Baseline": "#B9B5A9", "Template": "#8FBDB9", "Ensemble": TEAL, FINAL: ORANGE}
_MAX_CLASSES_WITH_COUNTS = 20
_MAX_CURVE_POINTS = 500
_STEP_MARGIN = 0.05


def plot_accuracies(report: Report) -> alt.LayerChart:
    base = alt.Chart(report.get_score_table()).encode(
        encode_names("method"), tooltip=build_tooltips("method", percent=["score", "low", "high"])
    )
    scale = alt.Scale(domain=list(_GROUP_COLORS), range=list(_GROUP_COLORS.values()))
    x = alt.X(**encode_percent("score", f"{report.get_score().name}, with its 95% interval", domain=[0, 1]))
    bars = base.mark_bar(cornerRadiusEnd=3).encode(x, encode_color("group", column_count=2).scale(scale))
    intervals = base.mark_rule(color=TEXT_COLOR).encode(x="low:Q", x2="high:Q")
    labels = base.mark_text(align="left", dx=6, color=TEXT_COLOR).encode(
        x="high:Q", text=alt.Text("score:Q", format=".1%")
    )
    return (bars + intervals + labels).properties(height=alt.Step(28), padding={"right": 45})


def plot_steps(report: Report) -> alt.LayerChart:
    """Plot a waterfall: each bar spans the previous step's score and its own."""
    steps = report.get_step_table()
    frame = steps.assign(
        start=steps["score"].shift(fill_value=steps["score"].iloc[0]),
        color=np.where(steps["change"] < 0, ORANGE, TEAL),
        label=[
            f"{score:.1%}" + ("" if np.isnan(change) else f" ({100 * change:+.1f})")
            for score, change in zip(steps["score"], steps["change"], strict=True)
        ],
    )
    base = alt.Chart(frame.assign(end=frame[["start", "score"]].max(axis=1))).encode(
        encode_names("step"), tooltip=build_tooltips("step", percent=["score", "low", "high"])
    )
    domain = [max(0, steps["score"].min() - _STEP_MARGIN), min(1, steps["score"].max() + _STEP_MARGIN)]
    x = alt.X(
        **encode_percent("score", f"{report.get_score().name}, and its change in points", domain=domain, nice=False)
    )
    color = alt.Color("color:N", scale=None)
    bars = base.mark_bar().encode(x.stack(None), color, x2="start:Q") + base.mark_tick(
        color=TEXT_COLOR, thickness=2
    ).encode(x)
    labels = base.mark_text(align="left", dx=6, color=TEXT_COLOR).encode(x="end:Q", text="label:N")
    return (bars + labels).properties(height=alt.Step(40), padding={"right": 80})


def find_class_errors(report: Report) -> dict[str, np.ndarray]:
    """Return booleans of shape (rows, classes) for each kind of error."""
    is_true, is_predicted = (
        to_indicators(labels, len(report.classes)) for labels in (report.true_labels, report.predicted_labels)
    )
    return {MISSED: is_true & ~is_predicted, WRONGLY_GIVEN: ~is_true & is_predicted}


def plot_class_errors(report: Report) -> alt.Chart:
    """Plot how often each class of a multi-label report was missed, and how often it was wrongly given."""
    counts = {error: is_error.sum(0) for error, is_error in find_class_errors(report).items()}
    order = np.argsort(-counts[MISSED] - counts[WRONGLY_GIVEN], stable=True)[:_MAX_CLASSES_WITH_COUNTS]
    cells = [(report.classes[index], error, counts[error][index]) for index in order for error in counts]
    selection = alt.selection_point("cell", fields=["name", "error"], toggle=False)
    return (
        alt.Chart(pd.DataFrame(cells, columns=["name", "error", "articles"]), height=alt.Step(26))
        .mark_bar(cursor="pointer")
        .encode(
            alt.X("articles:Q", title="Articles", axis=alt.Axis(format="d", tickMinStep=1)),
            encode_names("name"),
            encode_color("error", column_count=2).scale(domain=list(counts), range=[TEAL, ORANGE]).legend(orient="top"),
            opacity=alt.condition(selection, alt.value(1), alt.value(0.35)),
            tooltip=build_tooltips("name", "error", "articles"),
        )
        .add_params(selection)
    )


def plot_confusion_matrix(report: Report) -> alt.LayerChart:
    names = report.classes
    counts = compute_confusion_matrix(report.true_labels, report.predicted_labels, len(names))
    is_small = len(names) <= _MAX_CLASSES_WITH_COUNTS
    cells = [
        (names[row], names[column], counts[row, column], counts[row, column] / max(1, counts[row].sum()))
        for row, column in np.argwhere(counts >= (0 if is_small else 1))
    ]
    scale = alt.Scale(domain=names)
    angle, font_size = (-35, 12) if is_small else (-90, 10)
    axis = alt.Axis(orient="top", labelAngle=angle, labelFontSize=font_size, labelLimit=180, labelOverlap=False)
    base = alt.Chart(pd.DataFrame(cells, columns=["label", "predicted", "articles", "share"])).encode(
        alt.X("predicted:N", scale=scale, title="Predicted", axis=axis),
        encode_names("label", "True class").scale(scale),
        tooltip=build_tooltips("label", "predicted", "articles"),
    )
    selection = alt.selection_point("cell", fields=["label", "predicted"], empty=False, toggle=False)
    squares = base.mark_rect(strokeWidth=2, cursor="pointer").add_params(selection)
    squares = squares.encode(
        alt.Color("share:Q", legend=None, scale=alt.Scale(domain=[0, 1], range=["#F1EFE8", TEAL])),
        stroke=alt.condition(selection, alt.value(ORANGE), alt.value(None)),
    )
    text_color = alt.condition(alt.datum.share > 0.5, alt.value("white"), alt.value(TEXT_COLOR))
    labels = base.mark_text(opacity=int(len(names) <= 2 * _MAX_CLASSES_WITH_COUNTS))
    row_height = 38 if is_small else 20 if len(names) <= 2 * _MAX_CLASSES_WITH_COUNTS else 15
    return (squares + labels.encode(text="articles:Q", color=text_color)).properties(height=alt.Step(row_height))


def plot_bars(frame: pd.DataFrame, title: str) -> alt.Chart:
    """Plot the proportions in the column `value` by the column `name`."""
    return (
        alt.Chart(frame, height=alt.Step(22))
        .mark_bar(color=TEAL, cornerRadiusEnd=3)
        .encode(
            alt.X(**encode_percent("value", title)),
            encode_names("name"),
            tooltip=build_tooltips("name", percent=["value"]),
        )
    )


def plot_paired_bars(frame: pd.DataFrame, title: str) -> alt.Chart:
    """Plot the proportions in the column `share` by the column `name`, with a bar for each of one or two `source`s."""
    scale = alt.Scale(domain=list(dict.fromkeys(frame["source"])), range=[TEAL, _GROUP_COLORS["Baseline"]])
    return (
        alt.Chart(frame, height=alt.Step(26, **{"for": "position"}))
        .mark_bar(cornerRadiusEnd=2)
        .encode(
            alt.X(**encode_percent("share", title)),
            encode_names("name"),
            alt.YOffset("source:N", sort=None),
            encode_color("source", column_count=2).scale(scale),
            tooltip=build_tooltips("name", "source", percent=["share"]),
        )
    )


def plot_lengths(word_counts: Sequence[int]) -> alt.Chart:
    max_count = int(np.quantile(word_counts, 0.99))
    bin_width = 1 + max_count // 30
    counts, edges = np.histogram(np.minimum(word_counts, max_count), range(0, max_count + bin_width + 1, bin_width))
    frame = pd.DataFrame({"start": edges[:-1], "end": edges[1:], "articles": counts})
    axis = alt.Axis(format="d", tickCount=6, tickMinStep=1)
    x = alt.X("start:Q", title="Words in an article", bin="binned", axis=axis)
    y = alt.Y("articles:Q", title="Articles", axis=axis)
    return alt.Chart(frame, height=220).mark_bar(color=TEAL).encode(x, y, x2="end:Q")


def plot_losses(losses_by_stage: Mapping[str, Sequence[float]]) -> alt.Chart:
    frames = [
        pd.DataFrame(
            {
                "stage": stage,
                "step": range(1, len(losses) + 1),
                "loss": pd.Series(losses).ewm(span=max(2, len(losses) // 10)).mean(),
            }
        )
        for stage, losses in losses_by_stage.items()
    ]
    x = alt.X("step:Q", title="Step", axis=alt.Axis(format="d", tickMinStep=1))
    y = alt.Y("loss:Q", title="Loss (lower is better)")
    return alt.Chart(pd.concat(frames), height=300).mark_line().encode(x, y, encode_color("stage"))


def plot_precision_curve(curve: pd.DataFrame, choice: ThresholdChoice) -> alt.LayerChart:
    x = alt.X(**encode_percent("coverage", "Articles that get a sure answer", domain=[0, 1]))
    y = alt.Y(**encode_percent("precision", "Sure answers that are right", zero=False))
    tooltips = build_tooltips(percent=["coverage", "precision", "threshold"])
    points = curve[:: 1 + len(curve) // _MAX_CURVE_POINTS]
    line = alt.Chart(points, height=300).mark_line(color=TEAL).encode(x, y, tooltip=tooltips)
    marker = alt.Chart(curve[curve["threshold"] == choice.threshold]).mark_circle(color=ORANGE, size=160, opacity=1)
    return line + marker.encode(x, y, tooltip=tooltips)


def plot_study_lines(table: pd.DataFrame, color_field: str, x_title: str, y_title: str) -> alt.LayerChart:
    table = table.assign(low=table["mean"] - table["deviation"], high=table["mean"] + table["deviation"])
    x = alt.X("x:O", title=x_title, sort=list(dict.fromkeys(table["x"])), axis=alt.Axis(labelAngle=0))
    base = alt.Chart(table, height=480).encode(x, encode_color(color_field, column_count=2))
    lines = base.mark_line(point=alt.OverlayMarkDef(size=70)).encode(
        alt.Y(**encode_percent("mean", y_title, zero=False)),
        tooltip=build_tooltips(color_field, "x", percent=["mean", "deviation"]),
    )
    return lines + base.mark_rule().encode(y="low:Q", y2="high:Q")


def plot_removal_effects(effects: pd.DataFrame) -> alt.LayerChart:
    """Plot the columns `x`, `measure` and `change`."""
    max_change = max(0.01, effects["change"].abs().max())
    x = alt.X("measure:N", title=None, sort=None, axis=alt.Axis(labelAngle=-35, labelLimit=200))
    base = alt.Chart(effects, height=alt.Step(34)).encode(
        x, encode_names("x"), tooltip=build_tooltips("x", "measure", percent=["change"])
    )
    scale = alt.Scale(domain=[-max_change, 0, max_change], range=[ORANGE, "#F7F5EF", "#4FA39E"], interpolate="rgb")
    squares = base.mark_rect().encode(alt.Color("change:Q", scale=scale, legend=None))
    return squares + base.mark_text(color=TEXT_COLOR).encode(text=alt.Text("change:Q", format="+.1%"))


def encode_percent(field: str, title: str, **scale: Any) -> dict[str, Any]:
    # The format shows as many digits as the smallest tick step has, so that no two ticks have the same label.
    axis = alt.Axis(format=".1~%", tickMinStep=0.001, tickCount=6)
    return {"shorthand": f"{field}:Q", "title": title, "axis": axis, "scale": alt.Scale(**scale)}


def encode_names(field: str, title: str | None = None) -> alt.Y:
    return alt.Y(f"{field}:N", sort=None, title=title, axis=alt.Axis(labelLimit=240, labelOverlap=False))


def encode_color(field: str, column_count: int = 1) -> alt.Color:
    """The legend has few columns, so that it fits on a phone."""
    legend = alt.Legend(orient="bottom", direction="horizontal", columns=column_count, labelLimit=280 // column_count)
    return alt.Color(f"{field}:N", title=None, sort=None, legend=legend)


def build_tooltips(*fields: str, percent: Sequence[str] = ()) -> list[alt.Tooltip]:
    return [
        *(alt.Tooltip(f"{field}:N") for field in fields),
        *(alt.Tooltip(f"{field}:Q", format=".1%") for field in percent),
    ]
