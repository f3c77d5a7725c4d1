"""The `[backend]` table of a study: what every kind has."""

import re
from abc import abstractmethod
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field, SecretStr

from agentsim.backends.base import Abilities, Backend, Price
from agentsim.backends.kinds import BACKEND_KINDS
from agentsim.errors import InputError
from agentsim.model.condition import SAMPLING, Model
from agentsim.util import limits
from agentsim.util.settings import Settings

CREDENTIAL = re.compile(r"api[_-]?key|secret|password|authorization|(?:^|access_|auth_)token$", re.I)
USE_THE_ENVIRONMENT = "put it in an environment variable, and name that in api_key_env"
USE_HEADERS_ENV = (
    "a study never holds a header's value; put it in an environment variable, and name that, as in "
    'headers_env = {X-Api-Key = "MY_KEY"}'
)


class BackendSettings(Settings):
    """A kind of backend subclasses this, with its own keys and its `build`.

    Each of its keys is taken to change the replies, and is stored, unless `connection_keys` names it.
    """

    kind: str
    model: str
    concurrency: int = Field(32, ge=1, le=limits.CONCURRENCY)
    requests_per_minute: float | None = Field(None, gt=0)
    tokens_per_minute: float | None = Field(None, gt=0)
    price: Price | None = None
    outage_minutes: float = Field(20, ge=0)
    reported_as: tuple[str, ...] = ()

    connection_keys: ClassVar[tuple[str, ...]] = ()
    libraries: ClassVar[tuple[str, ...]] = ()  # whose versions a run records
    is_in_process: ClassVar[bool] = False  # so it gives all of a persona's probabilities in one call

    @abstractmethod
    def build(self) -> Backend:
        """A backend that is ready to call: its key, libraries and model files are all there."""

    def abilities(self) -> Abilities:
        """What it could do, for a plan. A kind whose `build` needs a key or a download overrides this."""
        return self.build().abilities

    def address(self) -> str | None:
        """Where the model is reached. Two conditions share replies only if this is the same."""
        keys = self.model_dump(mode="json", include=set(self.connection_keys) - self.secret_keys())
        return f"{self.kind} {keys}"

    def seen_from(self, folder: Path) -> Self:
        """With its paths, which count from `folder`, made absolute."""
        return self

    def replayed_run(self) -> Path | None:
        """The run file whose replies it serves, if it calls no model."""
        return None

    def for_writing(self) -> Self:
        """As the writer of profiles, where none is named."""
        return self

    def identity(self) -> dict[str, Any]:
        """All but the model's name that makes replies unlike. The connection and the pace do not."""
        others = {*BackendSettings.model_fields, *self.connection_keys, *self.secret_keys()}
        return self.model_dump(mode="json", exclude=others, exclude_none=True)

    def record(self) -> Model:
        return Model(
            self.kind,
            self.model,
            self.identity(),
            self.address(),
            is_in_process=self.is_in_process,
            reported_as=list(self.reported_as),
        )

    def secret_keys(self) -> set[str]:
        """Those that a run never stores."""
        return {key for key, value in self if isinstance(value, SecretStr) or CREDENTIAL.fullmatch(key)}

    @classmethod
    def _unknown_key(cls, key: str) -> InputError:
        if CREDENTIAL.fullmatch(key) or key == "key":
            return InputError(f"a study never holds a key; {USE_THE_ENVIRONMENT}")
        if key in ("headers", "extra_headers", "default_headers"):
            return InputError(USE_HEADERS_ENV)
        if any(key in BACKEND_KINDS[name].model_fields for name in BACKEND_KINDS.built_in):
            kind = cls.model_fields["kind"]
            which = "this kind" if kind.is_required() else f"kind {kind.default!r}"
            return InputError(f"{key} does not apply to {which}; remove it")
        return super()._unknown_key(key)


class ChatSettings(BackendSettings):
    """What the built-in kinds share."""

    temperature: float | None = Field(None, ge=0)
    top_p: float | None = Field(None, gt=0, le=1)
    max_tokens: int | None = Field(None, ge=1)

    timeout: float = Field(300, gt=0)
    max_n: int = Field(32, ge=1, le=128)
    json_schema: bool = True

    connection_keys: ClassVar[tuple[str, ...]] = ("timeout", "max_n", "json_schema")

    def address(self) -> str | None:
        return None

    def for_writing(self) -> Self:
        """Without a token limit that was meant for answers."""
        return self.unchecked(max_tokens=None)

    def sampling(self) -> dict[str, Any]:
        """The sampling parameters that the user set."""
        return {key: value for key in SAMPLING if (value := getattr(self, key, None)) is not None}
