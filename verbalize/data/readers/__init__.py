"""File readers: one module a format, behind the `Reader` interface of `base`. `registry` selects among them."""

from verbalize.data.readers.base import DELIMITERS, SPLITS, ReadOptions
from verbalize.data.readers.decoding import decode_text
from verbalize.data.readers.registry import FILE_EXTENSIONS, list_sheet_names

__all__ = ["DELIMITERS", "FILE_EXTENSIONS", "SPLITS", "ReadOptions", "decode_text", "list_sheet_names"]
