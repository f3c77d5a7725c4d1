"""What a table's rows say with no model: their means and covariances, and how far others are from them."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from agentsim.errors import InputError, listing
from agentsim.stats.fiml import Answers, Moments, Round, maximise
from agentsim.stats.inference import Floats
from agentsim.stats.matrices import log_determinant

Missing = Literal["fiml", "listwise"]

# The SD of chi-squared is about the number of items, so a drift of this much for each is lost in its noise.
_SLACK_EACH = 0.02


def usable_rows(values: Floats, missing: Missing) -> NDArray[np.bool_]:
    """Those with any answer or, if gaps are dealt with listwise, those with every answer."""
    is_given = np.isfinite(values)
    return np.asarray(is_given.all(axis=1) if missing == "listwise" else is_given.any(axis=1))


def spans(values: Floats) -> Floats:
    """Each column's range, whatever its gaps. It is 0 for a column with no answer."""
    highest, lowest = np.fmax.reduce(values, initial=-np.inf), np.fmin.reduce(values, initial=np.inf)
    return np.asarray(np.maximum(highest - lowest, 0))


class Observed:
    """The moments of highest likelihood, with divisor n. Rows that no model can be fitted to are refused.

    `whole` holds the moments of a larger sample that these rows are part of. Their gaps then stand at what
    that sample expects of them, with its doubt, and the rows count as complete. That is one round of FIML.

    With many gaps the likelihood may go on creeping up, as the covariances near a singular matrix. It
    `is_rough` then, and so is any chi-squared that is measured from it.
    """

    def __init__(
        self, values: Floats, items: Sequence[str], missing: Missing = "fiml", whole: Moments | None = None
    ) -> None:
        self.items, self.has_gaps = items, not np.isfinite(values).all()
        if self.has_gaps:
            values = np.where(np.isfinite(values), values, np.nan)[usable_rows(values, missing)]
            self.has_gaps = bool(np.isnan(values).any())
        self.n, self.values, self.is_rough = len(values), values, False
        self._check_rows(missing, is_alone=whole is None)
        if not self.has_gaps:
            means = values.mean(axis=0)
            centred = values - means
            self.moments = Moments(means, centred.T @ centred / self.n)
        elif whole and (step := self.answers.expected(whole)):
            self.moments, self.has_gaps = step[0], False
        else:
            best = self._saturated()
            self.moments, self.deviance, self.is_rough = best.implied[0], best.deviance, not best.is_settled
        self.sds = np.sqrt(self.moments.covariances.diagonal())
        self.correlations = self.moments.covariances / np.outer(self.sds, self.sds)
        self._check_regular()

    def _check_rows(self, missing: Missing, is_alone: bool) -> None:
        size = len(self.items)
        if self.n <= size:
            whom = "respondents with every answer" if missing == "listwise" else "respondents"
            raise InputError(
                f"a factor model of {size} items needs more than {size} {whom}, and there are {self.n}; "
                "add respondents"
            )
        if self.has_gaps and is_alone and (scarce := self._named(self.counts <= size)):
            raise InputError(
                f"a factor model of {size} items needs more than {size} answers to each, and there are "
                f"too few to {listing(scarce)}; add respondents, or leave such items out"
            )
        if constant := self._named(spans(self.values) < 1e-12):
            raise InputError(f"everyone gave the same answer to {listing(constant)}; leave such items out")

    def _check_regular(self) -> None:
        try:
            is_regular = np.linalg.cholesky(self.correlations).diagonal().min() > 1e-6
        except np.linalg.LinAlgError:
            is_regular = False
        if not is_regular:
            raise InputError(
                "some items are exact combinations of others, or copies; add respondents, or drop them"
            )

    def _named(self, is_meant: NDArray[np.bool_]) -> list[str]:
        return [self.items[place] for place in np.flatnonzero(is_meant).tolist()]

    def _saturated(self) -> Round[None]:
        start = Moments(np.nanmean(self.values, axis=0), np.diag(self._variances))
        slack = _SLACK_EACH * len(self.items)
        best = maximise([self.answers], [start], lambda moments, _: (None, moments), None, slack)
        if best is None:
            raise InputError(
                f"the gaps of these {self.n:,} respondents leave the covariances of {len(self.items)} items "
                "undetermined, or some items are copies of others; add respondents, or use fewer items"
            )
        return best

    @cached_property
    def answers(self) -> Answers:
        return Answers(self.values)

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        """The number of answers to each item."""
        return np.asarray((~np.isnan(self.values)).sum(axis=0))

    @cached_property
    def _variances(self) -> Floats:
        return np.asarray(np.nanvar(self.values, axis=0))

    @cached_property
    def deviance(self) -> float:
        """Of its own moments. A model's chi-squared is how far its deviance lies above this."""
        return self.n * (log_determinant(self.moments.covariances) + len(self.items))

    @cached_property
    def is_paired(self) -> NDArray[np.bool_]:
        """For every two items, whether anyone answered both. If not, the data hold no such covariance."""
        is_given = (~np.isnan(self.values)).astype(float)
        return np.asarray(is_given.T @ is_given > 0)

    @property
    def unpaired(self) -> int:
        return int((~self.is_paired).sum()) // 2 if self.has_gaps else 0

    @property
    def null_chi2(self) -> float:
        """Of the model in which no two items are related."""
        if self.has_gaps:
            return float(self.counts @ (np.log(self._variances) + 1)) - self.deviance
        return -self.n * log_determinant(self.correlations)

    def srmr(self, covariances: Floats, means: Floats | None = None) -> float:
        """Of moments in units of its own SDs. As in lavaan, the means count where the model has them."""
        squares = (self.correlations - covariances) ** 2
        if self.unpaired:
            squares *= self.is_paired
        size = len(self.items)
        total, count = (squares.sum() + squares.trace()) / 2, size * (size + 1) // 2 - self.unpaired
        if means is not None:
            total, count = total + ((self.moments.means / self.sds - means) ** 2).sum(), count + size
        return math.sqrt(total / count)
