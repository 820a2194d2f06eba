"""The order of day and month in new rows, where training did not depend on it. It is settled once for their table."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias, TypeVar

from .._io.dates import DateClues
from .._io.table import Chunk, Table, Wanted
from .._runtime.parallel import ordered_map

MOST_WAITING = 64  # chunks that are held until a later one shows the order

Orders: TypeAlias = Mapping[str, str | None]  # by column
Result = TypeVar("Result")


def map_with_orders(
    table: Table, work: Callable[[Chunk, Orders], Result], wanted: Wanted, dates: Mapping[str, int]
) -> Iterator[Result]:
    """The results of `table.map`, for work that needs the order of the `dates` at these positions."""
    if table.brief or not dates:  # a lone chunk settles its own
        return table.map(lambda chunk: work(chunk, {}), wanted)

    def with_clues(chunk: Chunk) -> tuple[Chunk, dict[str, DateClues]]:
        return chunk, {name: DateClues.of_column(chunk.column(at)) for name, at in dates.items()}

    return ordered_map(lambda settled: work(*settled), _settled(table.map(with_clues, wanted)))


def _settled(read: Iterator[tuple[Chunk, dict[str, DateClues]]]) -> Iterator[tuple[Chunk, Orders]]:
    """Each chunk with the orders, as soon as the rows so far leave none in doubt."""
    known: dict[str, DateClues] = {}
    waiting: list[Chunk] = []

    def released() -> list[tuple[Chunk, Orders]]:
        orders = {name: clues.order(name) for name, clues in known.items()}
        return [(chunk, orders) for chunk in waiting]

    for chunk, found in read:
        known = {name: DateClues.merged([clues, known.get(name, clues)]) for name, clues in found.items()}
        waiting.append(chunk)
        if len(waiting) > MOST_WAITING or not any(clues.suit_both_orders for clues in known.values()):
            yield from released()
            waiting.clear()
    yield from released()
