"""Use cases, shared by the pages, the commands and the Python API."""
