"""Errors, limits, defaults, paths, atomic writes, progress, serialization and Dask."""
