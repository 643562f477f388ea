"""Metrics, reports, summaries and confidence thresholds."""
