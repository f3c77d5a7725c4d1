"""The mixed poll, as both agentsim and EDSL are given it, and each persona's right answers."""

import random

AGREE = ["Disagree", "Tend to disagree", "Neither", "Tend to agree", "Agree"]
AREAS = ["Health", "Schools", "Roads", "Parks", "Police"]
KINDS = ["rating"] * 4 + ["choice", "number", "number", "multi", "rank", "allocate", "text"]
TEXTS = [f"[Q{number:02}] What is your view of matter number {number}?" for number in range(len(KINDS))]
_SENTENCE = "I mend clocks in a market town, walk to work and ring my sister on Sundays. "


def profile(persona: int) -> str:
    return f"[P{persona:04}] {_SENTENCE * 20}"[:1_500]


def right_answer(persona: int, item: int) -> int | str | list[int]:
    """Options count from 1."""
    draw, options = random.Random(100 * persona + item), range(1, len(AREAS) + 1)
    match KINDS[item]:
        case "number":
            return draw.randint(0, 100)
        case "multi":
            return sorted(draw.sample(options, draw.randint(1, 3)))
        case "rank":
            return draw.sample(options, len(options))
        case "allocate":
            tens = draw.choices(options, k=10)
            return [10 * tens.count(option) for option in options]
        case "text":
            return f"I would mend road {draw.randint(1, 99)} first."
    return draw.choice(options)
