import json

from streamlit.testing.v1 import AppTest


def render_two_thirds():
    import pandas as pd

    from verbalize.ui.formatting import render_percent_table

    render_percent_table(pd.DataFrame({"recall": [2 / 3]}), ["recall"])


def test_a_table_rounds_percentages_as_the_charts_do():
    (table,) = AppTest.from_function(render_two_thirds, default_timeout=60).run().dataframe
    number_format = json.loads(table.proto.columns)["recall"]["type_config"]["format"]
    assert number_format % table.value["recall"][0] == f"{2 / 3:.1%}" == "66.7%"
