"""Ids that a spreadsheet changed when it saved a file again."""

import re
from collections.abc import Collection, Iterable

_NUMBER = re.compile(r"\+?0*(\d+)(?:[.,]0+)?")


def _as_number(name: str) -> str:
    number = _NUMBER.fullmatch(name)
    return number[1] if number else name


def resaved(ids: Iterable[str], stored: Collection[str]) -> dict[str, str]:
    """For each id that stands in place of a stored one, as `1` does for `001`, the stored id."""
    present = set(ids)
    gone: dict[str, list[str]] = {}
    for name in stored:
        if name not in present:
            gone.setdefault(_as_number(name), []).append(name)
    new = (name for name in present if gone and name not in stored)
    return {name: twins[0] for name in new if len(twins := gone.get(_as_number(name), [])) == 1}
