"""Robustness: what changes when the same personas are asked in another way."""

from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.special import stdtr

from agentsim.analysis import Finding, Needs, NotApplicable, Responses, Result, Snapshot, analysis, drawing
from agentsim.analysis.measures.evidence import ALPHA, p_text, with_interval
from agentsim.analysis.measures.pairing import differences, option_order, shared_rows
from agentsim.analysis.measures.traits import from_acquiescence, traits
from agentsim.analysis.options import Level
from agentsim.errors import listing, unknown
from agentsim.stats.inference import Floats, mean, mean_interval, q_values, ratio, variance

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FEWEST = 5
_CONDITIONS_NAMED = 7


@analysis(
    needs=Needs(personas=_FEWEST), question="Do the results survive a change of prompt, order or model?"
)
def robustness(
    run: Snapshot,
    *,
    reference: Annotated[
        str | None, Field(description="The condition that the others are set against.")
    ] = None,
    level: Level = None,
) -> Result:
    """Shifts of each scale against repeat noise, agreement of rankings, and position bias."""
    names = list(dict.fromkeys(part.condition.name for part in run.parts))
    if reference and reference not in names:
        raise unknown("reference", reference, names)

    def together(parts: list[Responses]) -> Result:
        parts = [part.answering() for part in parts]
        base = next((part for part in parts if part.condition.name == reference), None)
        base = base or max(parts, key=lambda one: _comparisons(one, parts))
        others = [part for part in parts if part is not base and len(shared_rows(base, part)[0]) >= _FEWEST]
        tables, figures = {}, {}
        verdicts: list[Finding] = []
        remarks: list[str] = []
        if others and base.instrument.key():
            shifts = tables["shifts"] = pd.concat(_shifts(base, other, level) for other in others)
            shifts["q"] = q_values(shifts.p)
            verdicts.append(_judge_shifts(shifts))
            remarks += [_condition_remark(own) for _, own in shifts.groupby("condition", sort=False)]
            figures["shifts"] = partial(_draw_shifts, shifts)
        if positions := _positions(parts):
            table = tables["positions"] = pd.concat(positions)
            table["q"] = q_values(table.p)
            verdicts.append(_judge_positions(table))
            figures["positions"] = partial(_draw_positions, table)
        else:
            remarks.append(
                "Position bias is not tested: that takes shuffled options, "
                "or the same condition fixed and reversed."
            )
        if not tables:
            raise NotApplicable(f"two conditions on the same {_FEWEST} or more personas, or shuffled options")
        return Result(
            [*(one.within(None, base.condition.name) for one in verdicts), *remarks], tables, figures
        )

    return run.each_instrument(together)


def _kept_profiles(one: Responses, other: Responses) -> list[bool]:
    """For each persona that is in both, whether its profile is the same."""
    here, there = shared_rows(one, other)
    return [one.personas[a].profile == other.personas[b].profile for a, b in zip(here, there, strict=True)]


def _comparisons(base: Responses, parts: list[Responses]) -> tuple[int, int]:
    """How many conditions have the base's personas with the same profiles, and how many with any."""
    paired = [kept for part in parts if len(kept := _kept_profiles(base, part)) >= _FEWEST]
    return sum(map(all, paired)), len(paired)


def _against_zero(values: Floats) -> dict[str, Any]:
    """The mean over personas, its interval, and a two-sided t-test."""
    centre, low, high = mean_interval(values)
    count = (~np.isnan(values)).sum(axis=0)
    error = np.sqrt(ratio(variance(values, axis=0), count))
    p = np.where(np.abs(centre) < 1e-12, 1, 2 * stdtr(count - 1, -np.abs(centre) / np.maximum(error, 1e-300)))
    return {"shift": centre, "low": low, "high": high, "p": p}


def _spearman(one: Floats, other: Floats) -> Floats:
    """Of each column. Rounding keeps equal means tied."""
    pairs = (pd.DataFrame({"one": a, "other": b}).round(9) for a, b in zip(one.T, other.T, strict=True))
    return np.array([pair.corr("spearman").to_numpy()[0, 1] for pair in pairs])


def _self_agreement(scores: Floats) -> Floats:
    """What a rerun would give: the agreement of two halves of the repeats, stepped up to all."""
    halves = np.maximum(_spearman(mean(scores[:, ::2], axis=1), mean(scores[:, 1::2], axis=1)), 0)
    return np.asarray(2 * halves / (1 + halves))


def _shifts(base: Responses, other: Responses, level: str | None) -> pd.DataFrame:
    here, there = shared_rows(base, other)
    base, other = base.take(here), other.take(there)
    names, before = traits(base, level)
    after = traits(other, level)[1]
    means = mean(before, axis=1), mean(after, axis=1)
    test = _against_zero(means[1] - means[0])
    noise = np.sqrt(mean([mean(variance(own, axis=1), axis=0) for own in (before, after)], axis=0))
    about = {
        "condition": other.condition.name,
        "reference": base.condition.name,
        "scale": names,
        "personas": len(here),
    }
    return pd.DataFrame(
        about
        | test
        | {"repeat_sd": noise, "shift_in_sds": ratio(test["shift"], noise), "spearman": _spearman(*means)}
        | {"spearman_of_a_rerun": np.sqrt(_self_agreement(before) * _self_agreement(after))}
        | {"from_acquiescence": from_acquiescence(other, names) - from_acquiescence(base, names)}
        | {"differs_in": ", ".join(differences(base, other, with_profiles=True))}
        | {"same_profiles": all(_kept_profiles(base, other))}
    )


def _position_shares(part: Responses) -> Floats:
    """Each persona's share of answers at each place in the list, on the instrument's own options."""
    usual = [place for place, item in enumerate(part.instrument.items) if not item.labels]
    chosen = part.shown_places()[..., usual]
    counts = np.stack(
        [(chosen == place).sum(axis=(1, 2)) for place in range(1, len(part.instrument.labels) + 1)], axis=1
    )
    return np.asarray(ratio(counts, counts.sum(axis=1, keepdims=True)))


def _positions(parts: list[Responses]) -> list[pd.DataFrame]:
    """Answering by meaning spreads shuffled places evenly, and two mirrored orders symmetrically."""
    designs = []
    for part in parts:
        if option_order(part) == "shuffled" and part.instrument.labels:
            shares = _position_shares(part)
            designs.append((part.condition.name, shares, np.full_like(shares, 1 / shares.shape[1])))
    for one, other in combinations(parts, 2):
        is_mirror = {option_order(own) for own in (one, other)} == {"fixed", "reversed"}
        if (
            is_mirror
            and one.instrument.labels
            and differences(one, other, with_profiles=True) == ["asking.option_order"]
        ):
            here, there = shared_rows(one, other)
            shares = (_position_shares(one)[here] + _position_shares(other)[there]) / 2
            designs.append(
                (f"{one.condition.name} with {other.condition.name}", shares, (shares + shares[:, ::-1]) / 2)
            )
    tables = []
    for name, shares, expected in designs:
        places = np.arange(1, shares.shape[1] + 1)
        excess, pull = _against_zero(shares - expected), _against_zero((shares - expected) @ places)
        own = {
            "position": places,
            "share": mean(shares, axis=0),
            "by_meaning": mean(expected, axis=0),
            "excess": excess.pop("shift"),
        }
        tables.append(
            pd.DataFrame(
                {"condition": name}
                | own
                | excess
                | {"pull": pull["shift"], "pull_low": pull["low"], "pull_high": pull["high"]}
            )
        )
    return tables


def _judge_shifts(shifts: pd.DataFrame) -> Finding:
    """Another profile is meant to change the answers, so it is no test of them."""
    if not shifts.same_profiles.any():
        return Finding(
            "unclear",
            "Not tested",
            f"No condition asks the profiles of {shifts.reference.iloc[0]} in another way.",
        )
    shifts = shifts[shifts.same_profiles]
    moved = shifts[shifts.q <= ALPHA]
    worst = (moved if len(moved) else shifts).sort_values("shift", key=abs, na_position="first").iloc[-1]
    noise = (
        ""
        if np.isnan(worst.repeat_sd)
        else f", where a persona's repeats have an SD of {worst.repeat_sd:.2f}"
    )
    verdict = Finding("fail", "Not wholly") if len(moved) else Finding("pass", "No change shows")
    return verdict.adding(
        f"Against {worst.reference}, {len(moved)} of {len(shifts)} scale means "
        f"move beyond chance. The largest shift is that of {worst.scale} in {worst.condition}, "
        f"{with_interval(worst['shift'], worst.low, worst.high)}{noise}."
    )


def _condition_remark(shifts: pd.DataFrame) -> str:
    first, moved = shifts.iloc[0], shifts[shifts.q <= ALPHA]
    which = "every scale" if len(moved) == len(shifts) > 1 else listing(moved.scale) or "no scale"
    aside = "" if first.same_profiles else ", which has other profiles"
    text = f"From {first.reference} to {first.condition}{aside}, the mean shifts on {which}."
    if (moved["shift"] - moved.from_acquiescence).abs().sum(skipna=False) < moved["shift"].abs().sum() / 2:
        text += " A change in the pull toward agreeing would alone give most of that."
    ranks, rerun = mean(shifts.spearman), mean(shifts.spearman_of_a_rerun)
    if not np.isnan(ranks):
        text += f" The two rankings of the {first.personas:,} personas correlate {ranks:z.2f}"
        text += "." if np.isnan(rerun) else f", where a mere rerun would give {rerun:.2f}."
    return text


def _judge_positions(table: pd.DataFrame) -> Finding:
    biased = table[(table.q <= ALPHA)]
    if biased.empty:
        row = table.sort_values("pull", key=abs).iloc[-1]
        return Finding(
            "pass",
            "There is no sign of position bias",
            "The mean pull toward later places is "
            f"{with_interval(row.pull, row.pull_low, row.pull_high)} options; 0 is none.",
        )
    own = table[table.condition == biased.sort_values("excess", key=abs).condition.iloc[-1]]
    row = own.sort_values("excess").iloc[-1]
    return Finding(
        "fail",
        "There is position bias",
        f"In {row.condition}, place {row.position} of {len(own)} draws {row.share:.0%} of the answers, where "
        f"answering by meaning would give {row.by_meaning:.0%} ({p_text(own.q.min())} after correction).",
    )


def _draw_shifts(shifts: pd.DataFrame) -> "Figure":
    scales, series = list(shifts.scale.unique()), list(shifts.groupby("condition", sort=False))
    figure, (left, right) = drawing.panels(
        2, size=(4.2, 1.5 + len(scales) * (0.12 + 0.07 * min(len(series), 10))), sharey=True
    )
    left.use_sticky_edges = False
    noise = shifts.groupby("scale", sort=False).repeat_sd.mean().fillna(0).to_numpy()
    left.barh(
        range(len(scales)),
        2 * noise,
        left=-noise,
        height=0.85,
        color="#E8E8E8",
        label="SD of one persona's repeats",
    )
    for number, (name, own) in enumerate(series):
        rows = np.arange(len(own)) + 0.75 * ((number + 0.5) / len(series) - 0.5)
        look, label = number, drawing.name(name, 76)
        if len(series) > _CONDITIONS_NAMED:
            look, label = 0, "another condition"
        drawing.intervals(left, rows, own["shift"], own.low, own.high, look, label=label)
        right.plot(own.spearman, rows, **drawing.series(look, linestyle=""))
        right.plot(own.spearman_of_a_rerun, rows, "|", color="black", label="agreement of a mere rerun")
    left.axvline(0, color="black", linewidth=0.8)
    left.set(xlabel="Shift from the reference, in scale points (95% interval)", ylabel="Scale")
    right.set(xlabel="Spearman correlation with the reference", xlim=(-1.05, 1.05))
    drawing.rows_named(left, scales)
    drawing.legend(figure, 3)
    return figure


def _draw_positions(table: pd.DataFrame) -> "Figure":
    figure, (axes,) = drawing.panels(size=(6.5, 3.2))
    for number, (name, own) in enumerate(table.groupby("condition", sort=False)):
        style = drawing.series(number)
        axes.fill_between(
            own.position, 100 * own.low, 100 * own.high, color=style["color"], alpha=0.15, linewidth=0
        )
        axes.plot(own.position, 100 * own.excess, **style, label=drawing.name(name, 110))
    axes.axhline(0, color="black", linewidth=0.8)
    axes.set(
        xlabel="Place in the list of options",
        ylabel="Excess share of answers\n(percentage points, 95% band)",
        xticks=table.position.unique(),
    )
    drawing.legend(figure, 2)
    return figure
