"""The `[backend]` table of a study, and named profiles."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, field_validator, model_validator

from agentsim.errors import InputError
from agentsim.model.calls import Usage
from agentsim.util import limits
from agentsim.util.files import built_in, data_folder, locate
from agentsim.util.settings import Settings, read_toml

_CREDENTIAL = re.compile(r"api[_-]?key|secret|password|authorization|(?:^|access_|auth_)token$", re.I)
_USE_THE_ENVIRONMENT = "put it in an environment variable, and name that in api_key_env"
_SAMPLING = ("temperature", "top_p", "max_tokens", "reasoning_effort")
_ENGINES_OWN = ("model", "messages", "n", "seed", "stream", "response_format")
_ONLY_FOR = {
    "path": ("replay",),
    "replays": ("replay",),
    "device": ("local",),
    "dtype": ("local", "replay"),
    "revision": ("local", "replay"),
    "api_base": ("litellm", "openai-compatible"),
    "api_key_env": ("litellm", "openai-compatible"),
    "extra_body": ("litellm", "openai-compatible", "replay"),
    "reasoning_effort": ("litellm", "openai-compatible", "replay"),
}


def built_in_backends() -> dict[str, Path]:
    return built_in(data_folder("backends"), ".toml")


def backend_table(given: str | Path | Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """A backend's keys, with those of the profile that it names filled in."""
    table = dict(given) if isinstance(given, Mapping) else {"profile": given}
    if "profile" in table:
        name = str(table.pop("profile"))
        if "/" in name and not name.endswith(".toml"):
            raise InputError(f'{name!r} is no profile; to name a model, write {{model = "{name}"}}')
        profile = read_toml(locate("backend", name, built_in_backends(), folder))
        table = {"kind": "litellm"} | profile.get("backend", profile) | table
    return table


class Price(Settings):
    """US dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)

    def of(self, usage: Usage) -> float:
        return (usage.input * self.input + usage.output * self.output) / 1e6


class BackendSettings(Settings):
    kind: Literal["litellm", "openai-compatible", "local", "replay"] = "litellm"
    model: str | None = None

    temperature: float | None = Field(None, ge=0)
    top_p: float | None = Field(None, gt=0, le=1)
    max_tokens: int | None = Field(None, ge=1)
    reasoning_effort: str | None = None
    extra_body: dict[str, JsonValue] | None = None

    api_base: str | None = None
    api_key_env: str | None = None
    concurrency: int = Field(32, ge=1, le=limits.CONCURRENCY)
    requests_per_minute: float | None = Field(None, gt=0)
    tokens_per_minute: float | None = Field(None, gt=0)
    timeout: float = Field(300, gt=0)
    max_n: int = Field(32, ge=1, le=128)
    json_schema: bool = True
    price: Price | None = None

    device: str | None = None
    dtype: Literal["float32", "bfloat16", "float16"] | None = None
    revision: str | None = None

    path: Path | None = None
    replays: str | None = None  # the old run's kind, filled in for a replay

    @classmethod
    def _unknown_key(cls, key: str) -> InputError:
        if _CREDENTIAL.fullmatch(key) or key == "key":
            return InputError(f"a study never holds a key; {_USE_THE_ENVIRONMENT}")
        return super()._unknown_key(key)

    @model_validator(mode="before")
    @classmethod
    def _embedded_model_by_default(cls, data: Any) -> Any:
        if isinstance(data, Mapping) and data.get("kind") == "local" and not data.get("model"):
            return {**data, "model": read_toml(built_in_backends()["embedded"])["model"]}
        return data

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
            raise InputError(f"the address may hold no login or query; {_USE_THE_ENVIRONMENT}")
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise InputError("give a whole address, such as http://127.0.0.1:8000/v1")
        return address.rstrip("/").removesuffix("/chat/completions")

    @field_validator("extra_body")
    @classmethod
    def _holds_only_extras(cls, body: dict[str, Any] | None) -> dict[str, Any] | None:
        for key in body or {}:
            if key in _SAMPLING:
                raise InputError(f"set {key} in [backend] itself")
            if key in _ENGINES_OWN:
                raise InputError(f"agentsim sets {key} itself; remove it")
        if any(_CREDENTIAL.search(key) for key in re.findall(r"'([\w-]+)':", str(body))):
            raise InputError(f"a study never holds a key; {_USE_THE_ENVIRONMENT}")
        return body or None

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        for key, kinds in _ONLY_FOR.items():
            if getattr(self, key) is not None and self.kind not in kinds:
                raise InputError(f"{key} does not apply to kind {self.kind!r}; remove it")
        needs = {"replay": ["path"], "openai-compatible": ["model", "api_base"]}
        for key in needs.get(self.kind, ["model"]):
            if getattr(self, key) is None:
                raise InputError(f"kind {self.kind!r} needs {key}; add it")
        return self

    def seen_from(self, folder: Path) -> Self:
        """With its paths, which count from `folder`, made absolute."""
        changes: dict[str, Any] = {"path": self.path and (folder / self.path.expanduser()).absolute()}
        if self.kind == "local" and self.model and (own := folder / Path(self.model).expanduser()).is_dir():
            changes["model"] = str(own.absolute())
        return self.model_copy(update=changes)

    def sampling(self) -> dict[str, Any]:
        """The sampling parameters that the user set."""
        return {key: value for key in _SAMPLING if (value := getattr(self, key)) is not None}

    def identity(self) -> dict[str, Any]:
        """Everything that makes replies unlike. The endpoint and the pace do not."""
        keys = ("model", *_SAMPLING, "extra_body", "dtype", "revision")
        return {key: value for key in keys if (value := getattr(self, key)) is not None}
