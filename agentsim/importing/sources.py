"""Human data as it comes: Qualtrics exports and Johnson's files, brought to a plain table."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path

from agentsim.errors import InputError, listing
from agentsim.util import limits
from agentsim.util.files import check_file
from agentsim.util.tables import Table
from agentsim.util.tables.formats import Row

log = logging.getLogger(__name__)

# Qualtrics' own columns, by their ImportId and by their usual name.
_IDENTIFYING = re.compile(
    r"ipaddress|recipient(?:lastname|firstname|email)|external(?:data)?reference|location(?:latitude|longitude|accuracy)"
    r"|prolific_?pid|(?:mturk|worker)_?id|e-?mail(?:_?address)?"
)
_BOOKKEEPING = ("startdate", "enddate", "recordeddate", "status", "distributionchannel")
_NOT_RESPONSES = {
    "1": "previews",
    "survey preview": "previews",
    "2": "tests",
    "survey test": "tests",
    "8": "spam",
    "spam": "spam",
}
_LEGACY_NAMES = (
    "responseid",
    "responseset",
    "recipientlastname",
    "externalreference",
    "recipientemail",
    "ipaddress",
    "status",
    "startdate",
    "enddate",
    "finished",
)
# Where the country ends in Johnson's fixed-width lines, by the number of items.
_JOHNSON_WIDTHS = {120: 31, 300: 33}


@dataclass(frozen=True)
class Source:
    """`questions` has each column's wording, where the file gives it. `private` is dropped."""

    table: Table
    questions: dict[str, str] = field(default_factory=dict)
    private: list[str] = field(default_factory=list)
    bookkeeping: list[str] = field(default_factory=list)


def without_qualtrics_rows(table: Table) -> Source:
    """Qualtrics puts the questions, and then their ImportIds, in rows under the header."""
    head = list(islice(table.rows, 2))
    is_current = len(head) == 2 and any('"ImportId"' in cell for cell in head[1][1])
    is_legacy = table.columns[:2] == ["v1", "v2"] and bool(head) and head[0][1][0].lower() == "responseid"
    if not is_current and not is_legacy:
        return Source(replace(table, rows=chain(head, table.rows)))
    columns = [*_LEGACY_NAMES, *table.columns[len(_LEGACY_NAMES) :]] if is_legacy else table.columns
    import_ids = head[1][1] if is_current else [""] * len(columns)
    private = [
        name
        for name, import_id in zip(columns, import_ids, strict=True)
        if _IDENTIFYING.fullmatch(name) or _IDENTIFYING.search(import_id.lower())
    ]

    def rows() -> Iterator[Row]:
        skipped: Counter[str] = Counter()
        status = columns.index("status") if "status" in columns else None
        for row in chain(head[1 + is_current :], table.rows):
            if kind := status is not None and _NOT_RESPONSES.get(row[1][status].lower()):
                skipped[kind] += 1
            else:
                yield row
        if skipped:
            log.warning(
                "Left out what Qualtrics marks as %s.",
                listing(f"{kind} ({n})" for kind, n in skipped.items()),
            )

    questions = dict(zip(columns, head[0][1], strict=True))
    return Source(
        Table(columns, rows(), table.decimals), questions, private, [c for c in _BOOKKEEPING if c in columns]
    )


def is_johnsons(path: Path, items: int) -> bool:
    if path.suffix.lower() != ".dat" or items not in _JOHNSON_WIDTHS:
        return False
    check_file(path, limits.TABLE_BYTES)
    with path.open("rb") as file:
        line = file.readline(1_000).rstrip()
    return len(line) > items and line[-items:].isdigit()


def johnsons_table(path: Path, item_ids: list[str]) -> Table:
    """IPIP120.dat or IPIP300.dat: case, sex (1 is male), age, time, country, then a digit an item."""
    start = _JOHNSON_WIDTHS[len(item_ids)]

    def rows() -> Iterator[Row]:
        with path.open(encoding="latin-1") as file:
            for number, line in enumerate(map(str.rstrip, file), 1):
                if len(line) == start + len(item_ids):
                    sex = {"1": "male", "2": "female"}.get(line[6], "")
                    yield (
                        number,
                        [line[:6].strip(), sex, line[7:9].strip(), line[22:start].strip(), *line[start:]],
                    )
                elif line.strip("\x1a"):
                    raise InputError(
                        f"line {number} has {len(line)} characters; in Johnson's files each "
                        f"has {start + len(item_ids)}"
                    )

    return Table(["id", "sex", "age", "country", *item_ids], rows())
