"""Hugging Face chat models in this process. Only the submodules import torch."""

from importlib.util import find_spec
from pathlib import Path
from typing import Literal, Self

from pydantic import model_validator

from agentsim.backends.base import Abilities, Backend, Price
from agentsim.backends.settings import ChatSettings
from agentsim.errors import InputError
from agentsim.util.files import data_folder
from agentsim.util.settings import Keys, read_toml


class LocalSettings(ChatSettings):
    kind: str = "local"
    device: str | None = None
    dtype: Literal["float32", "bfloat16", "float16"] | None = None
    revision: str | None = None

    connection_keys = (*ChatSettings.connection_keys, "device")
    libraries = ("torch", "transformers")
    is_in_process = True

    @model_validator(mode="before")
    @classmethod
    def _embedded_model_by_default(cls, keys: Keys) -> Keys:
        if keys.get("model"):
            return keys
        return {**keys, "model": read_toml(data_folder("backends") / "embedded.toml")["model"]}

    def abilities(self) -> Abilities:
        return abilities(has_gpu=False)

    def build(self) -> Backend:
        if not (find_spec("torch") and find_spec("transformers")):
            raise InputError(
                "the local backend needs the extra 'local'; "
                'in agentsim\'s folder, run pip install ".[local]"'
            )
        from agentsim.backends.local.backend import Local

        return Local(self)

    def seen_from(self, folder: Path) -> Self:
        own = folder / Path(self.model).expanduser()
        return self.unchecked(model=str(own.absolute())) if own.is_dir() else self


def abilities(has_gpu: bool) -> Abilities:
    """A batch is stored only when all of it is done, so one of long texts or on a CPU is smaller."""
    return Abilities(
        seed=True,
        batch=32,
        batch_reply_tokens=12_000,
        score_batch=128,
        score_batch_items=4_000 if has_gpu else 60,
        price=Price(input=0, output=0),
    )
