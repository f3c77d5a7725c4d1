"""What a study would take, worked out from its real prompts without a call."""

import json
import math
from bisect import bisect_left
from dataclasses import replace
from pathlib import Path

from agentsim.asking.methods import method_of
from agentsim.asking.task import Question
from agentsim.backends import Abilities
from agentsim.engine.design import Arm, Design
from agentsim.engine.plan import Estimate, Plan
from agentsim.engine.stages import Party, Stage, stages_of
from agentsim.model.calls import CHARACTERS_PER_TOKEN, Chat, Usage
from agentsim.store.reader import Reader, open_if_begun

# Larger populations are estimated from this many personas, evenly spaced.
_PERSONAS_RENDERED = 300


def estimate(design: Design, run: Path | None) -> Plan:
    stages = [(stage, stage.backend.seen_from(design.folder).abilities()) for stage in stages_of(design)]
    with open_if_begun(run) as store:
        planned = [_estimate(stage, abilities, store) for stage, abilities in stages]
    # The sheets of a run that has begun cannot change.
    whole = planned if store else [_estimate(_on_one_sheet(stage), can, None) for stage, can in stages]
    return Plan(planned, whole, design.budget)


def _on_one_sheet(stage: Stage) -> Stage:
    arms = []
    for arm in stage.arms:
        if method_of(arm.condition).asks_items_singly:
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
        last_prompts: dict[str | None, str] = {}  # by speaker
        for question, samples in _still_to_ask(stage, party, arms, store):
            request, calls = question.request, math.ceil(samples / abilities.max_n)
            messages = request.messages if isinstance(request, Chat) else request.prompts[0]
            sample = sample or messages
            text = "".join(message["content"] for message in messages)
            requests += calls
            characters += calls * request.characters
            cacheable += _cacheable(text, last_prompts.get(question.speaker, ""), calls)
            output += samples * request.reply_tokens
            if isinstance(request, Chat) and request.schema and abilities.schema:
                schema_characters += calls * len(json.dumps(request.schema, separators=(",", ":")))
            last_prompts[question.speaker] = text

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


def _still_to_ask(
    stage: Stage, party: Party, arms: list[Arm], store: Reader | None
) -> list[tuple[Question, int]]:
    """Each distinct question, with the number of its samples that the run lacks."""
    stored = {key for persona in party for key in store.samples(persona)} if store else set()
    questions: dict[bytes, Question] = {}
    keys: dict[bytes, set[bytes]] = {}
    for task in stage.tasks(party, arms, store):
        for ask in task.foreseen():
            if ask.key not in stored:
                questions.setdefault(ask.question.digest, ask.question)
                keys.setdefault(ask.question.digest, set()).add(ask.key)
    return [(question, len(keys[digest])) for digest, question in questions.items()]


def _cacheable(prompt: str, last_prompt: str, calls: int) -> int:
    """The first call shares its opening with the prompt before it. Each further call repeats it all."""
    # By bisection, since `commonprefix` loops over the characters, and a prompt with memory is long.
    sizes = range(1, len(prompt) + 1)
    shared_opening = bisect_left(sizes, True, key=lambda size: not last_prompt.startswith(prompt[:size]))
    return shared_opening + (calls - 1) * len(prompt)
