"""Measure the cases that have no stored result, then print every table."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from benchmarks.protocol import Dataset
from benchmarks.registry import load_parts, run_part
from benchmarks.result_store import ResultStore


def main(arguments: Sequence[str] | None = None) -> None:
    parts = load_parts()
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="a directory of data sets, each with pool.csv and test.csv")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: all, which are {', '.join(parts)}")
    parser.add_argument("--only", nargs="+", metavar="SET", help="the data sets to use instead of each part's own")
    parser.add_argument("--results", type=Path, default=Path(__file__).parent / "results", metavar="DIRECTORY")
    parser.add_argument("--samplings", type=int, metavar="N", help="measure only the first N seeds")
    options = parser.parse_intermixed_args(arguments)
    if unknown_names := sorted(set(options.parts) - set(parts)):
        parser.error(f"PART is {', '.join(unknown_names)}. Use any of {', '.join(parts)}.")
    store = ResultStore(options.results.absolute(), options.samplings)
    for part_name in options.parts or parts:
        for dataset_name in options.only or parts[part_name].dataset_names:
            run_part(part_name, Dataset(options.data.absolute() / dataset_name), store)
    print(store.format_tables())


if __name__ == "__main__":
    main()
