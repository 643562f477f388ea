"""Escaping of user text for Markdown."""

import re

_WORD_JOINER = "\u2060"


def escape_markdown(text: object) -> str:
    """Escape CommonMark syntax, and GitHub's and Streamlit's extensions."""
    text = " ".join(str(text).split())
    # Autolinks, :emoji: and arrows are parsed after backslash escapes, so a word joiner is inserted to break them.
    text = re.sub(
        r":(?=\S)|@|(?<=www)(?=\.)|-(?=[->])|<(?=[-=])|>(?==)|~(?==)", rf"\g<0>{_WORD_JOINER}", text, flags=re.I
    )
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", text)
