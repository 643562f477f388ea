"""Progress callbacks for long operations."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from tqdm import tqdm

_BAR_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"


@dataclass(frozen=True)
class Step:
    stage: str
    done: int
    total: int
    loss: float | None = None


type Progress = Callable[[Step], None]


def ignore_progress(step: Step) -> None:
    """Report nothing."""


@contextmanager
def show_progress_bars(*, enabled: bool = True) -> Iterator[Progress]:
    """Yield a callback that draws one bar per stage on standard error."""
    bars: dict[str, tqdm] = {}

    def close_bars() -> None:
        while bars:
            bars.popitem()[1].close()

    def update_bar(step: Step) -> None:
        if step.stage not in bars:
            close_bars()
            # When standard error is a log file, every redraw adds a line to it.
            bars[step.stage] = tqdm(
                desc=step.stage, total=step.total, bar_format=_BAR_FORMAT, mininterval=1, position=0
            )
        bar = bars[step.stage]
        if step.loss is not None:
            bar.set_postfix_str(f"loss {step.loss:.3f}", refresh=False)
        bar.total = step.total
        bar.update(step.done - bar.n)

    try:
        yield update_bar if enabled else ignore_progress
    finally:
        close_bars()
