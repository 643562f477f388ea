"""The entry point of the `verbalize` command: dispatch, warnings and exit status."""

import os
import sys
import warnings
from collections.abc import Sequence

from verbalize.cli.commands import print_warning
from verbalize.cli.parser import build_parser
from verbalize.common.errors import VerbalizeError, translate_errors


def configure_openmp() -> None:
    """Call before importing torch. Spin-waiting threads are five times slower when another process is busy."""
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
        os.environ.setdefault("GOMP_SPINCOUNT", "3000")


def main(arguments: Sequence[str] | None = None) -> int:
    configure_openmp()
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if not arguments or (arguments[0].startswith("--") and arguments[0] != "--help"):
        arguments.insert(0, "serve")
    options = vars(build_parser().parse_args(arguments))
    try:
        with warnings.catch_warnings(), translate_errors():
            warnings.showwarning = lambda message, *_, **__: print_warning(str(message))
            options.pop("handler")(**options)
    except VerbalizeError as error:
        print_warning(f"verbalize: {error}")
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
