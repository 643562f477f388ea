"""The papers' studies and baselines."""
