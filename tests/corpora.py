"""Corpora built from the example files."""

import pandas as pd

from tests import tiny_models
from verbalize.data.corpus import Examples


def make_articles(texts):
    return [{"text": text} for text in texts]


def read_examples(path=tiny_models.LABELLED):
    frame = pd.read_csv(path)
    return Examples(make_articles(frame["text"]), [tiny_models.CLASSES.index(label) for label in frame["label"]])


def read_unlabelled(row_count=None):
    return make_articles(tiny_models.read_texts(tiny_models.UNLABELLED)[:row_count])
