"""What a talk did to the answers. Those who talked together are not independent of each other."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammainc, gammaincc, stdtr, stdtrit

from agentsim.analysis.measures.pairing import shared_rows
from agentsim.analysis.measures.traits import traits
from agentsim.analysis.snapshot import AfterTalk
from agentsim.results.responses import Responses
from agentsim.stats.dispersion import sitting_sds
from agentsim.stats.inference import (
    Floats,
    Rows,
    against_zero,
    interval,
    mean,
    p_at_least,
    q_values,
    ratio,
    variance,
)

FEWEST_GROUPS = 4  # for a test across groups
# A group holds one view if its SD is under this share of that between personas. This is our judgement.
_ONE_VIEW = 0.25
_TESTS = ("q", "q_regrouped", "q_within", "q_apart")


@dataclass(frozen=True)
class Outcomes:
    """Scales, and the items that are in none. `sittings` is (personas, repeats, outcomes)."""

    names: list[str]
    sittings: Floats
    means: Floats  # (personas, outcomes), of expected values where those are the basis

    @classmethod
    def of(cls, part: Responses, level: str | None, by_item: bool) -> "Outcomes":
        instrument = part.instrument
        has_scales = bool(instrument.key()) and not by_item
        in_scales = {place for own in instrument.key().values() for place in own} if has_scales else set()
        places = [n for n, item in enumerate(instrument.items) if item.is_scored and n not in in_scales]
        names = [*(traits(part, level)[0] if has_scales else []), *(instrument.items[n].id for n in places)]

        def values(own: Responses) -> Floats:
            scales = [traits(own, level)[1]] if has_scales else []
            return np.concatenate([*scales, own.values[..., places]], axis=-1)

        return cls(names, values(part.sittings), mean(values(part), axis=1))

    def at(self, rows: Rows) -> "Outcomes":
        """Row -1 is a persona with no answers."""
        is_absent = rows < 0
        sittings, means = self.sittings[rows], self.means[rows]
        sittings[is_absent], means[is_absent] = np.nan, np.nan
        return Outcomes(self.names, sittings, means)

    def only_beside(self, other: "Outcomes") -> "Outcomes":
        """Without the answers of those who lack them in the other, so that like is set against like."""
        lacks = np.isnan(other.means)
        return Outcomes(
            self.names, np.where(lacks[:, None], np.nan, self.sittings), np.where(lacks, np.nan, self.means)
        )


class Groups:
    """`rows` puts a condition's personas in the order of their groups, which the methods take for granted."""

    def __init__(self, part: AfterTalk) -> None:
        numbers = np.array([part.seats[persona.id] for persona in part.personas])
        self.rows = np.argsort(numbers, kind="stable")
        self.numbers, self._starts, self.sizes = np.unique(
            numbers[self.rows], return_index=True, return_counts=True
        )
        self._strata = self._dealt_together(part)

    def _dealt_together(self, part: Responses) -> Rows:
        """Who could have had each other's seats: those who joined the run together, with one attribute."""
        latest = np.maximum.accumulate(np.maximum.reduceat(self.rows, self._starts))
        ends_an_intake = latest + 1 == np.cumsum(self.sizes)
        intakes = np.repeat(np.cumsum(ends_an_intake) - ends_an_intake, self.sizes)
        assert part.simulated and part.simulated.discussion
        attribute = part.simulated.discussion.attribute or ""
        values = (part.personas[row].attributes.get(attribute) for row in self.rows)
        strata: dict[object, int] = {}
        return np.array([strata.setdefault(key, len(strata)) for key in zip(intakes, values, strict=True)])

    def regrouped(self, rng: np.random.Generator) -> Rows:
        """Another deal of the same seats, by the same rules."""
        seats, order = np.argsort(self._strata, kind="stable"), np.empty_like(self.rows)
        order[seats] = np.argsort(self._strata + rng.random(len(seats)))
        return order

    def sums(self, values: Any) -> Floats:
        return np.asarray(np.add.reduceat(values, self._starts, axis=0, dtype=float))

    def means(self, values: Floats) -> Floats:
        return np.asarray(ratio(self.sums(np.nan_to_num(values)), self.sums(~np.isnan(values))))

    def gaps(self, sittings: Floats) -> Floats:
        """From the group's mean in the same repeat, which takes out what the members share."""
        return sittings - np.repeat(self.means(sittings), self.sizes, axis=0)

    def sds(self, sittings: Floats) -> Floats:
        """(groups, outcomes): between the members after one talk, pooled over the repeats."""
        gaps = self.gaps(sittings)
        variances = ratio(self.sums(np.nan_to_num(gaps) ** 2), self.sums(~np.isnan(sittings)) - 1)
        return np.asarray(np.sqrt(mean(variances, axis=1)))

    def offsets(self, sittings: Floats) -> Floats:
        """(groups, outcomes): how far each group's mean lies from that of all groups."""
        means = self.means(sittings)
        return np.asarray(mean(np.abs(means - mean(means, axis=0)), axis=1))


def changes_of(
    part: AfterTalk, control: Responses | None, level: str | None, by_item: bool, permutations: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A table with a row for each outcome, and one with a row for each group and outcome."""
    groups = Groups(part)
    after = Outcomes.of(part, level, by_item).at(groups.rows)
    sds, means = groups.sds(after.sittings), groups.means(after.means)
    columns: dict[str, Any] = {
        "outcome": after.names,
        "control": control.condition.name if control else None,
        "groups": (~np.isnan(sds)).sum(axis=0),
        "mean": mean(means, axis=0),
        **dict.fromkeys(("shift", "low", "high", "q"), np.nan),
        "sd": sitting_sds(after.sittings),
        **_against_regrouped(groups, after.sittings, permutations, part.seed),
        **dict.fromkeys(("within_control", "q_within", "apart", "apart_control", "q_apart"), np.nan),
        "p_kept": np.nan,
    }
    control_means = control_sds = np.full(means.shape, np.nan)
    if control:
        before = Outcomes.of(control, level, by_item)
        columns["sd"] = sitting_sds(before.sittings)
        if is_paired(part, control):
            here, there = shared_rows(part, control)
            rows = np.full(len(part.personas), -1)
            rows[here] = there
            before = before.at(rows[groups.rows]).only_beside(after)
            columns |= _against_themselves(groups, after.only_beside(before), before)
            control_means, control_sds = groups.means(before.means), groups.sds(before.sittings)
        else:
            columns |= _against_others(means, before.means)

    table = pd.DataFrame(columns)
    # Until here these hold p-values. Any of them can decide the finding, so they are adjusted together.
    table.loc[table.groups < FEWEST_GROUPS, ["q", "q_within", "q_apart"]] = np.nan
    table[list(_TESTS)] = q_values(table[list(_TESTS)].to_numpy().ravel()).reshape(-1, len(_TESTS))
    slight = _ONE_VIEW * table.sd.to_numpy() + 1e-9
    has_one_view, had_one_view = sds <= slight, control_sds <= slight
    table["one_view"] = has_one_view.sum(axis=0)
    table["one_view_control"] = np.where(np.isnan(control_sds).all(axis=0), np.nan, had_one_view.sum(axis=0))
    each = {
        "group": np.repeat(groups.numbers, len(table)),
        "outcome": np.tile(after.names, len(groups.numbers)),
        "personas": groups.sums(~np.isnan(after.means)).astype(int),
        "mean": means,
        "control_mean": control_means,
        "within": sds,
        "within_control": control_sds,
        "collapsed": has_one_view & ~had_one_view & (table.sd.to_numpy() > 1e-9),
    }
    return table, pd.DataFrame({name: np.ravel(values) for name, values in each.items()})


def is_paired(part: Responses, control: Responses) -> bool:
    """Whether most of those who talked are in the control too."""
    return 2 * len(shared_rows(part, control)[0]) > len(part.personas)


def _against_regrouped(groups: Groups, sittings: Floats, permutations: int, seed: int) -> dict[str, Floats]:
    """The SD within the real groups, beside that of groups of the same people who never met."""
    is_given = ~np.isnan(sittings)
    centred = np.nan_to_num(sittings - mean(sittings, axis=0))
    counts, is_whole = groups.sums(is_given), is_given.all()

    def between(order: Rows) -> Any:
        sizes = counts if is_whole else groups.sums(is_given[order])
        return (groups.sums(centred[order]) ** 2 / np.maximum(sizes, 1)).sum(axis=(0, 1))

    rng = np.random.default_rng(seed)
    observed = between(np.arange(len(centred)))
    null = np.array([between(groups.regrouped(rng)) for _ in range(permutations)])
    total, freedom = (centred**2).sum(axis=(0, 1)), np.maximum(counts - 1, 0).sum(axis=(0, 1))

    def within(squares: Floats) -> Floats:
        return np.asarray(np.sqrt(ratio(np.maximum(total - squares, 0), freedom)))

    low, high = interval(within(null))
    return {
        "within": within(observed),
        "regrouped": within(null.mean(axis=0)),
        "regrouped_low": low,
        "regrouped_high": high,
        "q_regrouped": _two_sided(observed, null),
    }


def _two_sided(observed: Floats, null: Floats) -> Floats:
    """Beyond every regrouping, a gamma curve fitted to them goes on, so that many tests need no more."""
    centre, spread = null.mean(axis=0), null.var(axis=0)
    shape, scaled = ratio(centre**2, spread), ratio(observed * centre, spread)
    tails = []
    for sign, curve in ((1, gammaincc), (-1, gammainc)):
        p = p_at_least(sign * observed, sign * null)
        tails.append(np.where(p * (len(null) + 1) < 1.5, np.fmin(p, curve(shape, scaled)), p))
    return np.where(spread > 1e-12, np.minimum(1, 2 * np.minimum(*tails)), np.nan)


def _against_themselves(groups: Groups, after: Outcomes, before: Outcomes) -> dict[str, Floats]:
    """Each group beside its own members' answers without a talk."""
    shift = against_zero(groups.means(after.means - before.means))
    sds = groups.sds(before.sittings)
    gaps = [groups.gaps(own.sittings) for own in (after, before)]
    distances = [mean(np.abs(own), axis=1) for own in gaps]
    personas = len(groups.rows)
    for_the_means = personas / max(1, personas - len(groups.sizes))  # each group's uses up one member
    offsets = [groups.offsets(own.sittings) for own in (after, before)]
    weights = np.where(np.isnan(sds), np.nan, groups.sums(~np.isnan(before.means)) - 1)
    return {
        "q": shift.pop("p"),
        **shift,
        "within_control": np.sqrt(ratio(mean(weights * sds**2, axis=0), mean(weights, axis=0))),
        "q_within": against_zero(distances[0] - distances[1], for_the_means)["p"],
        "apart": mean(offsets[0], axis=0),
        "apart_control": mean(offsets[1], axis=0),
        "q_apart": against_zero(offsets[0] - offsets[1])["p"],
        "p_kept": _p_kept(gaps[0], gaps[1], for_the_means),
    }


def _p_kept(after: Floats, before: Floats, design_effect: float) -> Floats:
    """Two one-sided tests, against a talk that halves or doubles each view's gap from its group's mean.

    If the talk multiplies lasting gaps of variance v by k, squared gaps grow by (k² - 1) v, and the product
    of a persona's two gaps averages k v. Noise adds to neither. So the growth is -1.5 times that product
    where k is 1/2, and 1.5 times it where k is 2.
    """
    growth = mean(after**2, axis=1) - mean(before**2, axis=1)
    product = mean(after, axis=1) * mean(before, axis=1)
    tests = [against_zero(1.5 * product + sign * growth, design_effect) for sign in (1, -1)]
    return np.asarray(
        np.max([np.where(own["shift"] > 0, own["p"] / 2, 1 - own["p"] / 2) for own in tests], axis=0)
    )


def _against_others(groups: Floats, others: Floats) -> dict[str, Floats]:
    """Welch's test of the groups' means against a control of other personas."""
    counts = [(~np.isnan(own)).sum(axis=0) for own in (groups, others)]
    parts = [ratio(variance(own, axis=0), n) for own, n in zip((groups, others), counts, strict=True)]
    freedom = ratio(sum(parts) ** 2, sum(ratio(v**2, n - 1) for v, n in zip(parts, counts, strict=True)))
    freedom = np.where(sum(parts) > 0, freedom, counts[0] - 1)
    shift, error = mean(groups, axis=0) - mean(others, axis=0), np.sqrt(sum(parts))
    margin = stdtrit(freedom, 0.975) * error
    p = 2 * stdtr(freedom, -np.abs(shift) / np.maximum(error, 1e-9))
    return {"shift": shift, "low": shift - margin, "high": shift + margin, "q": p}
