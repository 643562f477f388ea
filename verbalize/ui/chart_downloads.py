"""Showing a chart with its downloads: the picture as SVG or PNG, and its table as XLSX."""

from collections.abc import Callable
from functools import partial
from typing import Any

import altair as alt
import pandas as pd
import streamlit as st
from streamlit.elements.vega_charts import _altair_globals_lock

from verbalize.data.writers import serialize_table
from verbalize.ui.charts import TEXT_COLOR
from verbalize.ui.downloads import sanitize_file_name

type Chart = alt.Chart | alt.LayerChart | alt.FacetChart

_EXPORT_WIDTH = 640
_PNG_SCALE = 3


def render_chart(chart: Chart, name: str, table: pd.DataFrame | None = None, **options: Any) -> Any:
    """Call `st.altair_chart` with `options`. `name` is the stem of the files, and is unique on its page.

    The table is by default the chart's own data.
    """
    with st.container(gap=None):
        event = st.altair_chart(chart, **options)
        exports: dict[str, Callable[[], str | bytes]] = {
            "svg": partial(export_svg, chart),
            "png": partial(export_png, chart),
            "xlsx": lambda: serialize_table(_get_data(chart) if table is None else table, "table.xlsx"),
        }
        with st.container(horizontal=True, horizontal_alignment="right"):
            for extension, export in exports.items():
                st.download_button(
                    f":gray[:small[{extension.upper()}]]",
                    export,
                    sanitize_file_name(f"{name}.{extension}"),
                    key=f"chart-{name}-{extension}",
                    on_click="ignore",
                    type="tertiary",
                    icon=":material/download:",
                )
    return event


def export_svg(chart: Chart) -> str:
    import vl_convert  # Slow to import.

    return vl_convert.vegalite_to_svg(_build_spec(chart), allowed_base_urls=[])


def export_png(chart: Chart) -> bytes:
    import vl_convert

    return vl_convert.vegalite_to_png(_build_spec(chart), scale=_PNG_SCALE, allowed_base_urls=[])


def _get_data(chart: Any) -> pd.DataFrame:
    return chart.data if isinstance(chart.data, pd.DataFrame) else _get_data(chart.layer[0])


def _build_spec(chart: Chart) -> dict[str, Any]:
    """Add the width and the theme, which in the app come from the browser."""
    # Altair's data transformer is global, and Streamlit replaces it under this lock while it shows any chart.
    with _altair_globals_lock, alt.data_transformers.enable("default", max_rows=None):
        spec = chart.to_dict()
    text_style = {"labelColor": TEXT_COLOR, "titleColor": TEXT_COLOR, "labelFontSize": 12, "titleFontSize": 12}
    spec["config"] = {
        "view": {"stroke": None},
        "axis": text_style | {"gridColor": "#E8E6DF", "titleFontWeight": "normal", "domain": False, "ticks": False},
        "axisX": {"labelPadding": 6},
        "axisY": {"labelPadding": 6},
        "legend": text_style,
        "range": {"category": st.get_option("theme.chartCategoricalColors") or {"scheme": "tableau10"}},
    }
    spec["padding"] = 12
    return spec if "facet" in spec else {"width": _EXPORT_WIDTH} | spec
