"""Text from a batch of prompts, each row sampled from its own seed.

The text is written in short stretches. Between them, finished rows leave the batch, and the cache gets
room for the next stretch. Left alone, transformers computes every row until the longest ends, and copies
the whole cache at each token.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

import torch
from transformers import (
    Cache,
    DynamicLayer,
    GenerationConfig,
    LogitsProcessor,
    StoppingCriteria,
    TopPLogitsWarper,
)

from agentsim.backends.local.model import ChatModel, Stopped

_STRETCH = 24


class Prompt(NamedTuple):
    tokens: list[int]
    seed: int
    most_new: int


class Written(NamedTuple):
    tokens: list[int]
    ended: bool


class _SeededChoice(LogitsProcessor):  # type: ignore[misc]
    """Adds Gumbel noise, so that the greedy pick is a sample which no other row affects."""

    def __init__(
        self, generators: Sequence[torch.Generator], temperature: float, top_p: float | None
    ) -> None:
        self._generators = generators
        self._temperature = temperature
        self._nucleus = TopPLogitsWarper(top_p) if top_p and top_p < 1 else None

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        scores = scores / self._temperature
        if self._nucleus:
            scores = self._nucleus(input_ids, scores)
        # Drawn on the CPU, so that a seed means the same on every device.
        noise = [torch.rand(scores.shape[1], generator=rng) for rng in self._generators]
        return scores - (-torch.stack(noise).to(scores.device).log()).log()


class _RowLimits(StoppingCriteria):  # type: ignore[misc]
    def __init__(self, model: ChatModel, lengths: list[int]) -> None:
        self._model = model
        self._lengths = torch.tensor(lengths, device=model.device)

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor, **_: object) -> torch.Tensor:
        if self._model.stopping.is_set():
            raise Stopped
        return self._lengths <= input_ids.shape[1]


class _LayerWithRoom(DynamicLayer):  # type: ignore[misc]
    """A layer's keys and values, with room for one stretch to be written in place.

    Attention gets the whole room, since a slice of it would be copied. The mask hides what is unwritten.
    """

    def __init__(self, keys: torch.Tensor, values: torch.Tensor) -> None:
        super().__init__()
        self.lazy_initialization(keys, values)
        self._room = [torch.nn.functional.pad(own, (0, 0, 0, _STRETCH)) for own in (keys, values)]
        self.keys, self.values = (own[..., :-_STRETCH, :] for own in self._room)

    def update(self, keys: torch.Tensor, values: torch.Tensor, *_: Any, **__: Any) -> tuple[Any, Any]:
        start, end = self.get_seq_length(), self.get_seq_length() + keys.shape[-2]
        for room, new in zip(self._room, (keys, values), strict=True):
            room[..., start:end, :] = new
        self.keys, self.values = (own[..., :end, :] for own in self._room)
        return self._room[0], self._room[1]

    def get_mask_sizes(self, query_length: int) -> tuple[int, int]:
        return self._room[0].shape[-2], 0


def _carried_on(cache: Cache, rows: list[int]) -> Cache:
    cache.reorder_cache(torch.tensor(rows))
    for place, layer in enumerate(cache.layers):
        if type(layer) in (DynamicLayer, _LayerWithRoom) and layer.is_initialized:
            cache.layers[place] = _LayerWithRoom(layer.keys, layer.values)
    return cache


@contextmanager
def _eager_attention(network: Any) -> Iterator[None]:
    """For one token at a time on a CPU, plain products are about three times as fast as the fused kernel."""
    usual = network.config._attn_implementation
    network.set_attn_implementation("eager")
    try:
        yield
    finally:
        network.set_attn_implementation(usual)


@torch.inference_mode()
def write(model: ChatModel, prompts: list[Prompt], temperature: float, top_p: float | None) -> list[Written]:
    network = model.network
    own_ends = network.generation_config.eos_token_id
    candidates = [*(own_ends if isinstance(own_ends, list) else [own_ends]), model.tokenizer.eos_token_id]
    ends = [token for token in candidates if token is not None]
    # The model's own top-k and repetition penalty would change the sampling without a record.
    network.generation_config = GenerationConfig(
        eos_token_id=ends, pad_token_id=ends[0], return_dict_in_generate=True
    )

    # In stretches every row has some padding, or transformers would drop the mask that hides the room.
    width = max(len(prompt.tokens) for prompt in prompts) + model.has_plain_attention
    padding = torch.tensor([width - len(prompt.tokens) for prompt in prompts], device=model.device)
    padded = [[ends[0]] * (width - len(prompt.tokens)) + prompt.tokens for prompt in prompts]
    tokens, cache = torch.tensor(padded, device=model.device), None
    generators = [torch.Generator().manual_seed(prompt.seed) for prompt in prompts]
    # Not every recurrent model can take up its state again.
    stretch = _STRETCH if model.has_plain_attention else max(prompt.most_new for prompt in prompts)
    written: dict[int, Written] = {}
    while rows := [row for row in range(len(prompts)) if row not in written]:
        choice = _SeededChoice([generators[row] for row in rows], temperature, top_p)
        is_text = torch.arange(tokens.shape[1], device=model.device) >= padding[rows, None]
        with _eager_attention(network) if cache is not None and model.device.type == "cpu" else nullcontext():
            output = network.generate(
                tokens,
                attention_mask=is_text.long(),
                cache=cache,
                max_new_tokens=stretch,
                logits_processor=[choice] if temperature else [],
                stopping_criteria=[_RowLimits(model, [width + prompts[row].most_new for row in rows])],
            )
        for row, new in zip(rows, output.sequences[:, width:].tolist(), strict=True):
            new = new[: prompts[row].most_new]
            end = next((place for place, token in enumerate(new) if token in ends), None)
            if end is not None or len(new) == prompts[row].most_new:
                written[row] = Written(new[:end], end is not None)
        if going := [place for place, row in enumerate(rows) if row not in written]:
            tokens, cache = output.sequences[going], _carried_on(output.cache, going)
    return [written[row] for row in range(len(prompts))]
