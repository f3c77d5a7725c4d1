"""Whole rows drawn by weight from microdata, in two passes so that memory stays small."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from agentsim.util.tables import Table

Columns = dict[str, Sequence[str]]

_CHUNK_ROWS = 2_000


class Microdata(Protocol):
    columns: list[str]
    decimals: str

    def scan(self, names: Sequence[str]) -> Iterator[tuple[Sequence[int], Columns]]:
        """Some columns, a chunk of rows at a time, with the rows' line numbers."""

    def take(self, names: Sequence[str], rows: NDArray[np.intp]) -> Columns:
        """Some columns of the rows at these places, which ascend."""


class TableMicrodata:
    def __init__(self, opened: Callable[[], Table]) -> None:
        self._opened = opened
        table = opened()
        self.columns, self.decimals = table.columns, table.decimals

    def scan(self, names: Sequence[str]) -> Iterator[tuple[Sequence[int], Columns]]:
        rows = self._opened().rows
        while chunk := list(islice(rows, _CHUNK_ROWS)):
            yield [line for line, _ in chunk], self._columns(names, [cells for _, cells in chunk])

    def take(self, names: Sequence[str], rows: NDArray[np.intp]) -> Columns:
        wanted = set(rows.tolist())
        upto = islice(self._opened().rows, rows[-1] + 1)
        return self._columns(names, [cells for row, (_, cells) in enumerate(upto) if row in wanted])

    def _columns(self, names: Sequence[str], rows: list[list[str]]) -> Columns:
        places = {name: self.columns.index(name) for name in names}
        return {name: [cells[place] for cells in rows] for name, place in places.items()}
