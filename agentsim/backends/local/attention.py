"""A cache and an attention for writing one token at a time, neither of which copies keys and values."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface, Cache, DynamicCache, DynamicLayer

# The tokens that are written between two changes to the batch.
STRETCH = 24
_GROUPED = "agentsim_grouped"


class _LayerWithRoom(DynamicLayer):  # type: ignore[misc]
    """A layer's keys and values, with room for one stretch to be written in place.

    Attention gets the whole room, since a slice of it would be copied. The mask hides what is unwritten.
    The memory for all stretches is taken once: taken anew for each, it is fragmented to twice its size.
    """

    def __init__(self, prompt_tokens: int, most_new: int) -> None:
        super().__init__()
        self._length = prompt_tokens + STRETCH
        self._longest = self._length + most_new

    def update(self, keys: torch.Tensor, values: torch.Tensor, *_: Any, **__: Any) -> tuple[Any, Any]:
        if not self.is_initialized:
            self.lazy_initialization(keys, values)
            self._memory = [own.new_empty(own[..., 0, :].numel() * self._longest) for own in (keys, values)]
            self._lay_out(keys[..., :0, :], values[..., :0, :])
        start, end = self.get_seq_length(), self.get_seq_length() + keys.shape[-2]
        for room, new in zip(self._room, (keys, values), strict=True):
            room[..., start:end, :] = new
        self.keys, self.values = (own[..., :end, :] for own in self._room)
        return self._room[0], self._room[1]

    def get_mask_sizes(self, query_length: int) -> tuple[int, int]:
        return self._length, 0

    def reorder_cache(self, rows: torch.Tensor) -> None:
        """Keep just these rows, with room for the next stretch."""
        if self.is_initialized:
            self._length = self.get_seq_length() + STRETCH
            self._lay_out(self.keys[rows], self.values[rows])

    def _lay_out(self, keys: torch.Tensor, values: torch.Tensor) -> None:
        self._room = []
        for memory, kept in zip(self._memory, (keys, values), strict=True):
            shape = torch.Size([*kept.shape[:-2], self._length, kept.shape[-1]])
            self._room.append(memory[: shape.numel()].view(shape).zero_())
            self._room[-1][..., : kept.shape[-2], :] = kept
        self.keys, self.values = (own[..., : keys.shape[-2], :] for own in self._room)


def cache_with_room(network: Any, prompt_tokens: int, most_new: int) -> Cache:
    cache = DynamicCache(config=network.config)
    for place, layer in enumerate(cache.layers):
        if type(layer) is DynamicLayer:
            cache.layers[place] = _LayerWithRoom(prompt_tokens, most_new)
    return cache


def _grouped(
    module: object,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    scaling: float | None = None,
    **_: object,
) -> tuple[torch.Tensor, None]:
    """Heads that share their keys are multiplied together, where transformers copies the keys for each."""
    batch, heads, length, size = query.shape
    groups, tokens = key.shape[1:3]
    scores = query.reshape(batch, groups, -1, size) @ key.transpose(2, 3)
    scores = scores.view(batch, heads, length, tokens) * (scaling or size**-0.5)
    if attention_mask is not None:
        scores += attention_mask
    weights = scores.softmax(-1, dtype=torch.float32).to(query.dtype).view(batch, groups, -1, tokens)
    return (weights @ value).view(batch, heads, length, -1).transpose(1, 2).contiguous(), None


AttentionInterface.register(_GROUPED, _grouped)
AttentionMaskInterface.register(_GROUPED, AttentionMaskInterface()["eager"])


@contextmanager
def grouped_attention(network: Any) -> Iterator[None]:
    """In place of the fused kernel, which on a CPU is several times slower for one token at a time."""
    # A private name. Without it, or with an attention of the model's own, nothing is changed.
    if getattr(network.config, "_attn_implementation", None) != "sdpa":
        yield
        return
    network.set_attn_implementation(_GROUPED)
    try:
        yield
    finally:
        network.set_attn_implementation("sdpa")
