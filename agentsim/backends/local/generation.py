"""Text from a batch of prompts, each row sampled from its own seed."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from transformers import GenerationConfig, LogitsProcessor, StoppingCriteria, TopPLogitsWarper

from agentsim.backends.local.model import ChatModel, Stopped


class Prompt(NamedTuple):
    tokens: list[int]
    seed: int
    most_new: int


class Written(NamedTuple):
    tokens: list[int]
    ended: bool


class _SeededChoice(LogitsProcessor):  # type: ignore[misc]
    """Adds Gumbel noise, so that the greedy pick is a sample which no other row affects."""

    def __init__(self, seeds: Sequence[int], temperature: float, top_p: float | None) -> None:
        self._generators = [torch.Generator().manual_seed(seed) for seed in seeds]
        self._temperature = temperature
        self._nucleus = TopPLogitsWarper(top_p) if top_p and top_p < 1 else None

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        scores = scores / self._temperature
        if self._nucleus:
            scores = self._nucleus(input_ids, scores)
        noise = [torch.rand(scores.shape[1], generator=rng) for rng in self._generators]
        return scores - (-torch.stack(noise).log()).log().to(scores.device)


class _RowLimits(StoppingCriteria):  # type: ignore[misc]
    def __init__(self, model: ChatModel, lengths: list[int]) -> None:
        self._model = model
        self._lengths = torch.tensor(lengths, device=model.device)

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor, **_: object) -> torch.Tensor:
        if self._model.stopping.is_set():
            raise Stopped
        return self._lengths <= input_ids.shape[1]


@torch.inference_mode()
def write(model: ChatModel, prompts: list[Prompt], temperature: float, top_p: float | None) -> list[Written]:
    network = model.network
    own_ends = network.generation_config.eos_token_id
    candidates = [*(own_ends if isinstance(own_ends, list) else [own_ends]), model.tokenizer.eos_token_id]
    ends = [token for token in candidates if token is not None]
    # The model's own top-k and repetition penalty would change the sampling without a record.
    network.generation_config = GenerationConfig(eos_token_id=ends, pad_token_id=ends[0])

    width = max(len(prompt.tokens) for prompt in prompts)
    padded = [[ends[0]] * (width - len(prompt.tokens)) + prompt.tokens for prompt in prompts]
    mask = [[0] * (width - len(prompt.tokens)) + [1] * len(prompt.tokens) for prompt in prompts]
    choice = _SeededChoice([prompt.seed for prompt in prompts], temperature, top_p)
    output = network.generate(
        torch.tensor(padded, device=model.device),
        attention_mask=torch.tensor(mask, device=model.device),
        max_new_tokens=max(prompt.most_new for prompt in prompts),
        logits_processor=[choice] if temperature else [],
        stopping_criteria=[_RowLimits(model, [width + prompt.most_new for prompt in prompts])],
    )
    written = []
    for prompt, row in zip(prompts, output[:, width:].tolist(), strict=True):
        row = row[: prompt.most_new]
        end = next((place for place, token in enumerate(row) if token in ends), None)
        written.append(Written(row[:end], end is not None))
    return written
