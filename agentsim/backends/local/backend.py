"""The `local` backend."""

import asyncio
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from agentsim.backends.local import LocalSettings, abilities
from agentsim.backends.local.generation import Start, write
from agentsim.backends.local.model import ChatModel, Stopped
from agentsim.backends.local.scoring import Stem, TooLong, option_probabilities, stems_of, tokens_in
from agentsim.errors import InputError
from agentsim.model.calls import Call, Chat, Reply, Sample, Scoring, Usage
from agentsim.util.seeds import digest

# The most keys and values held while writing. The first keeps the embedded model under 8 GB in all.
_CACHE_BYTES, _CUDA_CACHE_BYTES = 1.1e9, 6e9
# Runs in one process share the loaded weights and the cores.
_ONE_AT_A_TIME = threading.Lock()


class Local:
    def __init__(self, settings: LocalSettings) -> None:
        self._settings = settings
        self._model = ChatModel(settings.model, settings.revision, settings.device, settings.dtype)
        self.abilities = abilities(has_gpu=self._model.device.type != "cpu")

    async def score(self, calls: Sequence[Call]) -> list[Reply]:
        return await self._in_thread(lambda: self._score(calls))

    async def generate(self, calls: Sequence[Call]) -> list[Reply]:
        return await self._in_thread(lambda: self._generate(calls))

    async def close(self) -> None:
        self._model.stopping.set()

    async def _in_thread(self, work: Callable[[], list[Reply]]) -> list[Reply]:
        def alone() -> list[Reply]:
            with _ONE_AT_A_TIME, suppress(Stopped):
                self._model.stopping.clear()
                return work()
            # A new one, without the frames' tensors: freed by the loop's thread at exit, they abort Python.
            raise Stopped

        return await asyncio.to_thread(alone)

    def _score(self, calls: Sequence[Call]) -> list[Reply]:
        replies: dict[int, Reply] = {}
        stems: dict[int, list[Stem]] = {}
        for place, call in enumerate(calls):
            assert isinstance(call.request, Scoring)
            try:
                stems[place] = stems_of(self._model, call.request)
            except TooLong as error:
                replies[place] = self._reply(Sample(str(error), "too_long"), Usage())

        rows = iter(option_probabilities(self._model, [stem for own in stems.values() for stem in own]))
        for place, own in stems.items():
            rounded = [[float(f"{chance:.6g}") for chance in next(rows)] for _ in own]
            if any(math.isnan(sum(row)) for row in rounded):
                raise InputError(f'the model overflows in {self._model.dtype}; set dtype = "float32"')
            # Draws are keyed by this, since the probabilities' last digits depend on the batch.
            scored = digest(self._model.resolved, [stem.tokens for stem in own]).hex()
            replies[place] = self._reply(
                Sample(f"scored {scored}", "stop", rounded), Usage(tokens_in(own), 0)
            )
        return [replies[place] for place in range(len(calls))]

    def _generate(self, calls: Sequence[Call]) -> list[Reply]:
        model, settings = self._model, self._settings
        temperature = 1.0 if settings.temperature is None else settings.temperature
        replies: dict[int, Reply] = {}
        prompts: dict[int, Start] = {}
        prefills = []
        for place, call in enumerate(calls):
            assert isinstance(call.request, Chat)
            # A space at the end would belong to the next token.
            prefills.append(call.request.prefill.rstrip(" "))
            (tokens,) = model.tokens([model.template.prompt(call.request.messages, prefills[-1])])
            wanted = settings.max_tokens or 2 * call.request.reply_tokens + 32
            wanted = min(wanted, call.max_tokens or wanted)
            if room := max(0, min(wanted, model.context - len(tokens))):
                prompts[place] = Start(tokens, call.seed or 0, room)
            else:
                problem = f"{len(tokens):,} tokens do not fit the model's {model.context:,}"
                replies[place] = self._reply(Sample(problem, "too_long"), Usage())

        cache_bytes = _CUDA_CACHE_BYTES if model.device.type == "cuda" else _CACHE_BYTES
        for places in _batches(prompts, cache_bytes / model.cache_bytes):
            batch = write(model, [prompts[place] for place in places], temperature, settings.top_p)
            for place, written in zip(places, batch, strict=True):
                text = model.tokenizer.decode(
                    written.tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False
                )
                prompt = prompts[place]
                replies[place] = self._reply(
                    Sample(prefills[place] + text, "stop" if written.ended else "length"),
                    Usage(len(prompt.tokens), len(written.tokens)),
                    **settings.sampling()
                    | {"temperature": temperature, "seed": prompt.seed, "max_tokens": prompt.most_new},
                )
        return [replies[place] for place in range(len(calls))]

    def _reply(self, sample: Sample, usage: Usage, **parameters: Any) -> Reply:
        hardware = {"dtype": self._model.dtype, "device": self._model.device.type}
        return Reply([sample], self._model.resolved, usage, parameters=parameters | hardware)


def _batches(prompts: dict[int, Start], most_tokens: float) -> Iterator[list[int]]:
    """Prompts of like length together, so that little is padding."""
    batch: list[int] = []
    for place in sorted(prompts, key=lambda place: len(prompts[place].tokens)):
        rows = [*batch, place]
        held = len(rows) * (len(prompts[place].tokens) + max(prompts[row].most_new for row in rows))
        if batch and held > most_tokens:
            yield batch
            batch = []
        batch.append(place)
    if batch:
        yield batch
