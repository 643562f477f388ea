"""Writing a classifier's directory as a zip file, and extracting one safely."""

import json
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from verbalize.common import limits
from verbalize.common.errors import VerbalizeError, format_names
from verbalize.common.zip_streams import CHUNK_BYTES, stream_files
from verbalize.encoding.model_files import EXTERNAL_KEY

_MEMBER_PATTERN = re.compile(
    r"classifier\.json|README\.md|(heads|tuned_top|profile)\.safetensors"
    r"|student/(tokenizer\.json|table\.safetensors|model\.onnx)"
    r"|(masked-model-\d+|(small|sentence|shortlist|nli)-model)/(model[\w-]*\.safetensors|(config|tokenizer|tokenizer_config|model\.safetensors\.index)\.json)"
    r"|(small|sentence|shortlist)-model/(modules|config_sentence_transformers|sentence_bert_config)\.json"
    r"|(small|sentence|shortlist)-model/\d+_(Pooling|Dense|LayerNorm|Normalize)/(config\.json|model\.safetensors)"
)


def stream_zip(directory: Path) -> Iterator[bytes]:
    """Yield the zip in chunks. It is uncompressed: weights do not compress."""
    paths = {path.relative_to(directory).as_posix(): path for path in sorted(directory.rglob("*"))}
    return stream_files({name: path for name, path in paths.items() if _MEMBER_PATTERN.fullmatch(name)})


def extract_archive(path: Path, directory: Path, file: BinaryIO | None = None) -> None:
    """Extract only the members that the format names: none can be code, or lie outside `directory`.

    Given an open `file`, `path` only names it in messages.
    """
    try:
        with zipfile.ZipFile(file or path) as archive:
            members = [member for member in archive.infolist() if _MEMBER_PATTERN.fullmatch(member.filename)]
            size = sum(member.file_size for member in members)
            limits.check_limit(
                size, limits.MAX_CLASSIFIER_BYTES, f"bytes in “{path.name}” once unpacked", "Download it again."
            )
            for member in members:
                target = directory / member.filename
                target.parent.mkdir(parents=True, exist_ok=True)
                with archive.open(member) as source, target.open("wb") as output:
                    shutil.copyfileobj(source, output, CHUNK_BYTES)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        raise make_corruption_error(path) from error


def require_self_contained(directory: Path, path: Path) -> None:
    """Raise if a model configuration in `directory` refers to code or to an external file."""

    def check_settings(settings: dict[str, Any]) -> dict[str, Any]:
        external_keys = [key for key, value in settings.items() if value and EXTERNAL_KEY.search(key)]
        external_keys += [shard for shard in settings.get("weight_map", {}).values() if Path(shard).name != shard]
        if external_keys:
            raise VerbalizeError(
                f"“{path.name}” asks for code or files from outside itself ({format_names(external_keys)}), so it was "
                "not loaded. Train it again, or get another copy."
            )
        return settings

    for file in (*directory.glob("*/*config.json"), *directory.glob("*/*.index.json")):
        json.loads(file.read_bytes(), object_hook=check_settings)


def make_corruption_error(path: Path) -> VerbalizeError:
    return VerbalizeError(f"“{path.name}” is damaged, or is not a Verbalize classifier. Download or copy it again.")
