"""Turning the cells of a Qualtrics survey's responses into its instrument's codes, where the two differ."""

from collections.abc import Collection, Mapping, Sequence

from agentsim.errors import InputError
from agentsim.importing.cells import mark_of, number_in
from agentsim.importing.options import ImportOptions
from agentsim.importing.qualtrics.columns import Exports
from agentsim.importing.sheet import Column, Sheet
from agentsim.model.exported import ExportedItem
from agentsim.model.item import Item
from agentsim.model.kinds.multi import Multi
from agentsim.util.tables import cell_text, column_name


def recode(sheet: Sheet, exports: Exports, options: ImportOptions) -> None:
    """A column that has labels of its own, as in an SPSS file, is read by those."""
    closed = [
        _Closed(item, exported, column)
        for item, exported in exports
        if item.has_options and (column := sheet.columns.get(column_name(item.id))) and not column.book
    ]
    form = options.exported or _form_of(closed, sheet)
    missing = options.marks()
    for one in closed:
        if form is None and one.is_open_to_doubt():
            raise InputError(
                f"the numbers of {one.item.id} may be its labels or its values, which differ; set "
                'exported = "labels" or exported = "values"'
            )
        one.recode(form == "labels", missing)
    for item, exported in exports:
        if isinstance(item, Multi):
            _mark_ticks(sheet, item, exported)


def _mark_ticks(sheet: Sheet, item: Multi, exported: ExportedItem) -> None:
    """Where each option has a column, a tick may be its label as Qualtrics writes it."""
    for label, code in _labels(item, exported).items():
        if column := sheet.columns.get(column_name(item.column_id(code))):
            ticks = {cell for cell in set(column.cells) if _squeezed(cell) == label and number_in(cell) != 0}
            column.cells = ["1" if cell in ticks else cell for cell in column.cells]


def _codes_of(item: Item) -> Sequence[int]:
    return item.codes or range(1, len(item.labels or ()) + 1)


def _labels(item: Item, exported: ExportedItem) -> dict[str, int]:
    named = {
        label or str(code): code for label, code in zip(item.labels or (), _codes_of(item), strict=False)
    }
    return {_squeezed(label): code for label, code in (named | exported.get("labels", {})).items()}


def _squeezed(label: str) -> str:
    """Qualtrics leaves no space where a label had a line break."""
    return "".join(label.casefold().split())


class _Closed:
    """The column of an item with options."""

    def __init__(self, item: Item, exported: ExportedItem, column: Column) -> None:
        self.item, self._column = item, column
        self.labels = _labels(item, exported)
        self.numbers = exported.get("numbers", {str(code): code for code in _codes_of(item)})
        self._is_renumbered = "numbers" in exported
        self._is_a_list = isinstance(item, Multi)
        self.cells = set(column.cells) - {""}

    def by_label(self, cell: str) -> list[int] | None:
        return self._codes(_squeezed(cell), self.labels)

    def by_number(self, cell: str) -> list[int] | None:
        number = None if self._is_a_list and "," in cell else number_in(cell)
        return self._codes(_squeezed(cell) if number is None else cell_text(number), self.numbers)

    def _codes(self, cell: str, known: Mapping[str, int]) -> list[int] | None:
        if cell in known:
            return [known[cell]]
        return _ticked(cell, known) if self._is_a_list else None

    def is_open_to_doubt(self) -> bool:
        readings = ((self.by_label(cell), self.by_number(cell)) for cell in self.cells)
        return any(one and other and one != other for one, other in readings)

    def recode(self, has_labels: bool, missing: Collection[float | str]) -> None:
        book = {}
        for cell in sorted(self.cells):
            is_a_label = has_labels or number_in(cell.partition(",")[0]) is None
            codes = self.by_label(cell) if is_a_label else self.by_number(cell)
            if mark_of(cell) in missing and not is_a_label:
                book[cell] = "" if self._is_renumbered and not codes else cell
            if codes:
                book[cell] = ",".join(map(str, codes))
            elif self._is_renumbered and not is_a_label and cell not in book:
                raise InputError(
                    f"line {self._column.line_of(cell)}: {cell!r} is the value of no one option of "
                    f"{self.item.id}; export the responses with labels or, if it marks a missing answer, "
                    f'set missing = "{cell}"'
                )
        self._column.cells = [book.get(cell, cell) for cell in self._column.cells]


def _ticked(cell: str, known: Mapping[str, int]) -> list[int] | None:
    """The options of a list with commas, in which a label may have commas of its own."""
    longest_first, codes = sorted(known, key=len, reverse=True), []
    while cell:
        found = next((own for own in longest_first if f"{cell},".startswith(f"{own},")), None)
        if found is None:
            return None
        codes.append(known[found])
        cell = cell[len(found) + 1 :]
    return codes


def _form_of(closed: list[_Closed], sheet: Sheet) -> str | None:
    """One export has labels throughout, or values. A file that was edited may have both."""
    forms = set()
    for one in closed:
        for cell in one.cells:
            is_label, is_value = bool(one.by_label(cell)), bool(one.by_number(cell))
            if is_label != is_value:
                forms.add("labels" if is_label else "values")
    finished = set(sheet.columns["finished"].cells) if "finished" in sheet.columns else set()
    if not forms and finished:
        forms.add("values" if finished <= {"0", "1", ""} else "labels")
    return forms.pop() if len(forms) == 1 else None
