"""The names of a wide export's columns, which an import must find again."""

KEYS = ("condition", "persona", "repeat")


def wide_name(instrument: str, name: str, several: bool) -> str:
    """Two instruments' `i1` must not share a column."""
    if several:
        return f"{instrument.replace('-', '_')}_{name}"
    return f"{name}_answer" if name.lower() in KEYS else name
