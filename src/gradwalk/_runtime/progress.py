"""A progress bar that costs nothing until a call has run for a second, and shows only to a person."""

import sys
from time import monotonic
from typing import Any, Self

DELAY = 1.0  # seconds


class Progress:
    """A bar, used as `with Progress("reading", size, "B") as bar: bar.advance(n)`. The total may be None."""

    def __init__(self, label: str, total: int | None, unit: str) -> None:
        self._look: dict[str, Any] = {"desc": label, "total": total, "unit": unit}
        self._due = monotonic() + DELAY
        self._done = 0
        self._bar: Any = None

    def advance(self, amount: int = 1) -> None:
        self._done += amount
        if self._bar is not None:
            self._bar.update(amount)
        elif monotonic() > self._due:
            self._due = float("inf")
            if "ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty()):
                from tqdm import tqdm

                self._bar = tqdm(initial=self._done, unit_scale=True, leave=False, **self._look)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
