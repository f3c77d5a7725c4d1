"""SPSS and Stata files, whose cells are codes that may have labels."""

import codecs
import re
import unicodedata
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from agentsim.errors import InputError
from agentsim.util.tables.cells import cell_text
from agentsim.util.tables.grid import Book, Grid

SUFFIXES = (".sav", ".zsav", ".por", ".dta")
SPSS_NAME_LENGTH, STATA_NAME_LENGTH = 64, 32

_NO_ANSWER = re.compile(
    r"\b(?:(?:don['’]?t|do not) know|dk|refus(?:ed|al)|no (?:answer|response)"
    r"|not (?:applicable|asked|answered)|unanswered"
    r"|iap|inap(?:plicable)?|n/a|prefer not|(?:can['’]?t|cannot) choose|wei(?:ß|ss) nicht|keine angabe"
    r"|verweigert|no sabe|no contesta|ne sait pas|não sabe)\b|^(?:missing|skipped|na)$",
    re.I,
)
_NINES = re.compile(r"-?9+[6-9]")
_RESERVED = re.compile(
    "all|and|by|eq|ge|gt|le|lt|ne|not|or|to|with|aggregate|array|boolean|break|byte|case|catch|class|colvector"
    "|complex|const|continue|default|delegate|delete|do|double|else|eltypedef|end|enum|explicit|export|external"
    "|float|for|friend|function|global|goto|if|in|inline|int|local|long|null|pragma|protected|quad|rowvector"
    r"|short|typedef|typename|using|virtual|str\d*l?",
    re.I,
)


def read_labelled(path: Path, encoding: str | None) -> Grid:
    """What the file itself declares to be missing is blank."""
    import pyreadstat

    suffix = path.suffix.lower()
    readers: dict[str, Any] = {".dta": pyreadstat.read_dta, ".por": pyreadstat.read_por}
    if encoding and suffix == ".por":
        raise InputError("a portable file has an encoding of its own; remove encoding")
    try:
        options = {"encoding": _for_iconv(encoding)} if encoding else {}
        columns, about = readers.get(suffix, pyreadstat.read_sav)(str(path), output_format="dict", **options)
    except LookupError:
        raise InputError(f'unknown encoding {encoding!r}; try "cp1252" or "utf-8"') from None
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        if isinstance(error, UnicodeError) or re.search("encoding|character set", str(error)):
            raise InputError(
                f"its text is not in {encoding or 'the encoding that it declares'}; set encoding, as in "
                '"cp1252" for Western European Windows'
            ) from None
        raise InputError(f"the file cannot be read ({error}); save it again") from None
    rows = (list(map(cell_text, values)) for values in zip(*columns.values(), strict=True))
    return Grid(
        list(columns),
        enumerate(rows, 1),
        questions={place: text for place, text in enumerate(about.column_labels) if text},
        books={
            place: {cell_text(code): cell_text(label) for code, label in book.items()}
            for place, name in enumerate(columns)
            if (book := about.variable_value_labels.get(name))
        },
    )


def _for_iconv(encoding: str) -> str:
    """Python knows more spellings, such as latin-1, than the library that reads these files."""
    return codecs.lookup(encoding).name.replace("iso8859", "iso-8859").replace("mac-roman", "macintosh")


def means_no_answer(label: str) -> bool:
    return _NO_ANSWER.search(label) is not None


def one_reading(cells: Collection[str], book: Book) -> Book:
    """What an attribute's codes stand for: their labels if all have one, and otherwise themselves.

    So "89 or older" leaves the ages numbers. Among numbers, the code for "Refused" is blank.
    """
    if all(cell in book for cell in cells if cell):
        return book
    return {
        code: ""
        for code, label in book.items()
        if means_no_answer(label) or (_NINES.fullmatch(code) and not re.search(r"\d", label))
    }


def valid_names(columns: Iterable[str], longest: int) -> dict[str, str]:
    """For each column, a name that SPSS and Stata allow."""
    names: dict[str, str] = {}
    taken = set()
    for column in columns:
        letters = unicodedata.normalize("NFKD", column).encode("ascii", "ignore").decode()
        stem = re.sub(r"\W", "_", letters).strip("_")
        if not stem[:1].isalpha() or _RESERVED.fullmatch(stem):
            stem = f"v_{stem}"
        name, number = stem[:longest], 1
        while name.lower() in taken:
            number += 1
            name = f"{stem[: longest - 6]}_{number}"
        taken.add(name.lower())
        names[column] = name
    return names
