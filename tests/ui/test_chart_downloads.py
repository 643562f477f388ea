import io

import lxml.etree
import pandas as pd

from verbalize.ui import charts
from verbalize.ui.chart_downloads import export_png, export_svg


def test_an_exported_chart_has_every_row_and_its_names_as_text():
    names = ["<b>Santé</b>", "a.b[0]"]
    # More rows than Altair accepts by default.
    chart = charts.plot_bars(pd.DataFrame({"name": names * 2501, "value": 0.0001}), "Share")
    image = lxml.etree.parse(io.BytesIO(export_svg(chart).encode()))
    assert set(names) <= set(image.xpath("//*[local-name() = 'text']/text()"))
    assert len(image.xpath("//*[@aria-roledescription = 'bar']")) == 5002
    assert export_png(charts.plot_lengths([3, 5, 8])).startswith(b"\x89PNG")
