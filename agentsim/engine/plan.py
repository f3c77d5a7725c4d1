"""What a study would take, and how that is shown."""

import math
import re
from dataclasses import dataclass

from agentsim.engine.budget import Budget
from agentsim.model.calls import CHARACTERS_PER_TOKEN, Messages
from agentsim.util.text import aligned, counted, dollars

_UNITS = {"profile": "profiles", "turn": "turns"}


@dataclass
class Estimate:
    """One stage: conditions on one backend. `usd` is None where the price is unknown."""

    conditions: list[str]
    model: str
    max_n: int
    purpose: str
    size: int
    requests: int = 0
    prompt_characters: int = 0
    cacheable_characters: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    usd: float | None = None
    sample: Messages | None = None


@dataclass(frozen=True)
class Plan:
    """`whole_sheets` is the same study with each instrument on a single sheet."""

    stages: list[Estimate]
    whole_sheets: list[Estimate]
    budget: Budget | None

    @property
    def requests(self) -> int:
        return sum(stage.requests for stage in self.stages)

    @property
    def tokens(self) -> int:
        return sum(stage.input_tokens + stage.output_tokens for stage in self.stages)

    @property
    def usd(self) -> float | None:
        return _total_cost(self.stages)

    def __str__(self) -> str:
        rows = [("conditions", "model", "for", "requests", "tokens in", "cacheable", "tokens out", "cost")]
        for stage in self.stages:
            rows.append(
                (
                    ", ".join(stage.conditions),
                    stage.model,
                    f"{stage.size:,} {_UNITS.get(stage.purpose, 'answers')}",
                    f"{stage.requests:,}",
                    f"{stage.input_tokens:,}",
                    f"{stage.cacheable_characters / max(1, stage.prompt_characters):.0%}",
                    f"{stage.output_tokens:,}",
                    _cost(stage.usd),
                )
            )
        lines = [aligned(rows), "", *self._remarks()]
        turns = (stage.sample for stage in self.stages if stage.purpose == "turn")
        asking = (stage.sample for stage in self.stages if stage.purpose not in _UNITS)
        for title, samples in (("sample turn", turns), ("sample prompt", asking)):
            for message in next(filter(None, samples), []):
                content = re.sub(r"(?<= words\])\.+", "", message["content"])  # a stand-in's padding
                lines += ["", f"--- {title}: {message['role']} ---", content]
        return "\n".join(lines)

    __repr__ = __str__

    def _remarks(self) -> list[str]:
        remarks = [
            f"Total: {counted(self.requests, 'request')}, about {self.tokens:,} tokens, "
            f"cost {_cost(self.usd)}.",
            f"Tokens are counted at {CHARACTERS_PER_TOKEN} characters each, without asking again, cache "
            "discounts or hidden reasoning, which can multiply the output. A [budget] counts them all.",
        ]
        if any(stage.max_n > 1 and stage.purpose == "answer" for stage in self.stages):
            remarks.append("Repeats share a request through n. A server without n needs one for each.")
        sent, fewer = (sum(s.input_tokens for s in stages) for stages in (self.stages, self.whole_sheets))
        if fewer < sent:
            requests = sum(stage.requests for stage in self.whole_sheets)
            remarks.append(
                f"With each instrument on one sheet (a larger items_per_request): {requests:,} requests, "
                f"{1 - fewer / sent:.0%} fewer tokens in, cost {_cost(_total_cost(self.whole_sheets))}. "
                "Sheet size can change the answers."
            )
        budget = self.budget or Budget()
        if self.tokens > (budget.tokens or math.inf) or (self.usd or 0) > (budget.usd or math.inf):
            remarks.append("This is more than the budget, so the run would stop early.")
        return remarks


def _total_cost(stages: list[Estimate]) -> float | None:
    costs = [stage.usd for stage in stages if stage.usd is not None]
    return sum(costs) if len(costs) == len(stages) else None


def _cost(usd: float | None) -> str:
    return "unknown" if usd is None else dollars(usd)
