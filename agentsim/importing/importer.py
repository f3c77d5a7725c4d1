"""From a wide or long table of answers to a run file."""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from agentsim.engine.enrolment import versions
from agentsim.errors import InputError, listing
from agentsim.importing.answers import Cells, ItemNames, check_all_found
from agentsim.importing.options import ImportKeys, ImportOptions
from agentsim.importing.sources import Source, is_johnsons, johnsons_table, without_qualtrics_rows
from agentsim.model.answers import Missing
from agentsim.model.condition import Imported
from agentsim.model.instrument import Instrument
from agentsim.model.persona import Persona
from agentsim.model.records import Reading, Shown
from agentsim.personas.rows import OWN_COLUMNS, attributes_of, decoded, existing
from agentsim.run import Run
from agentsim.store.writer import Writer, open_writer
from agentsim.util import limits
from agentsim.util.files import PathLike, new_file
from agentsim.util.settings import within
from agentsim.util.tables import read_table, table_of_frame
from agentsim.util.tables.cells import without_formula_guard

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

_ROLES = {
    "id": ("id", "persona_id", "responseid", "respondent", "participant", "case", "persona"),
    "repeat": ("repeat",),
    "condition": ("condition",),
    "profile": ("profile", "persona"),
}
_LONG_VALUES = ("value", "answer", "response")
# Columns of our own exports that describe an answer, not a respondent.
_OF_ANSWERS = ("instrument", "missing_reason", "attempt", "sample", "reason", "text", *OWN_COLUMNS[3:])


@dataclass
class _Respondent:
    line: int
    cells: tuple[str, ...]
    sittings: dict[str, list[Any]] = field(default_factory=dict)


def import_answers(
    table: "PathLike | pd.DataFrame",
    instrument: PathLike | Instrument,
    path: PathLike,
    **options: Unpack[ImportKeys],
) -> Run:
    """Make a new run at `path` from a table with a column for each item, or with `item` and `value`.

    The columns `id`, `repeat`, `condition` and `profile` are those, and the others are attributes.
    The options are described in docs/import-export.md.
    """
    settings = ImportOptions(**options)
    own = instrument if isinstance(instrument, Instrument) else Instrument.load(instrument)
    own = own.in_columns()
    file = Path(table) if isinstance(table, str | os.PathLike) else None
    with new_file(Path(path), replace=False) as draft, open_writer(draft) as store, within(file or "table"):
        if file and is_johnsons(file, len(own.items)):
            source = Source(johnsons_table(file, [item.id for item in own.items]))
            settings = settings.model_copy(
                update={"missing": ["0", *settings.missing], "recoded": settings.recoded is not False}
            )
        else:
            known = {
                *ItemNames(own, settings.prefix).exact,
                "item",
                "value",
                "age",
                "sex",
                "startdate",
                "v1",
                *_ROLES["id"],
            }
            opened = read_table(file, known, settings) if file else table_of_frame(table)  # type: ignore[arg-type]
            source = without_qualtrics_rows(opened)
        _Import(source, own, settings).into(store, file.name if file else "a DataFrame")
        store.add_collection(versions(), {"imported": file and file.name, **settings.stored()})
        store.commit()
    return Run(path)


class _Import:
    def __init__(self, source: Source, instrument: Instrument, options: ImportOptions) -> None:
        self._table = decoded(source.table, options.codes)
        self._instrument, self._options = instrument, options
        columns = self._table.columns
        self._value = next((name for name in _LONG_VALUES if name in columns and "item" in columns), None)
        self._names = ItemNames(instrument, options.prefix)
        self._items = {} if self._value else self._item_columns(source)
        self._roles: dict[str, str] = {}
        for role, usual in _ROLES.items():
            named = getattr(options, role)
            free = [
                name
                for name in usual
                if name in columns and name not in (*self._roles.values(), *self._items)
            ]
            if named or free:
                self._roles[role] = existing(named, columns) if named else free[0]
        private = [] if options.keep_identifying else source.private
        if private:
            log.warning("Dropped the identifying columns %s.", listing(private, 12))
        dropped = {
            *self._roles.values(),
            *self._items,
            *private,
            *source.bookkeeping,
            *(existing(n, columns) for n in options.drop),
        }
        dropped |= {"item", self._value, *_OF_ANSWERS} if self._value else {"instrument", *OWN_COLUMNS[3:]}
        self._attributes = [name for name in columns if name not in dropped]
        self._cells = [Cells(instrument, item, options) for item in instrument.items]

    def _item_columns(self, source: Source) -> dict[str, int]:
        def find() -> dict[str, int]:
            places = {
                name: self._names.place(name, source.questions.get(name, "")) for name in self._table.columns
            }
            return {name: place for name, place in places.items() if place is not None}

        found = find()
        if not found and self._instrument.wording:
            with suppress(InputError):  # wording helps to name the columns, but is not needed
                self._names = ItemNames(self._instrument.worded(), self._options.prefix)
                found = find()
        check_all_found(self._instrument, list(found.values()), self._options)
        for name, place in found.items():
            if (twin := next(other for other in found if found[other] == place)) != name:
                raise InputError(f"the columns {twin!r} and {name!r} are the same item; drop one")
        return found

    def into(self, store: Writer, origin: str) -> None:
        for name, respondents in self._read().items():
            repeats = _in_order({repeat for one in respondents.values() for repeat in one.sittings})
            if len(repeats) > limits.REPEATS or len(repeats) > 2 * max(
                len(one.sittings) for one in respondents.values()
            ):
                raise InputError(
                    "the repeats are not numbered alike for each respondent; number them 1, 2, 3"
                )
            store.define(Imported(name, 1, len(repeats), (self._instrument,), origin))
            store.add_members(name, list(self._personas(respondents)), "given")
            shown = Shown(tuple(range(len(self._instrument.items))))
            store.add_imported(
                [
                    Reading(
                        name,
                        persona,
                        self._instrument.name,
                        0,
                        repeats[repeat],
                        1,
                        None,
                        shown,
                        [Missing.SKIPPED if answer is None else answer for answer in answers],
                    )
                    for persona, one in respondents.items()
                    for repeat, answers in one.sittings.items()
                ]
            )

    def _read(self) -> dict[str, dict[str, _Respondent]]:
        at = {name: place for place, name in enumerate(self._table.columns)}
        keys = [at.get(self._roles.get(role, "")) for role in ("condition", "id", "repeat")]
        own_columns = [at[name] for name in (*self._attributes, *filter(None, [self._roles.get("profile")]))]
        wide = [(at[name], place, self._cells[place]) for name, place in self._items.items()]
        if self._value and keys[1] is None:
            raise InputError("a table with item and value needs a column id; add it, or name it with id")
        conditions: dict[str, dict[str, _Respondent]] = {}
        places: dict[str, int | None] = {}
        for row, (line, cells) in enumerate(self._table.rows, 1):
            if "instrument" in at and cells[at["instrument"]] != self._instrument.name and "repeat" in at:
                continue  # our own exports hold every instrument of a run
            condition, name, repeat = (
                usual if key is None else without_formula_guard(cells[key])
                for key, usual in zip(keys, ("default", str(row), "1"), strict=True)
            )
            try:
                if not (condition and name and repeat):
                    raise InputError("its id, condition or repeat is blank; mend or delete the row")
                if _is_no_respondent(name, cells):
                    raise InputError(f"{name!r} looks like a total or a note; delete the row")
                own = tuple(cells[place] for place in own_columns)
                respondents = conditions.setdefault(condition, {})
                one = respondents.setdefault(name, _Respondent(line, own))
                if len(respondents) > limits.PERSONAS:
                    raise InputError(f"there are more respondents than the limit of {limits.PERSONAS:,}")
                is_new = repeat not in one.sittings
                answers = one.sittings.setdefault(repeat, [None] * len(self._cells))
                if self._value:
                    item = cells[at["item"]]
                    place = (
                        places[item] if item in places else places.setdefault(item, self._names.place(item))
                    )
                    if place is None:
                        raise InputError(
                            f"{self._instrument.name} has no item {item!r}; mend it, or set prefix"
                        )
                    is_new, answers[place] = (
                        answers[place] is None,
                        self._cells[place][cells[at[self._value]]],
                    )
                if not is_new:
                    raise InputError(
                        f"{name!r} has answered before; name the column that tells the rows "
                        "apart, with repeat or condition"
                    )
                for column, place, values in wide:
                    answers[place] = values[cells[column]]
                if own != one.cells:
                    self._merge(one, own, name)
            except InputError as error:
                raise InputError(f"line {line}: {error}") from None
        if not conditions:
            raise InputError(f"there are no rows of answers to {self._instrument.name}; add some")
        if self._value:
            check_all_found(
                self._instrument, [place for place in places.values() if place is not None], self._options
            )
        return conditions

    def _merge(self, one: _Respondent, cells: tuple[str, ...], name: str) -> None:
        """Attributes may be given on just one of a respondent's rows, but may not disagree."""
        for column, was, now in zip([*self._attributes, "profile"], one.cells, cells, strict=False):
            if was and now and was != now:
                raise InputError(
                    f"the {column} of {name!r} is not as on line {one.line}; mend it, or set "
                    f'drop = "{column}"'
                )
        one.cells = tuple(was or now for was, now in zip(one.cells, cells, strict=True))

    def _personas(self, respondents: dict[str, _Respondent]) -> Iterator[Persona]:
        columns = [
            list(map(without_formula_guard, own))
            for own in zip(*(one.cells for one in respondents.values()), strict=True)
        ]
        codes = set(self._options.missing) - {"0"}  # 0 may be a real number of children
        blanked = {
            name: ["" if cell in codes else cell for cell in own]
            for name, own in zip(self._attributes, columns, strict=False)
        }
        attributes = attributes_of(blanked, self._table.decimals)
        for row, name in enumerate(respondents):
            yield Persona(name, columns[-1][row] if "profile" in self._roles else None, next(attributes, {}))


def _is_no_respondent(name: str, cells: list[str]) -> bool:
    """A note under the table stands alone in its row, as does the id of one who answered nothing."""
    is_note = not re.fullmatch(r"[\w.@+-]+", name) and sum(map(bool, cells)) == 1
    return is_note or name.lower() in ("total", "mean", "average", "sum")


def _in_order(repeats: Iterable[str]) -> dict[str, int]:
    """Repeats by any names, such as 0, 1, 2 or t1, t2, as numbers from 1."""
    return {
        name: number for number, name in enumerate(sorted(repeats, key=lambda name: (len(name), name)), 1)
    }
