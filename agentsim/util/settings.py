"""The base of everything that users write, in Python or in TOML."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from agentsim.errors import InputError, unknown
from agentsim.util import limits
from agentsim.util.files import read_text


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _split(value: Any) -> Any:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else _listed(value)


def _switch_or_split(value: Any) -> Any:
    if str(value).lower() in ("true", "false", "yes", "no", "1", "0"):
        return value
    return _split(value)


Keys = dict[str, Any]  # a table of a study, before it is validated
ONE_OR_SEVERAL = BeforeValidator(_listed)
Names = Annotated[list[str], BeforeValidator(_split)]
AllOrNames = Annotated[bool | list[str], BeforeValidator(_switch_or_split)]


class Settings(BaseModel):
    """A frozen model whose faults surface as one `InputError` line."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    def __init__(self, /, **data: Any) -> None:
        try:
            super().__init__(**{key: _plain_path(value) for key, value in data.items()})
        except ValidationError as error:
            # Pydantic's own text repeats the input, which may hold a pasted credential.
            raise InputError(_first_fault(error)) from None

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if isinstance(data, Mapping):
            for key in data:
                if key not in cls.model_fields:
                    raise cls._unknown_key(key)
        return data

    @classmethod
    def _unknown_key(cls, key: str) -> InputError:
        return unknown("key", key, cls.model_fields)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """A copy, in which changes are checked and take effect as if it had been made with them."""
        copy = super().model_copy(deep=deep)
        return type(self)(**copy.given() | dict(update)) if update else copy

    def unchecked(self, **changes: Any) -> Self:
        """A copy with changes that the caller knows to be valid."""
        return super().model_copy(update=changes)

    def given(self) -> Keys:
        """The keys that were set, with their values."""
        return {key: getattr(self, key) for key in type(self).model_fields if key in self.model_fields_set}

    def stored(self) -> dict[str, Any]:
        """The settings as JSON values, without those that are unset."""
        return self.model_dump(mode="json", exclude_none=True)


def _plain_path(value: Any) -> Any:
    """Whatever stands for a path, such as a `Run`, as a `Path`."""
    return Path(value) if isinstance(value, os.PathLike) else value


def _first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    place = ""
    for step in fault["loc"]:
        if isinstance(step, int):
            place += f" {step + 1}"
        elif "[" not in step and step not in ("str", "int", "float", "bool"):  # not a union's branch
            place += f".{step}" if place else step
    if fault["type"] == "missing":
        return f"the key {place!r} is missing; add it"
    context = fault.get("ctx", {})
    if "error" in context:
        message = str(context["error"])
    else:
        message = fault["msg"].replace("Input should", "should")
        if isinstance(fault["input"], str | int | float):
            message += f", not {fault['input']!r:.60}"
    return f"{place}: {message}" if place else message


@contextmanager
def within(place: object) -> Iterator[None]:
    """Say where an `InputError` arose."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, limits.SETTINGS_BYTES))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Text needs straight quotes around it, and a "
            "Windows path needs forward slashes"
        ) from None
