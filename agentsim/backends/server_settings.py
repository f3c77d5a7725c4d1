"""The settings of a model that is reached over HTTP."""

import re
from typing import Any, ClassVar
from urllib.parse import urlsplit

from pydantic import JsonValue, field_validator

from agentsim.backends.settings import CREDENTIAL, USE_THE_ENVIRONMENT, ChatSettings
from agentsim.errors import InputError
from agentsim.model.condition import SAMPLING

_ENGINES_OWN = ("model", "messages", "n", "seed", "stream", "response_format")


class ServerSettings(ChatSettings):
    reasoning_effort: str | None = None
    extra_body: dict[str, JsonValue] | None = None
    api_base: str | None = None
    api_key_env: str | None = None

    connection_keys: ClassVar[tuple[str, ...]] = (*ChatSettings.connection_keys, "api_base", "api_key_env")

    def address(self) -> str | None:
        return self.api_base

    @field_validator("api_key_env")
    @classmethod
    def _is_a_variable(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]{0,63}|[a-z_]{1,24}", name):
            raise InputError("give the name of an environment variable, such as MY_KEY, not a key")
        return name

    @field_validator("api_base")
    @classmethod
    def _is_a_bare_address(cls, address: str | None) -> str | None:
        if address is None:
            return None
        parts = urlsplit(address)
        if "@" in parts.netloc or parts.query:
            raise InputError(f"the address may hold no login or query; {USE_THE_ENVIRONMENT}")
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise InputError("give a whole address, such as http://127.0.0.1:8000/v1")
        return address.rstrip("/").removesuffix("/chat/completions")

    @field_validator("extra_body")
    @classmethod
    def _holds_only_extras(cls, body: dict[str, Any] | None) -> dict[str, Any] | None:
        for key in body or {}:
            if key in SAMPLING:
                raise InputError(f"set {key} in [backend] itself")
            if key in _ENGINES_OWN:
                raise InputError(f"agentsim sets {key} itself; remove it")
        if any(CREDENTIAL.search(key) for key in re.findall(r"'([\w-]+)':", str(body))):
            raise InputError(f"a study never holds a key; {USE_THE_ENVIRONMENT}")
        return body or None
