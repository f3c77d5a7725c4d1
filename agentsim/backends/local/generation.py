"""Text from a batch of prompts, each row sampled from its own seed.

The text is written in short stretches. Between them, finished rows leave the batch, and the cache gets
room for the next stretch. Left alone, transformers computes every row until the longest ends, and copies
the whole cache at each token.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import NamedTuple

import torch
from transformers import GenerationConfig, LogitsProcessor, StoppingCriteria, TopPLogitsWarper

from agentsim.backends.local.attention import STRETCH, cache_with_room, grouped_attention
from agentsim.backends.local.model import ChatModel, Stopped


class Start(NamedTuple):
    tokens: list[int]
    seed: int
    most_new: int


class Continuation(NamedTuple):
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


@torch.inference_mode()
def write(
    model: ChatModel, prompts: list[Start], temperature: float, top_p: float | None
) -> list[Continuation]:
    network = model.network
    own_ends = network.generation_config.eos_token_id
    candidates = [*(own_ends if isinstance(own_ends, list) else [own_ends]), model.tokenizer.eos_token_id]
    ends = [token for token in candidates if token is not None]
    # The model's own top-k and repetition penalty would change the sampling without a record.
    network.generation_config = GenerationConfig(
        eos_token_id=ends, pad_token_id=ends[0], return_dict_in_generate=True
    )

    # In stretches every row has some padding, or transformers would drop the mask that hides the room.
    width = max(len(prompt.tokens) for prompt in prompts) + (1 if model.has_plain_attention else 0)
    padding = torch.tensor([width - len(prompt.tokens) for prompt in prompts], device=model.device)
    padded = [[ends[0]] * (width - len(prompt.tokens)) + prompt.tokens for prompt in prompts]
    tokens = torch.tensor(padded, device=model.device)
    generators = [torch.Generator().manual_seed(prompt.seed) for prompt in prompts]
    longest = max(prompt.most_new for prompt in prompts)
    # Not every recurrent model can take up its state again, so those write in one stretch.
    stretch, chunk, cache = longest, None, None
    if model.has_plain_attention:
        # Read all at once, a batch's prompts would take several times the memory of their cache.
        stretch, chunk = STRETCH, max(1, model.pass_tokens // len(prompts))
        cache = cache_with_room(network, width, longest)
    written: dict[int, Continuation] = {}
    while rows := [row for row in range(len(prompts)) if row not in written]:
        choice = _SeededChoice([generators[row] for row in rows], temperature, top_p)
        is_text = torch.arange(tokens.shape[1], device=model.device) >= padding[rows, None]
        is_first = tokens.shape[1] == width
        with grouped_attention(network) if not is_first and model.device.type == "cpu" else nullcontext():
            output = network.generate(
                tokens,
                attention_mask=is_text.long(),
                cache=cache,
                max_new_tokens=stretch,
                prefill_chunk_size=chunk if is_first else None,
                logits_processor=[choice] if temperature else [],
                stopping_criteria=[_RowLimits(model, [width + prompts[row].most_new for row in rows])],
            )
        for row, new in zip(rows, output.sequences[:, width:].tolist(), strict=True):
            new = new[: prompts[row].most_new]
            end = next((place for place, token in enumerate(new) if token in ends), None)
            if end is not None or len(new) == prompts[row].most_new:
                written[row] = Continuation(new[:end], end is not None)
        if going := [place for place, row in enumerate(rows) if row not in written]:
            tokens, cache = output.sequences[going], output.cache
            cache.reorder_cache(torch.tensor(going))
    return [written[row] for row in range(len(prompts))]
