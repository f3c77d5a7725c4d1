"""The part of the methods record that says how a condition's groups talked."""

from collections import Counter

from agentsim.model.condition import Condition, Simulated
from agentsim.model.discussion import Discussion
from agentsim.report.facts import Facts, prompt_texts, template_texts
from agentsim.results.status import Status
from agentsim.store.reader import Reader
from agentsim.util.text import counted


def discussion_record(store: Reader, condition: Condition, status: Status) -> tuple[Facts, Facts]:
    """Its facts, and its texts to the letter. Both are empty where there is no discussion."""
    if not isinstance(condition, Simulated) or not (discussion := condition.discussion):
        return [], []
    facts = [("Discussion: topic", discussion.topic)] if discussion.topic else []
    facts += [(f"Discussion: question {n}", text) for n, text in enumerate(discussion.questions, 1)]
    procedure = (
        f"Each persona spoke once in each of {counted(discussion.rounds, 'round')}, in a seeded order, and "
        f"was asked for at most {discussion.words} words. It saw its own profile and what had been said, "
        "under letters for names. It then answered alone, with the whole talk in its prompt. Each repeat "
        "was a new talk of the same group, with the model and the sampling of the answers. A refused or "
        f"empty turn was recorded as silence after {counted(condition.asking.attempts, 'attempt')}."
    )
    tally = next((str(one) for one in status.talks if one.condition == condition.name), "None yet.")
    facts += [
        ("Discussion: groups", _groups(store.seats(condition.name), discussion)),
        ("Discussion: procedure", procedure),
        ("Discussion: turns", tally),
    ]
    prompt = prompt_texts("Prompt for a turn", discussion.example_prompt)
    return facts, prompt + template_texts([discussion.template, discussion.recap])


def _groups(seats: dict[str, int], discussion: Discussion) -> str:
    sizes = Counter(Counter(seats.values()).values())
    dealt = " and ".join(f"{counted(count, 'group')} of {size}" for size, count in sizes.most_common())
    if discussion.attribute:
        how = "alike" if discussion.alike else "mixed"
        return f"{dealt}, {how} on {discussion.attribute} and otherwise at random"
    return f"{dealt}, dealt at random"
