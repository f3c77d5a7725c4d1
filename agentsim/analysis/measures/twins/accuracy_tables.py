"""The tables of `accuracy`: the twins beside their rivals, overall and by item, scale and subgroup."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from agentsim.analysis.measures.groups import groups
from agentsim.analysis.measures.twins.hits import Hits, Scoring, jackknifed
from agentsim.analysis.measures.twins.predictors import Predictor, predictors
from agentsim.analysis.measures.twins.twinning import FEWEST, Twinned
from agentsim.errors import check_known
from agentsim.model.persona import Persona
from agentsim.model.scoring import score
from agentsim.model.twin import is_ordered
from agentsim.stats.inference import Floats, mean, ratio
from agentsim.util.tables import column_name

RIVALS = ("commonest", "shuffled", "regression")


def accuracy_tables(
    pairs: Twinned, weights: Floats, again: Floats | None, by: Sequence[str] | None
) -> dict[str, pd.DataFrame]:
    """`weights` are those of all the people, and `again` is the second wave of those with a twin."""
    rivals = predictors(pairs, weights)
    # Every predictor is scored on the same answers: those to which the twin has one too.
    answers = np.where(np.isnan(rivals["twins"].guess[0]), np.nan, pairs.answers)
    spans, weights, seed = _spans(pairs), weights[pairs.rows], pairs.twins.seed
    everyone = np.ones(len(answers), dtype=bool)
    subgroups = _subgroups(pairs, by)
    scoring = Scoring(answers, spans, weights, [everyone, *(members for *_, members in subgroups)], seed)
    hits = {name: scoring.of(predictor) for name, predictor in rivals.items()}

    shares: dict[str, float] = {}
    if again is not None:
        twice = Scoring(np.where(np.isnan(again), np.nan, answers), spans, weights, [everyone], seed)
        if twice.counts.max() >= FEWEST:
            rivals["retest"] = Predictor.once(again, again)
            hits["retest"] = twice.of(rivals["retest"])
            exact = {name: mean(twice.of(predictor).exact[0, 0]) for name, predictor in rivals.items()}
            shares = {name: ratio(own, exact["retest"]) for name, own in exact.items()}

    tables = {
        "summary": _summary(hits, shares),
        "gains": _gains(hits),
        "scales": _scales(pairs, answers, rivals, weights),
        "subgroups": _by_subgroup(hits, subgroups),
        "items": _items(pairs, hits, scoring),
    }
    return {name: table for name, table in tables.items() if len(table)}


def _spans(pairs: Twinned) -> Floats:
    """Of two options either may count as the higher, so those need no order."""
    instrument, spans = pairs.people.instrument, []
    for item, answers in zip(instrument.items, pairs.answers.T, strict=True):
        ends = instrument.codes_of(item) or answers[~np.isnan(answers)]
        spans.append(np.ptp(ends) if is_ordered(item) or len(ends) == 2 else np.nan)
    return np.array(spans, dtype=float)


def _subgroups(pairs: Twinned, by: Sequence[str] | None) -> list[tuple[str, str, Any]]:
    """By the people's attributes, unless a twin has them in words."""
    people = pairs.people.take(pairs.rows).personas
    known = {name for persona in (*people, *pairs.twins.personas) for name in persona.attributes}
    names = [column_name(name) for name in by] if by else [name for name in ("age", "sex") if name in known]
    check_known("attribute", names, sorted(known))
    both = [
        Persona(one.id, None, {k: v for k, v in (one.attributes | twin.attributes).items() if k in names})
        for one, twin in zip(people, pairs.twins.personas, strict=True)
    ]
    return list(groups(both, names, FEWEST))


def _overall(figures: Floats, group: int = 0) -> Floats:
    """The mean over the items, in each replicate."""
    return np.asarray(mean(figures[group], axis=1))


def _summary(hits: Mapping[str, Hits], shares: Mapping[str, float]) -> pd.DataFrame:
    return pd.DataFrame(
        {"predictor": name}
        | jackknifed(_overall(own.exact), least=0).named("exact")
        | jackknifed(_overall(own.r)).named("r")
        | {"closeness": _overall(own.closeness)[0], "share_of_retest": shares.get(name, np.nan)}
        for name, own in hits.items()
    )


def _gains(hits: Mapping[str, Hits]) -> pd.DataFrame:
    twins = hits["twins"]
    return pd.DataFrame(
        {"rival": name}
        | jackknifed(_overall(twins.exact - hits[name].exact)).named("exact_gain")
        | jackknifed(_overall(twins.r - hits[name].r), least=-2, most=2).named("r_gain")
        for name in RIVALS
        if name in hits
    )


def _beside(hits: Mapping[str, Hits], measure: str, names: Sequence[str]) -> dict[str, Floats]:
    """The rivals' figures, each as (groups, items)."""
    return {f"{name}_{measure}": getattr(hits[name], measure)[:, 0] for name in names if name in hits}


def _items(pairs: Twinned, hits: Mapping[str, Hits], scoring: Scoring) -> pd.DataFrame:
    twins = hits["twins"]
    columns = {"people": scoring.counts, "exact": twins.exact[:, 0]}
    columns |= _beside(hits, "exact", [*RIVALS, "retest"])
    columns |= {"r": twins.r[:, 0]} | _beside(hits, "r", ["regression", "retest"])
    ids = [item.id for item in pairs.people.instrument.items]
    return pd.DataFrame({"item": ids} | {name: own[0] for name, own in columns.items()})


def _by_subgroup(hits: Mapping[str, Hits], subgroups: Sequence[tuple[str, str, Any]]) -> pd.DataFrame:
    twins = hits["twins"]
    exact, r = _beside(hits, "exact", ["commonest", "regression"]), _beside(hits, "r", ["regression"])
    return pd.DataFrame(
        {"attribute": attribute, "group": label, "people": int(members.sum())}
        | jackknifed(_overall(twins.exact, group), least=0).named("exact")
        | {name: mean(own[group]) for name, own in exact.items()}
        | jackknifed(_overall(twins.r, group)).named("r")
        | {name: mean(own[group]) for name, own in r.items()}
        for group, (attribute, label, members) in enumerate(subgroups, 1)
    )


def _scales(
    pairs: Twinned, answers: Floats, rivals: Mapping[str, Predictor], weights: Floats
) -> pd.DataFrame:
    """Scores of the scored items alone, so that no shown answer lifts a scale."""
    instrument = pairs.people.instrument.unchecked(norms=())
    key = instrument.key()
    if not key:
        return pd.DataFrame()

    def scores(values: Floats) -> Floats:
        alike = np.where(np.isnan(answers), np.nan, values)[:, None]
        return np.asarray(score(instrument, alike, [(None, None)] * len(answers)).mean[:, 0])

    everyone = np.ones(len(answers), dtype=bool)
    scoring = Scoring(scores(answers), np.ones(len(key)), weights, [everyone], pairs.twins.seed)
    levels = {
        name: scores(rivals[name].level[0]) for name in ("twins", "regression", "retest") if name in rivals
    }
    hits = {name: scoring.of(Predictor.once(own, own)) for name, own in levels.items()}
    twins, beside = hits["twins"], _beside(hits, "r", ["regression", "retest"])
    return pd.DataFrame(
        {"scale": scale, "items": len(places), "people": scoring.counts[0, column]}
        | jackknifed(twins.r[0, :, column]).named("r")
        | {name: own[0, column] for name, own in beside.items()}
        | {"bias": twins.bias[0, 0, column]}
        for column, (scale, places) in enumerate(key.items())
        if len(places) > 1 and scoring.counts[0, column] >= FEWEST
    )
