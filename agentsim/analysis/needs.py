"""What an analysis needs of a condition."""

from dataclasses import dataclass

from agentsim.results.responses import Responses


@dataclass(frozen=True)
class Needs:
    """What a condition must have. Those that do not are left out, and the result says so."""

    personas: int = 1
    repeats: int = 1
    profiles: bool = False
    ages: bool = False
    scales: bool = False
    ratings: bool = True  # if False, the parts hold unordered and open items too
    draws: bool = False  # if True, it is given single answers even where expected values are asked for
    numbers: bool = False  # if True, the ratings come with the number items that belong to scales

    def unmet(self, part: Responses) -> str | None:
        answering = part.answering()
        people = answering.personas
        if self.scales and not part.instrument.key():
            return "an instrument with scales"
        if self.profiles and not any(persona.profile for persona in people):
            return "personas with profiles"
        if self.ages and all(persona.age is None for persona in people):
            return "personas with ages"
        people = [
            p for p in people if (p.profile or not self.profiles) and (p.age is not None or not self.ages)
        ]
        if len(people) < self.personas:
            return f"{self.personas} or more personas with answers, not {len(people)}"
        if (answering.missing == 0).sum(axis=1).max(initial=0) < self.repeats:
            return f"{self.repeats} or more repeats"
        return None
