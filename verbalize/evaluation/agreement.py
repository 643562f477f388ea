"""Agreement between two labels of the same articles: Krippendorff's alpha for nominal data."""

from collections.abc import Hashable, Sequence

import krippendorff
import numpy as np
import pandas as pd

from verbalize.data.labels import Label, to_indicators


def compute_alpha(first: Sequence[Hashable], second: Sequence[Hashable]) -> float:
    """Return alpha, or NaN if every value is the same, as chance then explains all agreement."""
    codes = {value: code for code, value in enumerate(dict.fromkeys([*first, *second]))}
    if len(codes) < 2:
        return np.nan
    values = np.array([[codes[value] for value in labels] for labels in (first, second)], float)
    return float(krippendorff.alpha(values, level_of_measurement="nominal"))


def compute_class_agreement(first: Sequence[Label], second: Sequence[Label], classes: Sequence[str]) -> pd.DataFrame:
    """Return the columns class, alpha, both_count and one_count, for each class against all the others."""
    left, right = (to_indicators(labels, len(classes)).T for labels in (first, second))
    alphas = [compute_alpha(*pair) for pair in zip(left.tolist(), right.tolist(), strict=True)]
    return pd.DataFrame(
        {"class": classes, "alpha": alphas, "both_count": (left & right).sum(1), "one_count": (left ^ right).sum(1)}
    )
