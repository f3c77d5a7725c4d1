"""The shares of options and the means of numbers, weighted, for everyone or for a group."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from agentsim.analysis.measures.clones import design_effect
from agentsim.analysis.measures.margins import Target
from agentsim.analysis.measures.weights import weights_of
from agentsim.errors import InputError, listing
from agentsim.model.item import Item
from agentsim.results.responses import Responses
from agentsim.stats.inference import Floats
from agentsim.stats.survey import Estimates, Survey, raked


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
        return cls(part, Survey(weights, before, margins, design_effect(part)), targets)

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
        return pd.Series(shares, dtype=float).dropna()

    @cached_property
    def of_everyone(self) -> dict[str, pd.DataFrame]:
        return self.tables()

    @cached_property
    def numbers(self) -> list[int]:
        """The places of the items that hold plain numbers."""
        return [place for place, item in enumerate(self.part.instrument.items) if holds_number(item)]

    @cached_property
    def _option_names(self) -> pd.DataFrame:
        instrument = self.part.instrument
        rows = [
            (item.id, code, label)
            for item in instrument.items
            for code, label in zip(instrument.codes_of(item), instrument.labels_of(item), strict=True)
        ]
        return pd.DataFrame(rows, columns=["item", "option", "label"])

    @cached_property
    def _shares(self) -> Floats:
        """(respondents, options of all items)."""
        return self.part.shares[:, ~np.isnan(self.part.codes)]

    def _options(self, rows: NDArray[np.intp] | None) -> pd.DataFrame:
        shares = self.survey.means(self._shares, rows)
        return self._option_names.assign(**_columns("share", shares, shares.share_interval()))

    def _means(self, rows: NDArray[np.intp] | None) -> pd.DataFrame:
        means = self.survey.means(self.part.means[:, self.numbers], rows)
        names = [self.part.instrument.items[place].id for place in self.numbers]
        return pd.DataFrame({"item": names, **_columns("mean", means, means.mean_interval())})


def holds_number(item: Item) -> bool:
    return not item.has_options and not item.is_open


def _has_answered(part: Responses) -> NDArray[np.bool_]:
    return np.asarray((part.missing == 0).any(axis=(1, 2)))


def _columns(name: str, estimates: Estimates, interval: tuple[Floats, Floats]) -> dict[str, Any]:
    sizes = {"personas": estimates.count, "effective_n": estimates.effective}
    return sizes | {name: estimates.mean, "se": estimates.se, "low": interval[0], "high": interval[1]}
