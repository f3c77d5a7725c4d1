"""Which level of a factor a cell means. An import and `effects` must agree on that."""

import re
from collections.abc import Mapping

from agentsim.asking.reading.text import normalised, plain

# A comma before three digits may mark thousands, so such a cell is compared as text.
_NUMBER = re.compile(r"[-+]?(?:\d*\.?\d+|\d+,(?!\d{3}$)\d+)(?:e[-+]?\d{1,2})?")


def level_meant(cell: str, levels: Mapping[str, str]) -> str:
    """By a level's name or by its text, or "" unless the cell is just one of them."""
    if not cell or cell in levels:
        return cell
    spelling = _spelling(cell)
    alike = [name for name, text in levels.items() if spelling in (_spelling(name), _spelling(text))]
    return alike[0] if len(alike) == 1 else ""


def _spelling(text: str) -> float | str:
    """The same for `Low.` and `low`, and for `1.50` and `1,5`."""
    words = " ".join(plain(normalised(text)).split()).rstrip(" .?!")
    if _NUMBER.fullmatch(words):
        return float(words.replace(",", "."))
    return words or text
