"""A translated survey as an instrument file for a person to read and edit."""

from collections.abc import Mapping
from typing import Any

import tomlkit

from agentsim.util.settings import Keys

_WIDTH = 100
_COMMENTS = {
    "memory": "Personas see their earlier pages, as people do. Each page then pays for all before it.",
    "skipped": "What could not be reproduced, and is NOT in this instrument. Runs record this list.",
    "adapted": "What is asked otherwise than in Qualtrics.",
    "factors": "Each persona gets one level of each.",
    "blocks": "An item names its block, and a block its parent.",
    "items": "In the order in which they are asked.",
    "qualtrics": "For importing people's responses. If you change an item's id or codes, mend its line.",
}


def toml_of(keys: Keys, source: str) -> str:
    """tomlkit writes the values. They are put together here, since its documents are slow to grow."""
    parts = [f"# Converted from the Qualtrics survey {_value(source)}."]
    for key, value in keys.items():
        if key == "items":
            text = "\n\n".join(f"[[items]]\n{_lines(item)}" for item in value)
        elif key == "blocks":
            text = "\n\n".join(_table(["blocks", name], block) for name, block in value.items())
        elif key == "factors":
            text = _table([key], value)
        elif key == "qualtrics":
            tables = [_table([key, "factors", name], own) for name, own in value.get("factors", {}).items()]
            text = "\n\n".join([_table([key, "items"], value["items"]), *tables])
        else:
            text = _lines({key: value})
        parts.append(f"# {_COMMENTS[key]}\n{text}" if key in _COMMENTS else text)
    return "\n\n".join(parts) + "\n"


def _table(names: list[str], keys: Mapping[str, Any]) -> str:
    return f"[{'.'.join(map(_key, names))}]\n{_lines(keys)}".strip()


def _lines(keys: Mapping[str, Any]) -> str:
    return "\n".join(f"{_key(key)} = {_laid_out(value)}" for key, value in keys.items())


def _key(name: str) -> str:
    return tomlkit.key(name).as_string()


def _laid_out(value: Any) -> str:
    if isinstance(value, str) and "\n" in value:
        return '"""\n' + tomlkit.string(value, multiline=True).as_string().removeprefix('"""')
    line = _value(value)
    if isinstance(value, list) and len(line) > _WIDTH:
        return "[\n" + "".join(f"    {_value(one)},\n" for one in value) + "]"
    return line


def _value(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_key(key)} = {_value(one)}" for key, one in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_value, value))}]"
    return str(tomlkit.item(value).as_string())
