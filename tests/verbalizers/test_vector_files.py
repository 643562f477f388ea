import json
import struct
from pathlib import Path

import numpy as np
import pytest

from verbalize import VerbalizeError
from verbalize.common import limits
from verbalize.training.model_context import ModelContext, load_neighbour_index
from verbalize.verbalizers.vector_files import read_vectors
from verbalize.verbalizers.word_vectors import import_space

FIXTURES = Path(__file__).parents[1] / "fixtures" / "vectors"
FASTTEXT = (FIXTURES / "fasttext.bin").read_bytes()
FASTTEXT_VECTORS = json.loads((FIXTURES / "fasttext_expected.json").read_bytes())
ROWS = [("health", [1, 0]), ("hôpital", [0.8, 0.6]), ("bus_lane", [0.6, 0.8]), ('"#\xa0', [-1, -1e-7])]


def encode_glove(rows, line_ending="\n"):
    return "".join(f"{word} {' '.join(map(str, values))}{line_ending}" for word, values in rows).encode()


def encode_header(rows, line_ending="\n"):
    return f"{len(rows)} {len(rows[0][1])}{line_ending}".encode()


def encode_binary(rows, separator=b"\n"):
    records = (f"{word} ".encode() + np.array(values, "<f4").tobytes() for word, values in rows)
    return encode_header(rows) + separator.join(records)


ENCODERS = {
    "glove": encode_glove,
    "glove with BOM, CRLF and blank last lines": lambda rows: b"\xef\xbb\xbf" + encode_glove(rows, "\r\n") + b"\n \n",
    "word2vec text": lambda rows: encode_header(rows) + encode_glove(rows).rstrip(),
    "word2vec text with BOM and CRLF": lambda rows: (
        b"\xef\xbb\xbf" + encode_header(rows, "\r\n") + encode_glove(rows, "\r\n")
    ),
    "fasttext vec with trailing spaces": lambda rows: encode_header(rows) + encode_glove(rows, " \n"),
    "word2vec binary": encode_binary,
    "word2vec binary without newlines": lambda rows: encode_binary(rows, b""),
}
for_each_format = pytest.mark.parametrize("encode", ENCODERS.values(), ids=ENCODERS)


@pytest.fixture
def read_content(tmp_path):
    def write_and_read(content):
        (tmp_path / "vectors").write_bytes(content)
        return read_vectors(tmp_path / "vectors", "upload.vec")

    return write_and_read


def assert_rows_equal(actual, expected_rows):
    words, vectors = actual
    assert words == [word for word, _ in expected_rows]
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(vectors, [values for _, values in expected_rows], rtol=0, atol=1e-7)


@for_each_format
def test_words_and_vectors_are_read_in_order(read_content, encode):
    assert_rows_equal(read_content(encode(ROWS)), ROWS)


@for_each_format
def test_duplicate_word_keeps_its_first_vector(read_content, encode):
    assert_rows_equal(read_content(encode([*ROWS[:2], ("health", [5, 5]), *ROWS[2:]])), ROWS)


@for_each_format
def test_rows_past_the_word_limit_are_not_read(read_content, monkeypatch, encode):
    monkeypatch.setattr(limits, "MAX_VECTOR_WORDS", 3)
    assert_rows_equal(read_content(encode([*ROWS[:3], ("invalid", [np.nan, 1])])), ROWS[:3])


@for_each_format
def test_dimension_limit_applies_with_and_without_a_header(read_content, encode):
    def encode_with_dimensions(dimension_count):
        return encode([(word, [0.5] * dimension_count) for word in "ab"])

    assert read_content(encode_with_dimensions(2048))[1].shape == (2, 2048)
    with pytest.raises(VerbalizeError, match=r"dimensions in “upload.vec”.*2,049"):
        read_content(encode_with_dimensions(2049))


def test_fasttext_model_gives_the_vectors_that_gensim_gives(read_content):
    assert_rows_equal(read_content(FASTTEXT), FASTTEXT_VECTORS.items())


def test_fasttext_model_obeys_the_limits(read_content, monkeypatch):
    monkeypatch.setattr(limits, "MAX_VECTOR_WORDS", 3)
    assert_rows_equal(read_content(FASTTEXT), list(FASTTEXT_VECTORS.items())[:3])
    monkeypatch.setattr(limits, "MAX_VECTOR_DIMENSIONS", 3)
    with pytest.raises(VerbalizeError, match="dimensions in"):
        read_content(FASTTEXT)


INVALID_FILES = {
    "empty": (b"", "fewer than 2 dimensions"),
    "csv": (b"text,label\nThe bus was late.,Transport\n", "fewer than 2 dimensions"),
    "prose": (b"The bus was late.\nSo was the tram.\n", "could not convert"),
    "one word": (b"a 1 2\n", "fewer than 2 words"),
    "nan": (b"2 2\na nan 2\nb 3 4\n", "NaN"),
    "short row": (b"a 1 2\nb 3\n", "number of columns"),
    "word without values": (b"a 1 2\nb\nc 3 4\n", "row 2 has no values"),
    "wrong dimensions in header": (b"2 3\na 1 2\nb 3 4\n", "expected 3 values in a row, found 2"),
    "latin-1": (b"caf\xe9 1 2\nb 3 4\n", "utf-8"),
    "truncated text": (b"3 2\na 1 2\nb 3 4\n", "declares 3 words, and it ends after 2"),
    "truncated binary": (encode_binary(ROWS)[:-2], "declares 4 words, and it ends after 3"),
    "fasttext truncated in header": (FASTTEXT[:40], "buffer"),
    "fasttext truncated in words": (FASTTEXT[:93], "word list"),
    "fasttext truncated in matrix": (FASTTEXT[:400], "buffer"),
    "supervised fasttext": (FASTTEXT[:72] + struct.pack("<i", 2) + FASTTEXT[76:], "supervised"),
}


@pytest.mark.parametrize(("content", "cause"), INVALID_FILES.values(), ids=INVALID_FILES)
def test_invalid_file_is_refused_with_its_cause(read_content, content, cause):
    with pytest.raises(VerbalizeError, match=f"“upload.vec” cannot be read as word vectors: .*{cause}"):
        read_content(content)


def test_imported_file_gives_neighbours_by_cosine_similarity(config, tmp_path):
    (path := tmp_path / "glove.txt").write_bytes(encode_glove(ROWS))
    neighbours = load_neighbour_index(ModelContext(config).model, import_space(path)).find_neighbours("Health", 5)
    similarities = {neighbour.word: neighbour.similarity for neighbour in neighbours}
    assert similarities == pytest.approx({"hôpital": 0.8, "bus lane": 0.6})
