"""Scorers defined outside the package."""

import torch

from verbalize.scorers.base import Scorer


class KeywordScorer(Scorer):
    """Counts one keyword per class. `direct_weight` sends the counts past the trainer too."""

    kind = "keywords"

    def __init__(self, keywords, direct_weight):
        self.keywords, self.direct_weight = list(keywords), torch.as_tensor(direct_weight)

    def encode_articles(self, articles, progress):
        counts = [[article["text"].count(keyword) for keyword in self.keywords] for article in articles]
        return torch.tensor(counts, dtype=torch.float32).reshape(len(articles), len(self.keywords))

    def score_classes(self, features):
        return features

    def compute_direct_logits(self, features):
        return self.direct_weight * features

    def get_settings(self):
        return {"keywords": self.keywords}

    def save_state(self, directory):
        return {"direct_weight": self.direct_weight}

    @classmethod
    def load_state(cls, settings, tensors, directory):
        return cls(settings["keywords"], tensors["direct_weight"])


class ProjectionScorer(Scorer):
    """Scores precomputed vectors with a fixed linear map."""

    def __init__(self, kind, weight, bias=None):
        self.kind, self.weight, self.bias, self.has_class_bias = kind, weight, bias, bias is not None

    def score_classes(self, features):
        return features.mean(1) @ self.weight.T + (0 if self.bias is None else self.bias)

    def get_vectors(self, features):
        return features

    def encode_articles(self, articles, progress):
        raise NotImplementedError

    @classmethod
    def load_state(cls, settings, tensors, directory):
        raise NotImplementedError
