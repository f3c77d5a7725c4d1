"""Keys come from the environment and never leave in a message or a run file."""

import os
import re

from agentsim.errors import InputError

_SECRET_NAME = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD)(?:_ID)?$", re.I)
# Shorter values are placeholders such as EMPTY, and hiding them would garble ordinary words.
_SHORTEST_SECRET = 8


def named_key(variable: str | None) -> str | None:
    if variable is None:
        return None
    key = os.environ.get(variable, "").strip()
    if not key:
        raise missing_key(variable)
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds a character that no key has; copy the key again")
    return key


def missing_key(variable: str) -> InputError:
    return InputError(
        f"the API key is missing: set the environment variable {variable}, or name another in "
        "backend.api_key_env"
    )


class Redactor:
    """Hides every secret of the environment, since servers echo keys in their errors."""

    def __init__(self, key: str | None) -> None:
        values = {value.strip() for name, value in os.environ.items() if _SECRET_NAME.search(name)}
        secrets = [value for value in values | {key or ""} if len(value) >= _SHORTEST_SECRET]
        self._secrets = sorted(secrets, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        return text
