"""The shares of options and the means of numbers, weighted, for everyone or for a group."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from agentsim.analysis.measures.independence import design_effect, talk_groups
from agentsim.analysis.measures.items import holds_number
from agentsim.analysis.measures.polls.margins import Target
from agentsim.analysis.measures.weights import weights_of
from agentsim.errors import InputError, listing
from agentsim.model.answers import Missing
from agentsim.model.kinds.per_option import PerOption
from agentsim.results.responses import REASONS, Responses
from agentsim.stats.inference import Floats, ratio
from agentsim.stats.survey import Estimates, Survey, raked

_DECLINED = REASONS.index(Missing.DECLINED)


class _Offered(NamedTuple):
    """Each option of each item, and each respondent's share on it: of all its sittings, and of its answers.

    One who declines in some sittings counts among the answers by the share in which it is `answering`.
    """

    names: pd.DataFrame
    of_all: Floats
    of_answers: Floats
    answering: Floats | None


@dataclass(frozen=True)
class Toplines:
    """The respondents who count, and their weights."""

    part: Responses
    survey: Survey
    targets: Sequence[Target]

    @classmethod
    def of(cls, part: Responses, weight: str | None, targets: Sequence[Target]) -> Self:
        # A person who passed over these items still took the survey. A persona with no answer never did.
        if part.simulated:
            part = part.take(np.flatnonzero(_has_answered(part)))
        part = part.take(np.flatnonzero(weights_of(part, weight)))
        before = weights_of(part, weight)
        before /= before.mean()
        margins = [target.margin(part, _has_answered(part)) for target in targets]
        weights = raked(before, margins) if margins else before
        if weights is None:
            raise InputError(
                f"no weights meet the margins of {listing(target.attribute for target in targets)} at once, "
                "since some combinations have no personas; join some values, or drop a margin"
            )
        return cls(part, Survey(weights, before, margins, design_effect(part), talk_groups(part)), targets)

    def tables(self, rows: NDArray[np.intp] | None = None) -> dict[str, pd.DataFrame]:
        """`options` and `means`, where there are items for them."""
        tables = {}
        if self.part.instrument.most_options:
            tables["options"] = self._options(rows)
        if self.numbers:
            tables["means"] = self._means(rows)
        return tables

    def margins(self) -> pd.DataFrame:
        tables = [
            pd.DataFrame(
                {
                    "attribute": target.attribute,
                    "group": target.values,
                    "personas": np.bincount(categories, minlength=len(shares)),
                    "before": np.bincount(categories, self.survey.before, len(shares)) / len(categories),
                    "target": shares,
                }
            )
            for target, (categories, shares) in zip(self.targets, self.survey.margins, strict=True)
        ]
        return pd.concat(tables, ignore_index=True)

    def commonest(self) -> "pd.Series[float]":
        """For each item, the share of everyone's answers that its commonest option or number takes."""
        shares = {}
        if "options" in self.of_everyone:
            shares = self.of_everyone["options"].groupby("item", sort=False).share.max().to_dict()
        for place in self.numbers:
            values = self.part.sittings.values[..., place]
            weights = pd.Series(self.survey.weights.repeat(values.shape[1])).groupby(values.ravel()).sum()
            shares[self.part.instrument.items[place].id] = (weights / weights.sum()).max()
        # A question with several columns counts once. That some of its options are rare is no fault.
        questions = {item.id: (item.whole or item).id for item in self.part.instrument.items}
        return pd.Series(shares, dtype=float).groupby(questions.get, sort=False).min().dropna()

    @cached_property
    def of_everyone(self) -> dict[str, pd.DataFrame]:
        return self.tables()

    @cached_property
    def numbers(self) -> list[int]:
        """The places of the items that hold plain numbers."""
        return [place for place, item in enumerate(self.part.instrument.items) if holds_number(item)]

    @cached_property
    def has_missing_options(self) -> bool:
        instrument = self.part.instrument
        return any(instrument.missing_of(item) for item in instrument.items if item.has_options)

    @cached_property
    def _offered(self) -> _Offered:
        instrument, rows, cells = self.part.instrument, [], []
        for place, item in enumerate(instrument.items):
            if item.has_options:
                offer, real = instrument.offered(item), len(instrument.codes_of(item))
                rows += [(item.id, *option) for option in zip(offer.codes, offer.labels, strict=True)]
                cells += [(place, option, option < real) for option in range(len(offer.codes))]
        places, options, is_real = map(np.array, zip(*cells, strict=True))
        names = self._with_parts(pd.DataFrame(rows, columns=["item", "option", "label"]))
        of_all = self.part.offered_shares[:, places, options]
        if not self.has_missing_options:
            return _Offered(names, of_all, of_all, None)
        starts = options == 0
        answering = np.add.reduceat(of_all * is_real, np.flatnonzero(starts), axis=1)[:, starts.cumsum() - 1]
        of_answers = np.where(is_real, ratio(of_all, answering), np.nan)
        return _Offered(names.assign(declined=~is_real), of_all, of_answers, answering)

    def _options(self, rows: NDArray[np.intp] | None) -> pd.DataFrame:
        offered = self._offered
        shares = self.survey.means(offered.of_answers, rows, offered.answering)
        table = offered.names.assign(**_columns("share", shares, shares.share_interval()))
        if not self.has_missing_options:
            return table
        # The row of a missing option names its item's base, though it is no part of it.
        bases = ["personas", "effective_n"]
        table[bases] = table.groupby("item")[bases].transform("first")
        of_all = self.survey.means(offered.of_all, rows)
        low, high = of_all.share_interval()
        return table.assign(
            with_declined=of_all.respondents,
            share_of_all=of_all.mean,
            share_of_all_low=low,
            share_of_all_high=high,
        )

    def _means(self, rows: NDArray[np.intp] | None) -> pd.DataFrame:
        reasons = self.part.missing[..., self.numbers]
        answers, declined = ((reasons == reason).sum(axis=1) for reason in (0, _DECLINED))
        answering = ratio(answers, answers + declined)
        means = self.survey.means(self.part.means[:, self.numbers], rows, answering)
        names = [self.part.instrument.items[place].id for place in self.numbers]
        table = pd.DataFrame({"item": names, **_columns("mean", means, means.mean_interval())})
        if declined.any():
            table["share_declined"] = self.survey.means(1 - answering, rows).mean
        return self._with_parts(table)

    def _with_parts(self, table: pd.DataFrame) -> pd.DataFrame:
        """An id such as `news_2` does not say which option of its question it stands for."""
        labels = {
            f"{whole.id}_{code}": label
            for item in self.part.instrument.items
            if isinstance(whole := item.whole, PerOption)
            for label, code in zip(whole.options.labels, whole.options.codes, strict=True)
        }
        if table.item.isin(labels).any():
            table.insert(1, "part", table.item.map(labels))
        return table


def _has_answered(part: Responses) -> NDArray[np.bool_]:
    return np.asarray(np.isin(part.missing, [0, _DECLINED]).any(axis=(1, 2)))


def _columns(name: str, estimates: Estimates, interval: tuple[Floats, Floats]) -> dict[str, Any]:
    sizes = {"personas": estimates.respondents, "effective_n": estimates.effective}
    return sizes | {name: estimates.mean, "se": estimates.se, "low": interval[0], "high": interval[1]}
