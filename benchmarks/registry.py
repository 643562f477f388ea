"""The benchmark's parts. A module of this package adds one with `@register_part`."""

import importlib
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import benchmarks
from benchmarks.protocol import Dataset
from benchmarks.result_store import ResultStore

type PartFunction = Callable[[Dataset, ResultStore], None]


@dataclass(frozen=True)
class Part:
    measure: PartFunction
    dataset_names: Sequence[str]
    prerequisites: Sequence[str]
    """The parts whose artifacts this one loads."""


_PARTS: dict[str, Part] = {}


def register_part(
    name: str, dataset_names: Sequence[str], *, prerequisites: Sequence[str] = ()
) -> Callable[[PartFunction], PartFunction]:
    """Return a decorator that registers a function as the part `name`, run by default on `dataset_names`."""

    def register_function(measure: PartFunction) -> PartFunction:
        if name in _PARTS:
            raise ValueError(f"name is {name!r}, which {_PARTS[name].measure.__module__} has registered. Use another.")
        _PARTS[name] = Part(measure, dataset_names, prerequisites)
        return measure

    return register_function


def load_parts() -> dict[str, Part]:
    """Import every public module of the package, and return the parts by name."""
    for module in pkgutil.iter_modules(benchmarks.__path__):
        if not module.name.startswith("_"):
            importlib.import_module(f"{benchmarks.__name__}.{module.name}")
    return _PARTS


def run_part(name: str, dataset: Dataset, store: ResultStore) -> None:
    """Measure the missing cases of the part `name`, after those of its prerequisites."""
    part = load_parts()[name]
    for prerequisite in part.prerequisites:
        run_part(prerequisite, dataset, store)
    part.measure(dataset, store)
