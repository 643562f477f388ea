"""Predictors, explanations, the classifier file and batch prediction."""
