"""How much has been said in a run's discussions and conversations."""

from collections import Counter
from dataclasses import dataclass

from agentsim.store.reader import Reader
from agentsim.util.text import counted


@dataclass(frozen=True)
class TalkTally:
    """`silent` counts turns by their reason, and `cut_short` those that met the token limit."""

    condition: str
    groups: int
    turns: int
    silent: Counter[str]
    cut_short: int
    is_a_conversation: bool

    def __str__(self) -> str:
        where = "a conversation" if self.is_a_conversation else counted(self.groups, "group")
        text = f"{counted(self.turns, 'turn')} in {where}."
        if self.silent:
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.silent.most_common())
            text += f" Silent: {reasons}."
        if self.cut_short:
            text += f" Cut short by the token limit: {self.cut_short:,}."
        return text


def talk_tallies(store: Reader) -> list[TalkTally]:
    tallies, conversations = [], store.conversations()
    for name in [*store.names(), *conversations]:
        groups, counts = store.turn_counts(name)
        if counts:
            silent = Counter({problem or "": n for (is_silent, problem), n in counts.items() if is_silent})
            cut_short = sum(n for (is_silent, problem), n in counts.items() if problem and not is_silent)
            tallies.append(
                TalkTally(name, groups, sum(counts.values()), silent, cut_short, name in conversations)
            )
    return tallies
