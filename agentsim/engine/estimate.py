"""What a study would take, worked out from its real prompts without a call."""

import json
import math
import re
from contextlib import nullcontext
from dataclasses import dataclass, replace
from os.path import commonprefix
from pathlib import Path

from agentsim.asking.sitting import foreseen
from agentsim.asking.task import Question
from agentsim.backends import Abilities
from agentsim.engine.budget import Budget
from agentsim.engine.design import Design
from agentsim.engine.stages import Stage, stages_of
from agentsim.model.calls import CHARACTERS_PER_TOKEN, Chat, Messages, Usage
from agentsim.store.reader import Reader, open_reader
from agentsim.util.text import aligned, dollars

# Larger populations are estimated from this many personas, evenly spaced.
_PERSONAS_RENDERED = 300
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
            f"Total: {self.requests:,} requests, about {self.tokens:,} tokens, cost {_cost(self.usd)}.",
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


def estimate(design: Design, run: Path | None) -> Plan:
    stages = [(stage, stage.backend.seen_from(design.folder).abilities()) for stage in stages_of(design.arms)]
    with open_reader(run) if run and run.exists() else nullcontext() as store:
        planned = [_estimate(stage, abilities, store) for stage, abilities in stages]
    # The sheets of a run that has begun cannot change.
    whole = planned if store else [_estimate(_on_one_sheet(stage), can, None) for stage, can in stages]
    return Plan(planned, whole, design.budget)


def _on_one_sheet(stage: Stage) -> Stage:
    arms = []
    for arm in stage.arms:
        if arm.condition.asking.method == "probabilities":  # they are read one item at a time
            arms.append(arm)
            continue
        longest = max(len(instrument.items) for instrument in arm.condition.instruments)
        asking = replace(arm.condition.asking, items_per_request=longest)
        arms.append(replace(arm, condition=replace(arm.condition, asking=asking)))
    return replace(stage, arms=arms)


def _estimate(stage: Stage, abilities: Abilities, store: Reader | None) -> Estimate:
    stage = replace(stage, is_a_plan=True)
    everyone = list(stage.jobs().items())
    rendered = everyone[:: math.ceil(sum(len(party) for party, _ in everyone) / _PERSONAS_RENDERED)]
    requests = characters = cacheable = schema_characters = output = 0
    sample = None
    for party, arms in rendered:
        stored = {key for persona in party for key in store.samples(persona)} if store else set()
        wanted: dict[bytes, tuple[Question, set[bytes]]] = {}
        for task in stage.tasks(party, arms, store):
            for ask in foreseen(task):
                if ask.key not in stored:
                    wanted.setdefault(ask.question.digest, (ask.question, set()))[1].add(ask.key)
        earlier: dict[str | None, str] = {}  # by speaker
        for question, keys in wanted.values():
            request, calls = question.request, math.ceil(len(keys) / abilities.max_n)
            messages = request.messages if isinstance(request, Chat) else request.prompts[0]
            sample = sample or messages
            text = "".join(message["content"] for message in messages)
            requests += calls
            characters += calls * request.characters
            cacheable += len(commonprefix([earlier.get(question.speaker, ""), text])) + (calls - 1) * len(
                text
            )
            output += len(keys) * request.reply_tokens
            if isinstance(request, Chat) and request.schema and abilities.schema:
                schema_characters += calls * len(json.dumps(request.schema, separators=(",", ":")))
            earlier[question.speaker] = text

    scale = len(everyone) / len(rendered)
    usage = Usage(
        round(scale * (characters + schema_characters) / CHARACTERS_PER_TOKEN), round(scale * output)
    )
    return Estimate(
        [arm.condition.name for arm in stage.arms],
        stage.model.name,
        abilities.max_n,
        stage.purpose,
        stage.size,
        requests=round(scale * requests),
        prompt_characters=round(scale * characters),
        cacheable_characters=round(scale * cacheable),
        input_tokens=usage.input,
        output_tokens=usage.output,
        usd=abilities.price.of(usage) if abilities.price else None,
        sample=sample,
    )
