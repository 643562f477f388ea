"""Readers for word2vec (text and binary), GloVe and fastText (.vec and .bin) files."""

import codecs
import mmap
import re
import struct
from collections.abc import Iterator
from io import BufferedReader
from itertools import islice
from pathlib import Path

import numpy as np

from verbalize.common import limits
from verbalize.common.errors import VerbalizeError

type WordVectors = tuple[list[str], np.ndarray]

_MAX_LINE_BYTES = 2**20
_WORD2VEC_HEADER = re.compile(rb"(\d+) (\d+)\s*")
# A word and at least two printable values. Packed float32 values practically never match.
_TEXT_ROW = re.compile(rb"[^ ]*( +[!-~]+){2,}\s*")

_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
# Of the arguments and the dictionary's header: bucket, minn, maxn, nwords, nlabels, pruneidx_size.
_FASTTEXT_HEADER = struct.Struct("<40x3i16x2i8xq")
# After each word: its terminating NUL, an int64 count and an int8 type.
_FASTTEXT_ENTRY_SUFFIX_BYTES = 10
_FASTTEXT_MATRIX_HEADER = struct.Struct("<?2q")
_FNV_OFFSET, _FNV_PRIME = 2166136261, 16777619


def read_vectors(path: Path, name: str) -> WordVectors:
    """Return the words and their float32 vectors, of shape (words, dimensions). Errors call the file `name`.

    Only the first `limits.MAX_VECTOR_WORDS` rows are read. A repeated word keeps its first vector.
    """
    try:
        with path.open("rb") as file:
            is_fasttext = file.peek().startswith(_FASTTEXT_MAGIC)
            words, vectors = _read_fasttext(file, name) if is_fasttext else _read_word2vec(file, name)
        first_rows: dict[str, int] = {}
        for row, word in enumerate(words):
            first_rows.setdefault(word, row)
        if len(first_rows) < 2:
            raise ValueError("it has fewer than 2 words")
        if not np.isfinite(vectors).all():
            raise ValueError("a value is NaN or infinite")
    except (ValueError, struct.error) as error:
        raise VerbalizeError(
            f"“{name}” cannot be read as word vectors: {str(error).partition(';')[0].rstrip('.')}. "
            "Give an unzipped word2vec, GloVe or fastText file in UTF-8."
        ) from error
    return list(first_rows), vectors if len(first_rows) == len(words) else vectors[list(first_rows.values())]


def _check_dimension_count(dimension_count: int, name: str) -> None:
    limits.check_limit(dimension_count, limits.MAX_VECTOR_DIMENSIONS, f"dimensions in “{name}”", "Use smaller vectors.")
    if dimension_count < 2:
        raise ValueError("its vectors have fewer than 2 dimensions")


def _read_word2vec(file: BufferedReader, name: str) -> WordVectors:
    """Read the text or the binary format. GloVe is the text format without the header line."""
    if file.peek().startswith(codecs.BOM_UTF8):
        file.seek(len(codecs.BOM_UTF8))
    first_line = file.readline(_MAX_LINE_BYTES)
    if not (header := _WORD2VEC_HEADER.fullmatch(first_line)):
        _check_dimension_count(dimension_count := len(first_line.partition(b" ")[2].split()), name)
        file.seek(-len(first_line), 1)
        return _read_text_rows(file, limits.MAX_VECTOR_WORDS, dimension_count)

    row_count, dimension_count = min(int(header[1]), limits.MAX_VECTOR_WORDS), int(header[2])
    _check_dimension_count(dimension_count, name)
    first_row = file.readline(_MAX_LINE_BYTES)
    file.seek(-len(first_row), 1)
    read_rows = _read_text_rows if _TEXT_ROW.fullmatch(first_row) else _read_binary_rows
    words, vectors = read_rows(file, row_count, dimension_count)
    if len(words) < row_count:
        raise ValueError(f"its header declares {int(header[1]):,} words, and it ends after {len(words):,}")
    return words, vectors


def _read_text_rows(file: BufferedReader, max_row_count: int, dimension_count: int) -> WordVectors:
    words: list[str] = []

    def iterate_values() -> Iterator[bytes]:
        for line in islice((line for line in file if not line.isspace()), max_row_count):
            word, _, values = line.rstrip().partition(b" ")
            if not values:
                raise ValueError(f"row {len(words) + 1:,} has no values")
            words.append(word.decode())
            yield values

    vectors = np.loadtxt(iterate_values(), np.float32, comments=None, ndmin=2, encoding="utf-8")
    if vectors.shape[1] != dimension_count:
        raise ValueError(f"expected {dimension_count} values in a row, found {vectors.shape[1]}")
    return words, vectors


def _read_binary_rows(file: BufferedReader, max_row_count: int, dimension_count: int) -> WordVectors:
    """A row is a word, a space, the float32 values and an optional newline."""
    words: list[str] = []
    values, offset = bytearray(), file.tell()
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        while len(words) < max_row_count:
            word_end = data.find(b" ", offset)
            row_end = word_end + 1 + 4 * dimension_count
            if word_end < 0 or row_end > len(data):
                break
            words.append(data[offset:word_end].decode("utf-8").lstrip("\n"))
            values += data[word_end + 1 : row_end]
            offset = row_end
    return words, np.frombuffer(values, "<f4").reshape(-1, dimension_count)


def _read_fasttext(file: BufferedReader, name: str) -> WordVectors:
    """A word's vector is the mean of its own row and its character n-grams' rows in the input matrix.

    The matrix has shape (words + buckets, dimensions), and is memory-mapped because it can take several gigabytes.
    """
    data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    bucket_count, min_length, max_length, word_count, label_count, pruned_count = _FASTTEXT_HEADER.unpack_from(data)
    if label_count > 0 or pruned_count > 0:
        raise ValueError("it is a supervised fastText model")
    words: list[str] = []
    offset = _FASTTEXT_HEADER.size
    for _ in range(word_count):
        if (word_end := data.find(b"\0", offset)) < 0:
            raise ValueError("it ends inside its word list")
        if len(words) < limits.MAX_VECTOR_WORDS:
            # Published models contain a few words that are not valid UTF-8.
            words.append(data[offset:word_end].decode(errors="backslashreplace"))
        offset = word_end + _FASTTEXT_ENTRY_SUFFIX_BYTES

    is_quantized, row_count, dimension_count = _FASTTEXT_MATRIX_HEADER.unpack_from(data, offset)
    if is_quantized or bucket_count < 0 or row_count != word_count + bucket_count:
        raise ValueError("its matrix is quantized or damaged")
    _check_dimension_count(dimension_count, name)
    values = np.frombuffer(data, "<f4", row_count * dimension_count, offset + _FASTTEXT_MATRIX_HEADER.size)
    matrix = values.reshape(row_count, dimension_count)
    vectors = np.empty((len(words), dimension_count), np.float32)
    for row, word in enumerate(words):
        hashes = _hash_ngrams(word, min_length, max_length) if bucket_count else []
        rows = [row, *(word_count + value % bucket_count for value in hashes)]
        vectors[row] = matrix[rows].sum(0) / len(rows)
    return words, vectors


def _hash_ngrams(word: str, min_length: int, max_length: int) -> list[int]:
    """Return fastText's hash of each n-gram of `<word>`, except `<` and `>`: 32-bit FNV-1a over signed UTF-8 bytes."""
    characters = [memoryview(character.encode()).cast("b").tolist() for character in f"<{word}>"]
    hashes = []
    for start in range(len(characters)):
        value = _FNV_OFFSET
        shortest = min_length if 0 < start < len(characters) - 1 else max(2, min_length)
        for length, character in enumerate(characters[start : start + max_length], 1):
            for byte in character:
                value = (value ^ byte) * _FNV_PRIME & 0xFFFFFFFF
            if length >= shortest:
                hashes.append(value)
    return hashes
