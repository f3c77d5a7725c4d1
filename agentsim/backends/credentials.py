"""Keys come from the environment and never leave in a message or a run file."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from agentsim.errors import InputError

_SECRET_VARIABLE = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD)(?:_ID)?$", re.I)
# Shorter values are placeholders such as EMPTY, and hiding them would garble ordinary words.
_SHORTEST_SECRET = 8
_COULD_BE_SAID = re.compile(r"[a-z]{1,15}(?:[ -][a-z]{1,15})?|\d{1,9}", re.I)

_SECRET_WORD = re.compile(
    r"api.?key|secret|passw|credential|signature|cookie|bearer|authori[sz]ation"
    r"|(?<![a-z])(?:(?<!cache_)key|auth|pass|pwd|jwt|(?<!eos_)(?<!bos_)token(?!_))(?![a-z])",
    re.I,
)
_KEY_LIKE = re.compile(
    r"^(?:sk|pk|rk|hf|gsk|xai|ghp)[-_]\S{6}|^(?:bearer|basic) \S+$|://[^/\s]*@|[?&](?:key|token|sig)="
    r"|(?<![a-z\d])(?=[a-z\d]{8})(?:[a-z]*\d+[a-z]+\d|[a-z]{6,}\d{3}|\d{3,}[a-z]{6})|[a-z\d]{24}",
    re.I,
)


def named_key(variable: str | None, setting: str = "api_key_env") -> str | None:
    if variable is None:
        return None
    key = os.environ.get(variable, "").strip()
    if not key:
        raise missing_key(variable, setting)
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds a character that no key has; copy the key again")
    return key


def named_values(variables: Mapping[str, str] | None, setting: str) -> dict[str, str]:
    """For a table from names to environment variables, the table of their values."""
    return {name: str(named_key(variable, setting)) for name, variable in (variables or {}).items()}


def missing_key(variable: str, setting: str = "api_key_env") -> InputError:
    return InputError(
        f"the API key is missing: set the environment variable {variable}, or name another in "
        f"backend.{setting}"
    )


def holds_a_secret(table: Mapping[str, Any]) -> bool:
    """Whether any text in the table is named as a key, looks like one, or is one in the environment."""
    secrets = _secrets_of_the_environment()
    for name, text in _texts(table, ""):
        is_one_word = len(text.split()) == 1 and len(text) >= _SHORTEST_SECRET
        if _SECRET_WORD.search(name) or _KEY_LIKE.search(text) or (is_one_word and _SECRET_WORD.search(text)):
            return True
        if any(secret in text and not _COULD_BE_SAID.fullmatch(secret) for secret in secrets):
            return True
    return False


def _texts(value: Any, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, Mapping):
        for key, part in value.items():
            yield from _texts(part, f"{name} {key}")
    elif isinstance(value, list):
        for part in value:
            yield from _texts(part, name)


def _secrets_of_the_environment() -> list[str]:
    values = (value.strip() for name, value in os.environ.items() if _SECRET_VARIABLE.search(name))
    return [value for value in values if len(value) >= _SHORTEST_SECRET]


class Redactor:
    """Hides secrets, since servers echo keys. It is given those that requests carry."""

    def __init__(self, *sent: str | None) -> None:
        # A server may echo just the second word of "Bearer KEY".
        own = {part for value in sent if value for part in (value.strip(), *value.split()[-1:])}
        own = {secret for secret in own if len(secret) >= _SHORTEST_SECRET}
        self._in_errors = sorted({*own, *_secrets_of_the_environment()}, key=len, reverse=True)
        self._in_replies = [s for s in self._in_errors if s in own and not _COULD_BE_SAID.fullmatch(s)]

    def __call__(self, error: str) -> str:
        """An error's text without any secret of the environment."""
        return _hidden(error, self._in_errors)

    def reply(self, text: str) -> str:
        """A reply is data, so it loses only a key that was sent and that is no ordinary word."""
        return _hidden(text, self._in_replies)


def _hidden(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "[hidden]")
    return text
