"""How a study is carried out. None of it changes what is asked."""

import re
from dataclasses import dataclass, replace
from typing import Self

from agentsim.backends import BackendSettings
from agentsim.engine.budget import Budget
from agentsim.engine.design import Arm, Design
from agentsim.engine.grouping import Seats
from agentsim.errors import InputError
from agentsim.util.seeds import digest


@dataclass(frozen=True)
class Shard:
    """One of `count` parts of the personas, split by their ids or, where they talk, by their groups."""

    number: int
    count: int

    @classmethod
    def of(cls, text: str) -> Self:
        """0 is the same as N, so that job arrays may count from either 0 or 1."""
        match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text.strip())
        number, count = map(int, match.groups()) if match else (0, 0)
        if count == 0 or number > count:
            raise InputError(f"the shard {text!r} is not understood; write I/N with I up to N, as in 2/8")
        return cls(number or count, count)

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"

    def part_of(self, design: Design) -> Design:
        """Its personas, and its share of each budget and rate, so that the shards together keep them."""
        arms, written = [], self._written_with_their_groups(design.arms)
        for arm in design.arms:
            seats = written if arm.writer else arm.seats
            places = [n for n, one in enumerate(arm.personas) if self._holds(one.id, seats)]
            arms.append(
                replace(
                    arm,
                    budget=self._budget(arm.budget),
                    backend=self._rates(arm.backend),
                    writer=arm.writer and self._rates(arm.writer),
                    personas=[arm.personas[n] for n in places],
                    places=places,
                    elsewhere=frozenset(own for own in seats if not self._holds(own, seats)),
                )
            )
        return replace(
            design, arms=arms, budget=self._budget(design.budget), study=design.study | {"shard": str(self)}
        )

    def _holds(self, persona: str, seats: Seats) -> bool:
        number = seats[persona] if persona in seats else int.from_bytes(digest(persona)) + 1
        return (number - self.number) % self.count == 0

    def _written_with_their_groups(self, arms: list[Arm]) -> Seats:
        """A written profile serves every condition, so its persona must lie in one shard for them all."""
        seats: Seats = {}
        for arm in (arm for arm in arms if arm.writer):
            for persona, group in arm.seats.items():
                if (seats.setdefault(persona, group) - group) % self.count:
                    raise InputError(
                        "the conditions deal personas with written profiles into different groups, which no "
                        "shard could hold whole; write them to a file with `agentsim personas`, and use that"
                    )
        return seats

    def _budget(self, budget: Budget | None) -> Budget | None:
        return budget and Budget(
            usd=budget.usd and budget.usd / self.count,
            tokens=budget.tokens and max(1, budget.tokens // self.count),
        )

    def _rates(self, backend: BackendSettings) -> BackendSettings:
        rates = {key: getattr(backend, key) for key in ("requests_per_minute", "tokens_per_minute")}
        return backend.unchecked(**{key: rate / self.count for key, rate in rates.items() if rate})


@dataclass(frozen=True)
class Execution:
    """`ray` is True, "local" or a cluster's address."""

    retry_missing: bool = False
    ray: str | bool | None = None
    batch: bool = False
    shard: str | None = None

    def __post_init__(self) -> None:
        if self.ray and self.batch:
            raise InputError("a batch runs at the provider, so Ray has nothing to do; use one of them")
        if self.shard:
            Shard.of(self.shard)
