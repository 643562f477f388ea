"""The directories that hold projects, caches and temporary files."""

import os
import weakref
from contextlib import ExitStack
from pathlib import Path

from platformdirs import user_data_path

from verbalize.common.files import reserve_temporary_path

SHARED_VARIABLE = "VERBALIZE_SHARED"


class ScratchDirectory:
    """Like `tempfile.TemporaryDirectory`, and also removed by the next one created after its process is killed."""

    def __init__(self, parent: Path) -> None:
        stack = ExitStack()
        self.cleanup = weakref.finalize(self, stack.close)
        path = stack.enter_context(reserve_temporary_path(parent))
        path.mkdir(mode=0o700)
        self.name = str(path)

    def __enter__(self) -> str:
        return self.name

    def __exit__(self, *exception_info: object) -> None:
        self.cleanup()


def get_home_directory() -> Path:
    """Return `VERBALIZE_HOME` or the platform's user data directory, creating it if necessary."""
    directory = Path(os.environ.get("VERBALIZE_HOME") or user_data_path("verbalize", appauthor=False))
    directory = directory.expanduser().absolute()
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    return directory


def get_home_subdirectory(name: str) -> Path:
    directory = get_home_directory() / name
    directory.mkdir(exist_ok=True)
    return directory


def is_shared() -> bool:
    """Return whether the app serves users other than the owner of this machine's files."""
    return bool(os.environ.get(SHARED_VARIABLE))


def create_temporary_directory() -> ScratchDirectory:
    """Create a directory for model weights. The system's temporary directory is often a small in-memory one."""
    return ScratchDirectory(get_home_subdirectory("scratch"))
