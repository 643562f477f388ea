"""Scorers: each maps an article's features to class scores."""
