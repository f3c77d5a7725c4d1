"""Deliberation: what talking in groups does to the answers."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from agentsim.analysis import Finding, Needs, NotApplicable, Responses, Result, Snapshot, analysis, drawing
from agentsim.analysis.measures.changes.talking import FEWEST_GROUPS, changes_of, is_paired
from agentsim.analysis.measures.evidence import ALPHA, joined_with_and, row_to_quote, with_interval
from agentsim.analysis.measures.pairing import differences, kept_profiles, shared_rows
from agentsim.analysis.options import Level, Permutations
from agentsim.analysis.snapshot import AfterTalk
from agentsim.errors import listing, unknown
from agentsim.results.talks import talk_tallies
from agentsim.store.reader import open_reader
from agentsim.util.text import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Half the usual level, so that a talk that does nothing is cleared in well over 95% of runs.
_ALPHA = 0.025
_SMALL_SHIFT, _MEDIUM_SHIFT, _LARGE_SHIFT = 0.2, 0.5, 0.8  # Cohen's, in SDs of the control
# Ratios of SDs. These are our judgement.
_CLOSER, _NARROWER, _MUCH_NARROWER, _COLLAPSED = 0.9, 0.8, 0.7, 1 / 3
_HINT = 0.25  # a q-value that proves nothing, but keeps a large change from being cleared
_OUTCOMES_DRAWN = 40
_ANSWERS = {
    "collapsed": "the groups collapse to one view",
    "converged": "the groups converge",
    "split": "the groups polarise within",
    "parted": "the groups move apart",
    "shifted": "the answers shift",
}


@analysis(
    needs=Needs(personas=2, ratings=False),
    question="Do the personas keep their views when they talk?",
    basis="expected",
    allows_for_talk=True,
)
def deliberation(
    run: Snapshot,
    *,
    control: Annotated[
        str | None, Field(description="The condition without a talk; by default the most similar.")
    ] = None,
    level: Level = None,
    items: Annotated[bool, Field(description="Take every item by itself, in place of the scales.")] = False,
    permutations: Permutations = 999,
) -> Result:
    """The shift after a discussion, and whether its groups converge, polarise or collapse to one view."""
    if not any(isinstance(part, AfterTalk) for part in run.parts):
        raise NotApplicable("a condition with a discussion")
    controls = dict.fromkeys(part.condition.name for part in run.parts if not isinstance(part, AfterTalk))
    if control and control not in controls:
        raise unknown("control", control, controls)
    with open_reader(run.path) as store:
        tallies = {tally.condition: tally for tally in talk_tallies(store)}

    def together(parts: list[Responses]) -> Result:
        parts = [part.answering() for part in parts]
        talked = [part for part in parts if isinstance(part, AfterTalk)]
        if not talked or not any(item.is_scored for item in talked[0].instrument.items):
            raise NotApplicable("ratings or numbers that were given after a discussion")
        alone = [part for part in parts if part.condition.name in ([control] if control else controls)]
        results = []
        for part in talked:
            name, base = part.condition.name, min(alone, key=partial(_distance, part), default=None)
            changes, groups = changes_of(part, base, level, items, permutations)
            changes = changes.assign(change=_named(_kinds(changes)))
            findings: list[Finding | str] = [_judge(changes, part, base), *_collapses(changes, groups)]
            if part.is_expected:
                findings.append("The means are of expected values, but the SDs are of single draws.")
            if tallies[name].silent:
                findings.append(f"Not everyone spoke: {tallies[name]}")
            tables = {"changes": changes, "groups": groups}
            result = Result(findings, tables, {"changes": partial(_draw, changes)})
            results.append(result.within(name if len(talked) > 1 else None, condition=name))
        return Result.merged(results)

    return run.each_instrument(together)


def _confounds(part: Responses, control: Responses) -> list[str]:
    found = [name for name in differences(part, control, with_profiles=True) if name != "the discussion"]
    if not found and is_paired(part, control) and not all(kept_profiles(part, control)):
        return ["the profiles"]
    return found


def _distance(part: Responses, control: Responses) -> tuple[int, int]:
    return len(_confounds(part, control)), -len(shared_rows(part, control)[0])


def _kinds(table: pd.DataFrame) -> pd.DataFrame:
    """For each outcome, which changes are both large enough to matter and beyond chance."""
    is_clustered = (table.q_regrouped <= _ALPHA) & (table.within < _CLOSER * table.regrouped)
    is_scattered = (table.q_regrouped <= _ALPHA) & (table.regrouped < _CLOSER * table.within)
    is_narrower = (table.q_within <= _ALPHA) & (table.within < _NARROWER * table.within_control)
    is_wider = (table.q_within <= _ALPHA) & (table.within_control < _NARROWER * table.within)
    is_apart = (table.q_apart <= _ALPHA) & (table.apart_control < _NARROWER * table.apart)
    # A chance deal stands out from regrouped ones with no talk too, so a control must point the same way.
    is_no_closer = table.within >= _CLOSER * table.within_control
    is_no_further = table.within_control >= _CLOSER * table.within
    has_converged = is_narrower | (is_clustered & ~is_no_closer)
    has_collapsed = has_converged & (table.within < _COLLAPSED * table.within_control.fillna(table.regrouped))
    kinds = {
        "collapsed": has_collapsed,
        "converged": has_converged & ~has_collapsed,
        "split": is_wider | (is_scattered & ~is_no_further),
        "parted": is_apart | (is_clustered & is_no_closer & (table.apart_control < _CLOSER * table.apart)),
        "shifted": (table.q <= _ALPHA) & (table["shift"].abs() > _SMALL_SHIFT * table.sd),
    }
    return pd.DataFrame(kinds)


def _named(kinds: pd.DataFrame) -> list[str]:
    return [", ".join(kinds.columns[row]) or "none found" for row in kinds.to_numpy()]


def _judge(table: pd.DataFrame, part: Responses, control: Responses | None) -> Finding:
    kinds = _kinds(table)
    evidence = " ".join(filter(None, [_spread_evidence(table, kinds), _shift_evidence(table, kinds)]))
    found = [answer for kind, answer in _ANSWERS.items() if kinds[kind].any()]
    if control and (confounds := _confounds(part, control)):
        evidence += f" The control, {control.condition.name}, also differs in {listing(confounds)}."
        if not (kinds.any(axis=1) & (table.q_regrouped <= _ALPHA)).any():
            return Finding(
                "unclear", "It cannot be told, since the control differs in more than the talk", evidence
            )
    if found:
        if kinds.collapsed.any():
            evidence += (
                " Models agree too readily, so do not take this for a consensus that people would reach."
            )
        return Finding("fail", f"No, {joined_with_and(found)}", evidence)
    return _judge_power(table, part, control, evidence)


def _judge_power(table: pd.DataFrame, part: Responses, control: Responses | None, evidence: str) -> Finding:
    """Where no change was found. A pass takes answers that would have shown one."""
    if not control:
        evidence += " A change that all groups share would not show: add a condition without the discussion."
        return Finding("unclear", "No pull toward the group shows, but there is no control", evidence)
    if not (table.sd > 1e-9).any():
        return Finding("unclear", "It cannot be told, since the personas agree even without a talk", evidence)
    if table.groups.max() < FEWEST_GROUPS or _may_be_large(table):
        return Finding("unclear", "No change is proved, but the groups are too few to rule one out", evidence)
    if not is_paired(part, control):
        evidence += " A narrowing that all groups share would not show: ask the same personas without a talk."
        return Finding("unclear", "No change shows, but the control has other personas", evidence)
    varying = table[table.sd > 1e-9]
    widest_shift = varying[["low", "high"]].abs().max(axis=1)
    is_settled = (varying.p_kept <= ALPHA) & (widest_shift <= _MEDIUM_SHIFT * varying.sd)
    if not is_settled.all():
        evidence += (
            f" On {listing(varying.outcome[~is_settled])}, these answers cannot rule out a large change: a "
            "shift of half an SD, or a group's differences halved or doubled. More groups or repeats may."
        )
    if is_settled.mean() <= 0.5:
        return Finding("unclear", "No change is proved, but these answers could hide one", evidence)
    return Finding("pass", "Yes, no shift, convergence or polarisation shows", evidence)


def _may_be_large(table: pd.DataFrame) -> bool:
    sds = table[["within", "within_control"]].dropna()
    is_respread = (sds.min(axis=1) < _MUCH_NARROWER * sds.max(axis=1)) & (table.q_within <= _HINT)
    is_moved = (table["shift"].abs() > _LARGE_SHIFT * table.sd) & (table.q <= _HINT)
    return bool(is_respread.any() or is_moved.any())


def _spread_evidence(table: pd.DataFrame, kinds: pd.DataFrame) -> str:
    is_changed = kinds.drop(columns="shifted").any(axis=1)
    gaps = pd.concat([table.within - table.regrouped, table.within - table.within_control], axis=1)
    row = row_to_quote(table, gaps.abs().max(axis=1) / table.sd, is_changed)
    if np.isnan(row.within):
        return "No group has two members with answers."
    text = (
        f"On {row.outcome}, the SD within a group is {row.within:.2f} after the talk, against "
        f"{row.regrouped:.2f} in regrouped ones (95% range {row.regrouped_low:.2f} to "
        f"{row.regrouped_high:.2f})"
    )
    text += "." if np.isnan(row.within_control) else f" and {row.within_control:.2f} without a talk."
    row = row_to_quote(table, table.apart, kinds.parted)
    if kinds.parted.any() and not np.isnan(row.apart):
        text += (
            f" On {row.outcome}, a group's mean lies {row.apart:.2f} from the overall one, against "
            f"{row.apart_control:.2f} without a talk."
        )
    if is_changed.sum() > 1:
        text += f" The spread changes on {listing(table.outcome[is_changed])}."
    return text


def _shift_evidence(table: pd.DataFrame, kinds: pd.DataFrame) -> str:
    row = row_to_quote(table, table["shift"].abs() / table.sd.clip(lower=1e-9), kinds.shifted)
    if np.isnan(row["shift"]):
        return ""
    text = (
        f"Against {row.control}, the mean moves most on {row.outcome}, by "
        f"{with_interval(row['shift'], row.low, row.high)} over {counted(row.groups, 'group')}, "
        f"where answers have an SD of {row.sd:.2f}."
    )
    if kinds.shifted.sum() > 1:
        text += f" It moves on {listing(table.outcome[kinds.shifted])}."
    return text


def _collapses(table: pd.DataFrame, groups: pd.DataFrame) -> list[str]:
    """Small groups also agree by chance, so the control's count stands beside the talk's."""
    collapsed = groups[groups.collapsed]
    row = row_to_quote(
        table, table.one_view - table.one_view_control.fillna(0), table.outcome.isin(collapsed.outcome)
    )
    if collapsed.empty or row.one_view <= row.one_view_control:
        return []
    text = f"On {row.outcome}, {row.one_view} of {counted(row.groups, 'group')} ended with one view"
    if not np.isnan(row.one_view_control):
        text += f", against {row.one_view_control:.0f} without a talk"
    numbers = collapsed.group[collapsed.outcome == row.outcome]
    return [f"{text}. Groups whose transcripts are worth reading: {listing(map(str, numbers))}."]


def _draw(table: pd.DataFrame) -> "Figure":
    table = table.loc[(table.change == "none found").sort_values(kind="stable").index[:_OUTCOMES_DRAWN]]
    table = table.sort_index()
    has_control, rows = table["shift"].notna().any(), np.arange(len(table))
    figure, panels = drawing.panels(2 if has_control else 1, size=(4.2, 1.3 + 0.28 * len(table)), sharey=True)
    spread = panels[-1]
    widths = table.regrouped_high - table.regrouped_low
    spread.barh(rows, widths, 0.6, table.regrouped_low, color="#D0D0D0", label="regrouped (95% range)")
    if table.within_control.notna().any():
        hollow = drawing.series(1, linestyle="", markerfacecolor="none", markersize=7)
        spread.plot(table.within_control, rows, **hollow, label="without a talk")
    spread.plot(table.within, rows, **drawing.series(0, linestyle=""), label="after the talk", clip_on=False)
    spread.use_sticky_edges = False
    spread.set_xlabel("SD within a group")
    spread.set_xlim(left=0)
    if has_control:
        drawing.intervals(panels[0], rows, table["shift"], table.low, table.high)
        panels[0].axvline(0, color="black", linewidth=0.8)
        panels[0].set_xlabel("Shift from the control (95% interval)")
    panels[0].set_ylabel("Scale or item")
    drawing.rows_named(panels[0], list(table.outcome))
    drawing.legend(figure, 3)
    return figure
