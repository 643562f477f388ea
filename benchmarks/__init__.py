"""Benchmarks of accuracy, speed and memory. Run `python -m benchmarks --help`."""
