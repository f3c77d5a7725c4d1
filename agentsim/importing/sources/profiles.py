"""A conjoint as its data are usually kept: a row for each profile, with 1 on the one that was chosen."""

import logging
from collections.abc import Iterable, Sequence

from agentsim.errors import InputError, listing
from agentsim.importing.cells import mark_of, number_in
from agentsim.importing.layout import column_of_role
from agentsim.importing.levels import as_levels
from agentsim.importing.names import ItemNames
from agentsim.importing.options import ImportOptions
from agentsim.importing.sheet import Column, Sheet
from agentsim.importing.wholes import tick_in
from agentsim.model.instrument import Instrument
from agentsim.model.kinds.conjoint import Conjoint
from agentsim.util.tables.cells import NO_VALUE, bare_name

log = logging.getLogger(__name__)

_TASK = (
    *("task", "taskno", "tasknumber", "taskid", "contestno", "contest"),
    *("choiceset", "set", "round", "trial", "pair", "qes"),
)
_PROFILE = ("profile", "profileno", "profilenumber", "alternative", "alt", "concept", "candidate", "option")
_CHOSEN = ("chosen", "choice", "selected", "picked", "preferred", "y")


def tasks_in(sheet: Sheet, instrument: Instrument, names: ItemNames) -> list[Conjoint]:
    """Those of the conjoint whose attributes are the table's columns, if no column is named for a task."""
    by_outcome: dict[str | None, list[Conjoint]] = {}
    for item in instrument.items:
        if isinstance(item, Conjoint):
            by_outcome.setdefault(item.outcome, []).append(item)
    named = {names.place(name) for name in sheet.columns} if by_outcome else set()
    for tasks in by_outcome.values():
        is_by_task = any(names.place(task.id) in named for task in tasks)
        if not is_by_task and any(_column(sheet.columns, [name]) for name in tasks[0].attributes):
            return tasks
    return []


def adapt(sheet: Sheet, tasks: list[Conjoint], names: ItemNames, options: ImportOptions) -> None:
    """Bring the sheet to a row for each sitting, with a column for each task and for each level shown."""
    first, missing = tasks[0], options.marks()
    sources = {name: _needed(sheet.columns, [name], f"the attribute {name!r}") for name in first.attributes}
    levels = {
        name: as_levels(sheet.columns[column], column, first.attributes[name], missing).cells
        for name, column in sources.items()
    }
    keys = _key_columns(sheet, options)
    free = [name for name in sheet.columns if name not in (*sources.values(), *keys)]
    task_column, profile_column = _column(free, _TASK), _column(free, _PROFILE)
    free = [name for name in free if name not in (task_column, profile_column)]
    chosen = _chosen_column(free, first)

    sittings: dict[tuple[str, ...], list[int]] = {}
    for row, key in enumerate(zip(*(sheet.columns[name].cells for name in keys), strict=True)):
        sittings.setdefault(key, []).append(row)
    grids = _grids(sheet, list(sittings.values()), tasks, task_column, profile_column)
    marks = [
        "" if cell.lower() in NO_VALUE or mark_of(cell) in missing else tick_in(cell)
        for cell in sheet.columns[chosen].cells
    ]
    lines = [sheet.lines[rows[0]] for rows in sittings.values()]
    added = {}
    choices = _choices([grid[number] for number in range(len(tasks)) for grid in grids], marks, sheet.lines)
    for number, task in enumerate(tasks):
        added[task.id] = Column(choices[number * len(grids) : (number + 1) * len(grids)], lines)
        for profile, name in task.shown_attributes():
            cells = [levels[name][grid[number][profile - 1]] if grid[number] else "" for grid in grids]
            added[task.column_of(profile, name)] = Column(cells, lines)

    used = {*sources.values(), chosen, *filter(None, [task_column, profile_column])}
    _collapse(sheet, list(sittings.values()), used, names)
    sheet.lines = lines
    sheet.columns |= added


def _column(columns: Iterable[str], usual: Sequence[str]) -> str | None:
    by_name = {bare_name(name): name for name in columns}
    return next((by_name[name] for name in map(bare_name, usual) if name in by_name), None)


def _needed(columns: Iterable[str], usual: Sequence[str], what: str) -> str:
    if column := _column(columns, usual):
        return column
    raise InputError(f"a table with a row for each profile needs a column for {what}; name one {usual[0]!r}")


def _key_columns(sheet: Sheet, options: ImportOptions) -> list[str]:
    keys = [column_of_role(role, sheet, options, sheet.columns) for role in ("id", "condition", "repeat")]
    if keys[0] is None:
        raise InputError("a table with a row for each profile needs a column id; add it, or name it with id")
    return [key for key in keys if key]


def _chosen_column(free: list[str], task: Conjoint) -> str:
    usual = ["chosen", task.outcome or "", *_CHOSEN]
    alike = [name for name in free if name.startswith(_CHOSEN[:3])]
    return _needed(free, usual + alike if len(alike) == 1 else usual, "which profile was chosen, as 1 or 0")


def _grids(
    sheet: Sheet, sittings: list[list[int]], tasks: list[Conjoint], task: str | None, profile: str | None
) -> list[list[list[int]]]:
    """For each sitting and task, the rows of its profiles in order. Where no column says, as they come."""
    size, grids = tasks[0].profiles, []
    task_places = _places(sheet.columns[task].cells, len(tasks)) if task else {}
    profile_places = _places(sheet.columns[profile].cells, size) if profile else {}
    for rows in sittings:
        by_task: dict[str, list[int]] = {}
        for number, row in enumerate(rows):
            name = sheet.columns[task].cells[row] if task else str(number // size)
            by_task.setdefault(name, []).append(row)
        if len(by_task) > len(tasks):
            raise InputError(
                f"line {sheet.lines[rows[0]]}: this respondent has {len(by_task)} tasks, and the conjoint "
                f"{len(tasks)}; raise its tasks, or name the column that tells the rows apart with repeat"
            )
        grid: list[list[int]] = [[] for _ in tasks]
        for number, (name, own) in enumerate(by_task.items()):
            places = list(range(len(own)))
            if profile and profile_places:
                places = [profile_places[sheet.columns[profile].cells[row]] for row in own]
            if sorted(places) != list(range(size)):
                raise InputError(
                    f"line {sheet.lines[own[0]]}: this task does not have one row for each of its {size} "
                    "profiles; mend its rows, or the conjoint's profiles"
                )
            grid[task_places.get(name, number)] = [row for _, row in sorted(zip(places, own, strict=True))]
        grids.append(grid)
    return grids


def _places(cells: list[str], count: int) -> dict[str, int]:
    """For names such as 1, 2 or A, B. None for those that run on through the table, and so are no places."""
    names = sorted(set(cells), key=lambda name: (number_in(name) or 0, name))
    if all(number_in(name) in range(1, count + 1) for name in names):
        return {name: int(number_in(name) or 0) - 1 for name in names}
    return {name: place for place, name in enumerate(names)} if len(names) <= count else {}


def _choices(tasks: list[list[int]], marks: list[str], lines: list[int]) -> list[str]:
    """For each task, the chosen profile's number. Some tables have that itself, on each of its rows."""
    given = [[marks[row] for row in rows] for rows in tasks]
    if all(len(set(own)) <= 1 for own in given) and set(marks) - {"", "0", "1"}:
        return [own[0] if own else "" for own in given]
    for rows, own in zip(tasks, given, strict=True):
        if own.count("1") > 1 or set(own) - {"", "0", "1"}:
            raise InputError(
                f"line {lines[rows[0]]}: this task's profiles are marked {listing(own)}; give 1 to the one "
                "that was chosen, and 0 to the others"
            )
    return [str(own.index("1") + 1) if "1" in own else "" for own in given]


def _collapse(sheet: Sheet, sittings: list[list[int]], used: set[str], names: ItemNames) -> None:
    """What is the same on all of a respondent's rows is theirs. The rest is about profiles."""
    varying = []
    for name, column in sheet.columns.items():
        filled = [[row for row in rows if column.cells[row]] or rows for rows in sittings]
        sheet.columns[name] = column.rows([rows[0] for rows in filled])
        if name in used or any(len({column.cells[row] for row in rows}) > 1 for rows in filled):
            if name not in used and names.place(name) is not None:
                raise InputError(
                    f"{name!r} differs between a respondent's rows, so it is no one answer; mend it"
                )
            sheet.columns[name].cells = [""] * len(sittings)
            sheet.bookkeeping.add(name)
            varying.append(name)
    if left_out := [name for name in varying if name not in used]:
        log.warning("Left out %s, which differ between a respondent's profiles.", listing(left_out))
