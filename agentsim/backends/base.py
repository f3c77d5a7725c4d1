"""What the engine needs from a backend."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from pydantic import Field

from agentsim.model.calls import Call, Reply, Usage
from agentsim.util.settings import Settings


class Price(Settings):
    """US dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)

    def of(self, usage: Usage) -> float:
        return (usage.input * self.input + usage.output * self.output) / 1e6


@dataclass(frozen=True)
class Abilities:
    """What a backend believes that it can do. The engine gives up what a server then refuses."""

    max_n: int = 1
    seed: bool = False
    schema: bool = False
    logprobs: bool = True
    batch: int = 1
    batch_reply_tokens: float = math.inf
    score_batch: int = 1
    score_batch_items: float = math.inf
    concurrency: int = 1
    price: Price | None = None
    neutral_sampling: bool = False  # it acts on `Call.is_neutral`
    hides_tokens: bool = False  # it may bill more than a reply's text shows, up to the call's cap
    thinking_tokens: int = 0  # set aside for thought, so a cap must be larger
    outlives_run: bool = False  # a later run collects what is in flight


class Backend(Protocol):
    abilities: Abilities

    async def generate(self, calls: Sequence[Call]) -> list[Reply]:
        """A reply for each call, in order. A request that fails raises `Fault`."""

    async def close(self) -> None:
        """Let go of connections and end any work in progress. The backend may be used again."""


@runtime_checkable
class Scorer(Protocol):
    async def score(self, calls: Sequence[Call]) -> list[Reply]:
        """Option probabilities for each call, in order."""
