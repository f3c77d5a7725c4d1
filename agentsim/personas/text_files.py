"""A folder of text files, one character each."""

import re
from pathlib import Path

from agentsim.errors import InputError
from agentsim.util import limits
from agentsim.util.files import read_text
from agentsim.util.tables import Table, column_name

_FRONT_MATTER = re.compile(r"\A---\n((?:[\w ]+:.*\n)+)---\n")


def text_files_in(folder: Path) -> list[Path]:
    paths = (path for path in folder.iterdir() if path.suffix.lower() in (".txt", ".md"))
    # Editors and macOS leave hidden twins beside the files.
    return sorted(path for path in paths if path.name[0] not in ".~" and path.stem.upper() != "README")


def table_of_texts(folder: Path, encoding: str | None) -> Table:
    """The file's name is the id. Lines of `name: value` between two `---` at its top are attributes."""
    records = []
    for path in text_files_in(folder):
        text = read_text(path, 4 * limits.TEXT_CHARACTERS, encoding)
        attributes = {}
        if front := _FRONT_MATTER.match(text):
            pairs = (line.partition(":") for line in front[1].splitlines())
            attributes = {column_name(name): value.strip().strip('"') for name, _, value in pairs}
            text = text[front.end() :]
        if not text.strip():
            raise InputError(f"{path.name} is empty; fill it in, or remove it")
        records.append({"id": path.stem, "profile": text.strip()} | attributes)
    if not records:
        raise InputError("the folder has no .txt or .md files; put one in for each character")
    columns = list(dict.fromkeys(name for record in records for name in record))
    return Table(columns, enumerate(([record.get(name, "") for name in columns] for record in records), 1))
