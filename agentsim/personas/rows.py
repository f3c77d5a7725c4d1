"""Rows of a user's table as personas."""

import heapq
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from agentsim.errors import InputError, listing, unknown
from agentsim.model.persona import Persona, sex_word
from agentsim.personas.identifying import identifying, is_kept, say_left_out
from agentsim.personas.ids import resaved
from agentsim.personas.settings import Loading
from agentsim.personas.table_settings import RowSettings, TableSettings
from agentsim.personas.where import Rule, rules_of
from agentsim.util import limits
from agentsim.util.seeds import digest
from agentsim.util.tables import Table, column_name, typed_column
from agentsim.util.tables.cells import Value, without_formula_guard
from agentsim.util.tables.grid import Row

KNOWN_COLUMNS = ("id", "uuid", "persona", "profile", "name", "age", "sex", "gender")
OWN_COLUMNS = ("condition", "persona", "profile", "profile_recipe", "profile_writer", "profile_problem")
_ADDED_BY_AN_EXPORT = {*OWN_COLUMNS, "instrument"} - {"profile"}
_NO_AGE = re.compile(r"(?:19\d\d|20\d\d|9{2,}[6-9]|888|777|-\d+)(?:[.,]0+)?")


def personas_of_table(table: Table, settings: RowSettings, loading: Loading) -> list[Persona]:
    table = decoded(table, settings.codes or {})
    id_column, profile_columns = _roles(table.columns, settings)
    if id_column is None:
        numbered = ((line, [*cells, str(row)]) for row, (line, cells) in enumerate(table.rows, 1))
        id_column, table = "id", replace(table, columns=[*table.columns, "id"], rows=numbered)

    rows: Iterable[Row] = matching(table, rules_of(settings.where or {}, table.columns))
    if settings.n:
        rows = _sample(rows, table.columns.index(id_column), settings.n, loading)
    lines, cells = replace(table, rows=iter(rows)).by_column(limits.PERSONAS)

    others = [name for name in table.columns if name != id_column]
    is_our_export = {"condition", "persona", "profile"} <= set(table.columns)
    if is_our_export:
        cells = {name: list(map(without_formula_guard, column)) for name, column in cells.items()}
        others = [name for name in others if name not in _ADDED_BY_AN_EXPORT]
    if len(profile_columns) == 1:
        others.remove(profile_columns[0])
    if settings.columns is None:
        unwanted = {*table.bookkeeping, *_private_by_question(table.questions, cells, others, settings)}
        others = [name for name in others if name not in unwanted]
    described = attributes_of({name: cells[name] for name in kept(others, settings)}, table.decimals)
    personas = []
    for row, line in enumerate(lines):
        profile = _profile({name: cells[name][row] for name in profile_columns})
        if not cells[id_column][row]:
            raise InputError(f"line {line} has no id; fill it in, or delete the row")
        if not profile and cells[id_column][row].lower() in ("total", "totals", "sum", "mean"):
            raise InputError(f"line {line} is a total, not a persona; delete the row")
        persona = Persona(cells[id_column][row], profile, next(described, {}))
        needs_profile = profile_columns and settings.write is None
        if not persona.profile and (needs_profile or not persona.attributes):
            raise InputError(f"line {line} has no profile; fill it in, or delete the row")
        personas.append(persona)
    return personas


def _sample(rows: Iterable[Row], place: int, n: int, loading: Loading) -> list[Row]:
    """The rows whose ids have the lowest hashes, so that a larger n keeps those already chosen."""
    ids = []

    def rank(row: Row) -> bytes:
        if loading.stored_ids:
            ids.append(row[1][place])
        return digest(loading.seed, row[1][place])

    chosen = heapq.nsmallest(n, rows, key=rank)
    if len(chosen) < n:
        raise InputError(f"n is {n:,}, but only {len(chosen):,} rows qualify; lower n")
    if changed := resaved(ids, loading.stored_ids):
        now, was = min(changed.items())
        raise InputError(
            f"the run's persona {was!r} is now {now!r}, so n would draw other rows; put the ids back (a "
            "spreadsheet keeps them if their column is text), or name a new run file"
        )
    return sorted(chosen)


def _private_by_question(
    questions: Mapping[str, str], cells: Mapping[str, list[str]], names: list[str], settings: RowSettings
) -> list[str]:
    """Columns such as `Q5`, whose question alone shows that they identify. A persona keeps no questions."""
    asked = {name: cells[name] for name in names if name in questions}
    plain = identifying(asked, {})
    private = [
        name
        for name in identifying(asked, questions)
        if name not in plain and not is_kept(name, settings.keep_identifying)
    ]
    say_left_out(private)
    return private


def _roles(columns: list[str], settings: RowSettings) -> tuple[str | None, list[str]]:
    """The columns of the id and of the profile. Our own exports call the id `persona`."""
    profile = [existing(name, columns) for name in settings.profile or []]
    usual: list[str] = [name for name in ("profile", "persona") if name in columns]
    profile = profile or usual[:1]
    ids: list[str] = [name for name in ("id", "uuid", "persona") if name in columns and name not in profile]
    if settings.id:
        ids = [existing(settings.id, columns)]
    if not profile and not {"age", "sex", "name"} & set(columns) and settings.write is None:
        raise InputError(
            f"there is no column 'profile' among {listing(columns)}; rename one, name it with "
            'profile = "COLUMN", or set write = "skeleton" to describe personas by their columns'
        )
    return (ids[0] if ids else None), profile


def _profile(parts: Mapping[str, str]) -> str:
    if len(parts) == 1:
        return next(iter(parts.values()))
    titled = (f"{name.replace('_', ' ').capitalize()}: {text}" for name, text in parts.items() if text)
    return "\n".join(titled)


def existing(name: str, columns: Sequence[str]) -> str:
    column = column_name(name)
    synonym = {"gender": "sex", "sex": "gender"}.get(column, column)
    if column not in columns and synonym in columns:
        return synonym
    if column not in columns:
        raise unknown("column", name, columns)
    return column


def kept(columns: list[str], settings: TableSettings) -> list[str]:
    """The columns that become attributes."""
    return columns if settings.columns is None else [existing(c, columns) for c in settings.columns]


def decoded(table: Table, codes: Mapping[str, Mapping[str, str]]) -> Table:
    """The table with codes turned into words, and sex in one spelling under one name."""
    columns = table.columns
    if "sex" not in columns:
        columns = ["sex" if name == "gender" else name for name in columns]
    books = {columns.index(existing(name, columns)): book for name, book in codes.items()}
    sex = columns.index("sex") if "sex" in columns else None
    age = columns.index("age") if "age" in columns else None

    def rows() -> Iterator[Row]:
        for line, cells in table.rows:
            if age is not None and cells[age] not in books.get(age, ()):
                _check_age(cells[age], line)
            for place, book in books.items():
                cells[place] = book.get(cells[place], cells[place])
            if sex is not None:
                cells[sex] = sex_of(cells[sex], line)
            yield line, cells

    return replace(table, columns=columns, rows=rows())


def _check_age(cell: str, line: int) -> None:
    """A character may be 300 years old, so only what is plainly something else is refused."""
    if _NO_AGE.fullmatch(cell):
        raise InputError(
            f"line {line} has the age {cell}, which looks like a year of birth or a code for no answer; "
            f'mend it, or say what it is, as in codes.age = {{"{cell}" = ""}} for unknown'
        )


def sex_of(cell: str, line: int) -> str:
    # Beside H for hombre, M means mujer.
    if cell.lstrip("-")[:1].isdigit() or cell in ("H", "h"):
        raise InputError(
            f"line {line} gives sex as the code {cell!r}; say what each code means, as in "
            f'codes.sex = {{{cell} = "male", ...}}, with "" for unknown'
        )
    return sex_word(cell)


def matching(table: Table, rules: list[Rule]) -> Iterator[Row]:
    tests = [(table.columns.index(rule.column), rule.allows) for rule in rules]
    any_row = False
    for row in table.rows:
        # A list, not a generator: every rule must see every cell to know the column's values.
        if all([allows(row[1][place]) for place, allows in tests]):  # noqa: C419
            any_row = True
            yield row
    for rule in rules:
        rule.check_words()
    if rules and not any_row:
        raise InputError("no row meets the conditions in where; loosen them")


def attributes_of(cells: Mapping[str, Sequence[str]], decimals: str) -> Iterator[dict[str, Value]]:
    columns = [typed_column(name, column, decimals) for name, column in cells.items()]
    return (dict(zip(cells, values, strict=True)) for values in zip(*columns, strict=True))
