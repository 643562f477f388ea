"""Routing. Streamlit is given a function, because with a script a deep link into `pages/` would bypass sign-in."""

import streamlit as st
from starlette.middleware import Middleware

from verbalize.ui import access, downloads, layout


def main() -> None:
    # The browser would fetch a Material page icon from Google.
    st.set_page_config(page_title="Verbalize", page_icon="🏷️", layout="wide")
    access.require_sign_in()
    layout.render_app(
        [
            st.Page("pages/start.py", title="Start", icon=":material/home:", default=True),
            st.Page("pages/articles.py", title="Articles", icon=":material/article:"),
            st.Page("pages/label_words.py", title="Label words", icon=":material/sell:"),
            st.Page("pages/review.py", title="Review", icon=":material/rate_review:"),
            st.Page("pages/train.py", title="Train", icon=":material/model_training:"),
            st.Page("pages/results.py", title="Results", icon=":material/bar_chart:"),
            st.Page("pages/predict.py", title="Predict", icon=":material/download:"),
            st.Page("pages/prevalence.py", title="Prevalence", icon=":material/monitoring:"),
            st.Page("pages/studies.py", title="Studies", icon=":material/science:"),
        ]
    )


app = st.App(main, routes=[downloads.ROUTE], middleware=[Middleware(access.FileAccessMiddleware)])
