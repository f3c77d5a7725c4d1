"""A new study served from the samples of an earlier run."""

from collections.abc import Sequence
from pathlib import Path

from agentsim.backends.base import Abilities
from agentsim.backends.settings import Price
from agentsim.errors import InputError
from agentsim.model.calls import Call, Reply
from agentsim.store.reader import open_reader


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
