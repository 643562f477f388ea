"""Embedding spaces from word2vec, GloVe and fastText files, stored in the workspace as memory-mappable arrays."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

import numpy as np

from verbalize.common.errors import VerbalizeError
from verbalize.common.files import write_atomically, write_bytes_atomically
from verbalize.common.paths import get_home_subdirectory
from verbalize.data.normalization import normalize_text
from verbalize.encoding.vocabulary import Vocabulary
from verbalize.verbalizers.neighbours import Neighbour, NeighbourIndex
from verbalize.verbalizers.vector_files import read_vectors


def import_space(path: str | Path, name: str | None = None) -> str:
    """Store the file's first words, which are its most frequent, and return the space's id."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise VerbalizeError(f"There is no file of word vectors “{path}”. Check the name and the directory.")
    with path.open("rb") as file:
        space = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    if not _get_metadata_path(space).exists():
        words, vectors = read_vectors(path, name or path.name)
        with (
            write_atomically(_get_metadata_path(space).with_suffix(".npy")) as temporary_path,
            temporary_path.open("wb") as output,
        ):
            np.save(output, vectors)
        write_bytes_atomically(_get_metadata_path(space).with_suffix(".words"), json.dumps(words).encode())
        write_bytes_atomically(_get_metadata_path(space), json.dumps({"name": name or path.name}).encode())
    return space


def list_spaces() -> dict[str, str]:
    """Return each space's name, by id."""
    return {
        file.stem: json.loads(file.read_bytes())["name"]
        for file in sorted(get_home_subdirectory("spaces").glob("*.json"))
    }


def list_space_paths(space: str) -> list[Path]:
    """Return the files of a stored space, its metadata first, or none if the id is unknown."""
    suffixes = (".json", ".npy", ".words") if space in list_spaces() else ()
    return [_get_metadata_path(space).with_suffix(suffix) for suffix in suffixes]


def delete_space(space: str) -> None:
    for path in list_space_paths(space):
        path.unlink(missing_ok=True)


class FileIndex(NeighbourIndex):
    """Searches an imported space."""

    def __init__(self, vocabulary: Vocabulary, space: str) -> None:
        if space not in list_spaces():
            raise VerbalizeError(
                f"The word vectors “{space}” are not on this machine. Add their file, or use the model's own."
            )
        self._words = json.loads(_get_metadata_path(space).with_suffix(".words").read_bytes())
        self._rows = {word: row for row, word in enumerate(self._words)}
        super().__init__(vocabulary, np.load(_get_metadata_path(space).with_suffix(".npy"), mmap_mode="r"))

    def _get_query_rows(self, word: str) -> tuple[int, ...]:
        def find_row(spelling: str) -> int | None:
            return self._rows.get(spelling, self._rows.get(spelling.lower()))

        if (phrase_row := find_row(word.replace(" ", "_"))) is not None:
            return (phrase_row,)
        return tuple(row for row in map(find_row, word.split()) if row is not None)

    def _create_neighbour(self, row: int, similarity: float, query_row_count: int) -> Neighbour | None:
        word = normalize_text(self._words[row].replace("_", " "))
        if any(map(str.isalnum, word)):
            with suppress(VerbalizeError):  # The word has an unknown token.
                return Neighbour(word, self.vocabulary.encode_word(word), similarity)
        return None


def _get_metadata_path(space: str) -> Path:
    return get_home_subdirectory("spaces") / f"{space}.json"
