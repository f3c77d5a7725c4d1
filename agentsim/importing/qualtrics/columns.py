"""Giving the columns of a Qualtrics survey's responses the ids of its instrument's items."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from agentsim.importing.sheet import Column, Sheet
from agentsim.model.exported import ExportedItem
from agentsim.model.item import Item
from agentsim.model.kinds.multi import Multi
from agentsim.model.kinds.per_option import PerOption
from agentsim.util.tables import column_name
from agentsim.util.tables.platforms.qualtrics import import_id_of
from agentsim.util.tables.table import as_written

_OF_A_QUESTION = re.compile(r"(\w+_)?QID\d+")
_UNASKED = re.compile(r"_(first_click|last_click|page_submit|click_count)$|^(fl_\d+|.+)_do(_|$)")
# The importer would take these for its own, and embedded data often has such names.
_ROLES = ("condition", "repeat", "profile", "persona")

Exports = list[tuple[Item, ExportedItem]]


def rename_columns(sheet: Sheet, exports: Exports, kept: Collection[str]) -> None:
    """Those of timers and of questions that were left out go. The `kept` ones are named in options."""
    finder = _Finder(exports, sheet)
    found = {name: finder.ids_of(name, column) for name, column in sheet.columns.items() if name not in kept}
    taken = {column_name(own) for ids in found.values() for own in ids}
    lacking = {column_name(column.id) for item, _ in exports for column in [item, *item.columns()]} - taken
    columns = {}
    for name, column in sheet.columns.items():
        if ids := found.get(name):
            for own in map(column_name, ids):
                columns[name if own in columns else own] = replace(column)
        elif name in kept or as_written(name) in lacking:
            columns[name] = column
        elif not finder.is_of_no_item(column):
            is_in_the_way = name in taken or name in _ROLES
            columns[f"{name}_field" if is_in_the_way else name] = column
    sheet.columns = columns
    sheet.bookkeeping |= {name for name in columns if name not in taken and _UNASKED.search(name)}


class _Finder:
    def __init__(self, exports: Exports, sheet: Sheet) -> None:
        self._by_id: dict[str, Exports] = {}
        names: dict[str, set[str]] = {}
        for item, exported in exports:
            source = exported.get("id", item.id)
            self._by_id.setdefault(source, []).append((item, exported))
            names.setdefault(column_name(exported.get("name", item.id)), set()).add(source)
        self._by_name = {name: self._by_id[min(own)] for name, own in names.items() if len(own) == 1}
        self._times = Counter(map(as_written, sheet.columns))

    def ids_of(self, name: str, column: Column) -> list[str]:
        """Several, for a question that has an item at each of its places."""
        name = as_written(name)
        if source := import_id_of(column.question):
            # Every survey has a QID1, so the name must fit too.
            fitting = [(item, own) for item, own in self._by_id.get(source, []) if _fits(name, item, own)]
            whole, _, number = source.rpartition("_")
            wholes = [(item, own) for item, own in self._by_id.get(whole, []) if _fits(name, item, own)]
            if wholes and isinstance(wholes[0][0], Multi) and number != "DO":
                number = name.rpartition("_")[2]
        elif self._times[name] == 1:
            fitting = self._by_name.get(name, [])
            whole, _, number = name.rpartition("_")
            wholes = self._by_name.get(whole, [])
        else:
            return []  # their wording may tell them apart
        return [item.id for item, _ in fitting] or list(_option_columns(wholes, number, column.question))

    def is_of_no_item(self, column: Column) -> bool:
        source = import_id_of(column.question)
        return _OF_A_QUESTION.match(source) is not None and source not in self._by_id


def _fits(name: str, item: Item, exported: ExportedItem) -> bool:
    stem = re.sub(r"(_x?-?\d+|_text)+$", "", column_name(exported.get("name", item.id)))
    return name.startswith(stem)


def _option_columns(wholes: Exports, number: str, question: str) -> Iterator[str]:
    for item, exported in wholes:
        if isinstance(item, PerOption) and re.fullmatch(r"x?-?[\d.]+", number):
            labels: Mapping[str, int] = exported.get("labels") or dict(zip(*item.options[:2], strict=True))
            numbers = exported.get("numbers", {str(code): code for code in item.options.codes})
            wording = " ".join(question.split())
            named = [code for label, code in labels.items() if label and wording.endswith(f" - {label}")]
            code = named[0] if len(named) == 1 else numbers.get(number)
            if code is not None:
                yield item.column_id(code)
