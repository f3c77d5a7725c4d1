"""Where a run stands: progress, missing answers by reason, and cost."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from agentsim.asking.methods import method_of
from agentsim.model.answers import Missing
from agentsim.model.condition import Simulated
from agentsim.results.loading import in_chunks
from agentsim.results.responses import REASONS, Responses
from agentsim.results.talks import TalkTally, talk_tallies
from agentsim.store.reader import Reader, Spending, Unreported
from agentsim.util.text import aligned, counted, dollars

# Fewer identical answers than this can be chance.
_ANSWERS_TO_JUDGE_REPEATS = 10
_NOT_ASKED_AGAIN = {Missing.NOT_SHOWN, Missing.NOT_ASKED, Missing.DECLINED, Missing.NO_GROUP}


@dataclass
class Tally:
    """The counts of one condition and instrument.

    `missing` includes what was never asked, and `pending` is the part of that which the study still asks for.
    """

    condition: str
    instrument: str
    repeats: int
    is_final: bool  # asking again would give the same
    personas: int = 0
    answered: int = 0
    asked_again: int = 0
    pending: int = 0
    missing: Counter[str] = field(default_factory=Counter)
    repeated_items: int = 0
    varying_items: int = 0
    scored: int = 0
    valid_mass: float = 0

    def add(self, part: Responses, wanted_repeats: int, retired: set[str]) -> None:
        wanted = part.missing[[persona.id not in retired for persona in part.personas], :wanted_repeats]
        self.pending += int((wanted == REASONS.index(Missing.NOT_ASKED)).sum())
        counts = np.bincount(part.missing.ravel())
        self.personas += len(part.personas)
        self.answered += int(counts[0])
        self.missing += {REASONS[code] or "": int(n) for code, n in enumerate(counts) if code}
        self.asked_again += int((part.attempt > 1).sum())
        self.repeated_items += int(((~np.isnan(part.values)).sum(axis=1) > 1).sum())
        self.varying_items += int((np.fmax.reduce(part.values, 1) > np.fmin.reduce(part.values, 1)).sum())
        if part.offered_probabilities is not None:
            mass = part.offered_probabilities.sum(axis=-1)
            self.valid_mass += float(np.nansum(mass))
            self.scored += int((~np.isnan(mass)).sum())

    @property
    def expected(self) -> int:
        return self.answered + self.missing.total()

    @property
    def unasked(self) -> int:
        return self.missing[Missing.NOT_ASKED]

    @property
    def identical_repeats(self) -> bool:
        return self.repeated_items >= _ANSWERS_TO_JUDGE_REPEATS and not self.varying_items


@dataclass(frozen=True)
class Status:
    tallies: list[Tally]
    spending: Spending
    models: list[str]
    terms: dict[str, str]
    unwritten: dict[tuple[str, str], int]
    is_imported: bool
    unreported: Unreported = field(default_factory=Unreported)
    talks: list[TalkTally] = field(default_factory=list)

    @property
    def complete(self) -> bool:
        """Whether all that the study asks for has been asked. Some answers may still be missing."""
        return not any(tally.pending for tally in self.tallies)

    def __str__(self) -> str:
        who = "respondents" if self.is_imported else "personas"
        rows = [("condition", "instrument", who, "repeats", "answered", "asked again", "missing")]
        for tally in self.tallies:
            asked = max(1, tally.expected - tally.unasked)
            rows.append(
                (
                    tally.condition,
                    tally.instrument,
                    f"{tally.personas:,}",
                    f"{tally.repeats:,}",
                    f"{tally.answered:,} of {tally.expected:,}",
                    f"{tally.asked_again / asked:.1%}",
                    ", ".join(f"{n:,} {reason}" for reason, n in tally.missing.most_common()) or "0",
                )
            )
        table = [aligned(rows), ""] if self.tallies or not self.talks else []
        talks = [f"{tally.condition}: {tally}" for tally in self.talks]
        return "\n".join([*table, *talks, *self._spending(), *self._remarks()])

    __repr__ = __str__

    @property
    def usage(self) -> str:
        spent = self.spending
        cost = dollars(spent.usd)
        if spent.unpriced:
            cost = f"{cost} and {spent.unpriced:,} calls of unknown price" if spent.usd else "unknown"
        about = " (partly estimated: the server reported none)" if spent.estimated else ""
        return (
            f"Calls: {spent.calls:,}. Tokens{about}: {spent.input_tokens:,} in "
            f"({spent.cached_tokens:,} cached), "
            f"{spent.output_tokens:,} out ({spent.reasoning_tokens:,} reasoning). Cost: {cost}"
        )

    def _spending(self) -> list[str]:
        if not self.spending.calls:
            return ["The answers were imported." if self.is_imported else "No model has been called."]
        return [f"Model: {', '.join(self.models) or 'not reported'}", self.usage]

    def _remarks(self) -> list[str]:
        remarks = [f"{name}: {terms}" for name, terms in self.terms.items()]
        for (condition, problem), count in self.unwritten.items():
            remarks.append(f"Warning: {condition}: {count:,} profiles could not be written ({problem}).")
        if self.unreported.requests:
            requests, tokens, usd = self.unreported
            cost = f" ({dollars(usd)})" if usd else ""
            remarks.append(
                f"The budget also counts {tokens:,} tokens{cost}: the most that may have been billed for "
                f"{counted(requests, 'request')} with no reply or no report of usage."
            )
        if any(tally.missing[Missing.TOO_LONG] for tally in self.tallies) or any(
            tally.silent[Missing.TOO_LONG] for tally in self.talks
        ):
            remarks.append(
                "too_long: the server refused or cut those prompts. Shorten the profiles, or give it a "
                "larger context window (for Ollama, start it with OLLAMA_CONTEXT_LENGTH=16384)."
            )
        for tally in self.tallies:
            where = f"{tally.condition}, {tally.instrument}"
            if tally.scored:
                remarks.append(
                    f"{where}: repeats are draws from stored probabilities, of which "
                    f"{tally.valid_mass / tally.scored:.1%} fell on valid options."
                )
            if tally.identical_repeats:
                remarks.append(
                    f"Warning: {where}: all repeats are identical, so they say nothing about "
                    "stability. Check the temperature, and any cache in front of the model."
                )
        if dropped := sum(tally.unasked - tally.pending for tally in self.tallies):
            remarks.append(f"{dropped:,} answers are not_asked because the study no longer asks for them.")
        if not self.complete:
            remarks.append("The run is unfinished. Run the study again to resume it.")
        elif self.spending.calls and (
            self.unwritten
            or any(t.missing.keys() - _NOT_ASKED_AGAIN and not t.is_final for t in self.tallies)
        ):
            remarks.append("To ask again for what is missing, run the study with --retry-missing.")
        return remarks


def status_of(store: Reader) -> Status:
    tallies, terms, conditions = [], {}, store.conditions()
    for condition in conditions:
        if not next(store.members(condition.name), None):
            continue
        wanted, retired = store.wanted(condition.name), store.retired(condition.name)
        is_final = not isinstance(condition, Simulated) or not method_of(condition).reads_text
        for instrument in condition.instruments:
            tallies.append(Tally(condition.name, instrument.name, condition.repeats, is_final))
            for part in in_chunks(store, condition, instrument):
                tallies[-1].add(part, wanted.get(instrument.name, 0), retired)
            if instrument.terms:
                terms[instrument.name] = instrument.terms
    models = list(dict.fromkeys(store.resolved_models().values()))
    talks = talk_tallies(store)
    is_imported = not talks and not any(isinstance(condition, Simulated) for condition in conditions)
    return Status(
        tallies,
        store.spending(),
        models,
        terms,
        store.profile_problems(),
        is_imported,
        store.unreported(),
        talks,
    )
