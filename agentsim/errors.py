"""The errors that users meet. Each message is one line that names the cause and the fix."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches


class AgentsimError(Exception):
    """Base of every error that agentsim raises on purpose."""


class InputError(AgentsimError, ValueError):
    """Something that the user gave is wrong. Commands exit with status 2."""


class RunStopped(AgentsimError):
    """Collection ended early, and running it again resumes. Commands exit with status 1."""


class HubUnavailable(RunStopped):
    """A model or a data set could not be downloaded."""


def unknown(what: str, name: object, choices: Iterable[str]) -> InputError:
    """An error for a name that is not among `choices`, with the nearest one if there is any."""
    known = [str(choice) for choice in choices]
    if near := get_close_matches(str(name).lower(), known, n=1):
        return InputError(f"unknown {what} {name!r}; did you mean {near[0]!r}?")
    return InputError(f"unknown {what} {name!r}; choose from {listing(known, 25)}")


def check_known(what: str, names: Iterable[object], choices: Collection[str]) -> None:
    """Refuse the first of `names` that is not among `choices`."""
    for name in names:
        if name not in choices:
            raise unknown(what, name, choices)


def listing(values: Iterable[object], most: int = 5) -> str:
    """The first few values, separated by commas."""
    names = [str(value) for value in values]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
