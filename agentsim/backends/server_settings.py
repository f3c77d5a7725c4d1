"""The settings of a model that is reached over HTTP."""

import re
from typing import Any, ClassVar
from urllib.parse import urlsplit

from pydantic import JsonValue, field_validator

from agentsim.backends.credentials import holds_a_secret, named_values
from agentsim.backends.settings import USE_HEADERS_ENV, USE_THE_ENVIRONMENT, ChatSettings
from agentsim.errors import InputError
from agentsim.model.condition import SAMPLING

_ENGINES_OWN = ("model", "messages", "n", "seed", "stream", "response_format")


class ServerSettings(ChatSettings):
    reasoning_effort: str | None = None
    extra_body: dict[str, JsonValue] | None = None
    api_base: str | None = None
    api_key_env: str | None = None
    headers_env: dict[str, str] | None = None
    extra_body_env: dict[str, str] | None = None

    connection_keys: ClassVar[tuple[str, ...]] = (
        *ChatSettings.connection_keys,
        "api_base",
        "api_key_env",
        "headers_env",
        "extra_body_env",
    )

    def address(self) -> str | None:
        return self.api_base

    def secret_headers(self) -> dict[str, str]:
        return named_values(self.headers_env, "headers_env")

    def secret_fields(self) -> dict[str, str]:
        return named_values(self.extra_body_env, "extra_body_env")

    @field_validator("api_key_env")
    @classmethod
    def _is_a_variable(cls, name: str | None) -> str | None:
        if name is not None:
            _check_variable(name)
        return name

    @field_validator("headers_env", "extra_body_env")
    @classmethod
    def _names_variables(cls, table: dict[str, str] | None) -> dict[str, str] | None:
        for name, variable in (table or {}).items():
            _check_variable(variable)
            if not re.fullmatch(r"[\w-]+", name, re.ASCII):
                raise InputError("a name may have only letters, digits, - and _")
            if name in (*SAMPLING, *_ENGINES_OWN):
                raise InputError(f"{name} is no secret, and a run must record it; remove it")
        return table or None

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
        if any(key.lower().endswith("headers") for key in body or {}):
            raise InputError(USE_HEADERS_ENV)
        for key, value in (body or {}).items():
            if holds_a_secret({key: value}):
                raise InputError(
                    f"{key} seems to hold a key, and a study never holds one; put it in an environment "
                    "variable, and name that in api_key_env, headers_env or extra_body_env"
                )
        return body or None


def _check_variable(name: str) -> None:
    is_a_name = re.fullmatch(r"[A-Z_][A-Z0-9_]{0,63}|[a-z_]{1,24}", name)
    if not is_a_name or re.fullmatch(r"(?=.*\d)[A-Z0-9]{16,}", name):
        raise InputError("give the name of an environment variable, such as MY_KEY, not a key")
