"""A new study served from the samples of an earlier run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from agentsim.backends.base import Abilities, Price
from agentsim.backends.server_settings import ServerSettings
from agentsim.backends.settings import BackendSettings
from agentsim.errors import InputError, listing
from agentsim.model.calls import Call, Reply
from agentsim.model.condition import Model, Simulated
from agentsim.store.reader import open_reader


class ReplaySettings(ServerSettings):
    """Any other keys choose among the old run's models."""

    kind: str = "replay"
    model: str = ""
    path: Path
    dtype: str | None = None
    revision: str | None = None

    connection_keys = (*ServerSettings.connection_keys, "path")

    def build(self) -> "Replay":
        return Replay(self.path)

    def seen_from(self, folder: Path) -> Self:
        return self.unchecked(path=(folder / self.path.expanduser()).absolute())

    def replayed_run(self) -> Path:
        return self.path

    def conditions(self) -> list[Simulated]:
        with open_reader(self.path) as old:
            return [condition for condition in old.conditions() if isinstance(condition, Simulated)]

    def replayed(self, wanted: BackendSettings, name: str, of_writer: bool) -> tuple[Model, Simulated]:
        """The old run's model that has the keys of `wanted`, and its condition: by choice, that of `name`."""
        offered = []
        for condition in self.conditions():
            if model := condition.writer if of_writer else condition.model:
                offered.append((model, condition))
        keys: dict[str, Any] = wanted.identity() | ({"model": wanted.model} if wanted.model else {})
        fitting = [(model, own) for model, own in offered if keys.items() <= model.identity().items()]
        fitting = [(model, own) for model, own in fitting if own.name == name] or fitting
        if not fitting or any(model.identity() != fitting[0][0].identity() for model, _ in fitting):
            choices = listing(dict.fromkeys(str(model.identity()) for model, _ in offered)) or "none"
            raise InputError(
                f"as its {'writer' if of_writer else 'backend'}, {self.path} has {choices}; set the keys "
                "of one of them, or name the condition as it does"
            )
        model, condition = fitting[0]
        return replace(model, kind=self.kind, address=str(self.path.resolve())), condition


class Replay:
    abilities = Abilities(batch=256, score_batch=256, price=Price(input=0, output=0))

    def __init__(self, path: Path) -> None:
        self._path = path

    async def generate(self, calls: Sequence[Call]) -> list[Reply]:
        replies = []
        with open_reader(self._path) as old:
            samples = {persona: old.samples(persona) for persona in {call.persona for call in calls}}
            for call in calls:
                found = samples[call.persona].get(call.keys[0])
                if found is None:
                    raise InputError(
                        f"{self._path} holds no reply to a request for persona {call.persona!r}; "
                        "replay needs the same personas, seed, wording, prompt and sheet size, "
                        "and no more repeats"
                    )
                number, sample = found
                model, parameters = old.origin(number)
                replies.append(Reply([sample], model, parameters=parameters | {"replayed": True}))
        return replies

    score = generate

    async def close(self) -> None:
        """The old run is open only while a batch is served."""
