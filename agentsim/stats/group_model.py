"""A factor model fitted to several groups at once, with more or fewer of its parameters held equal."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from agentsim.stats.cfa_solver import Solution
from agentsim.stats.factor_model import FactorModel
from agentsim.stats.fiml import Moments, Round, maximise
from agentsim.stats.fit_indices import Indices
from agentsim.stats.group_solver import GroupSolver, Joint, Parameter, Shared, parameters_of
from agentsim.stats.inference import Floats
from agentsim.stats.observed import Observed


class GroupFit(NamedTuple):
    """`joint` is in units of the items' pooled SDs. `expected` has the moments of complete answers."""

    shared: Shared
    joint: Joint
    expected: list[Moments]
    indices: Indices


class GroupModel:
    """An item's pooled SD, in `sds`, is the root of its mean variance, with every group counting the same."""

    def __init__(self, model: FactorModel, groups: Sequence[Observed]) -> None:
        self.model, self.groups = model, groups
        self.n = sum(group.n for group in groups)
        self.weights = np.array([group.n / self.n for group in groups])
        self.sds = np.sqrt(np.mean([group.sds**2 for group in groups], axis=0))
        self._origin = self.weights @ [group.moments.means for group in groups]
        self._moments = [group.moments for group in groups]

    def df(self, shared: Shared | None = None) -> int:
        """With nothing shared, each group has its own model."""
        apart = sum(self.model.df - group.unpaired for group in self.groups)
        if shared is None:
            return apart
        held = shared.loadings.sum() - len(self.model.factors)
        if shared.intercepts is not None:
            held += shared.intercepts.sum() - len(self.model.factors) - self.model.common_factor
        return apart + (len(self.groups) - 1) * int(held)

    def first_fit(self, shared: Shared, apart: Sequence[Solution]) -> GroupFit | None:
        """From each group's own solution. Where groups disagree, there may be a minimum near each."""
        factor_of, scales = self.model.factor_of, np.array([group.sds / self.sds for group in self.groups])
        loadings = np.array([own.loadings for own in apart]) * scales
        loadings /= np.sqrt([np.bincount(factor_of, own**2)[factor_of] for own in loadings])
        largest = np.argsort(-self.weights)[:2]
        agreements = [np.bincount(factor_of, own * loadings[largest[0]])[factor_of] for own in loadings]
        average = self.weights @ (loadings * np.where(np.array(agreements) < 0, -1, 1))
        # An item that is a factor by itself has no residual.
        lowest = np.where(np.bincount(factor_of)[factor_of] > 1, 0.05, 0)
        residuals = np.clip([own.residuals for own in apart], lowest, 1) * scales**2

        solver = self._solver(self._moments, shared)
        starts = (solver.at(parameters_of(own, residuals)) for own in (average, *loadings[largest]))
        ends = filter(None, (solver.descend(start)[0] for start in starts))
        best = min(ends, key=lambda joint: joint.discrepancy, default=None)
        return self._fit(shared, best, self._moments) if best else None

    def refit(self, shared: Shared, near: GroupFit) -> GroupFit | None:
        """From a fit in which all that is now shared is equal."""
        return self._fit(shared, near.joint, near.expected)

    def releases(self, fit: GroupFit, parameter: Parameter) -> tuple[Floats, Floats] | None:
        """For each item, the score test's chi-squared for letting it differ, and the likely values."""
        released = self._solver(fit.expected, fit.shared).releases(fit.joint, parameter)
        if released is None:
            return None
        # The test takes its information from complete answers, of which a gap holds none.
        kept = sum(1 / group.n for group in self.groups) / sum(1 / group.counts for group in self.groups)
        return self.n * released[0] / kept, fit.joint.values(parameter) + released[1] / kept

    def _solver(self, moments: list[Moments], shared: Shared) -> GroupSolver:
        pooled = [own.in_units(self._origin, self.sds) for own in moments]
        common = self.model.common_loadings(self.sds)
        return GroupSolver(pooled, self.weights, self.model.factor_of, common, shared)

    def _fit(self, shared: Shared, start: Joint, moments: list[Moments]) -> GroupFit | None:
        def refit(expected: list[Moments], last: Joint) -> tuple[Joint, list[Moments]] | None:
            solver = self._solver(expected, shared)
            joint, _ = solver.descend(solver.at(last.parameters), is_near=last is not start)
            if joint is None:
                return None
            return joint, [own.from_units(self._origin, self.sds) for own in joint.implied]

        best = maximise([group.answers for group in self.groups], moments, refit, start)
        return GroupFit(shared, best.fit, best.expected, self._indices(best, shared)) if best else None

    def _indices(self, best: Round[Joint], shared: Shared) -> Indices:
        srmr = 0.0
        for weight, group, implied in zip(self.weights, self.groups, best.implied, strict=True):
            means, covariances = implied.in_units(0, group.sds)
            srmr += float(weight) * group.srmr(covariances, means)
        chi2 = best.deviance - sum(group.deviance for group in self.groups)
        return Indices.of(self.groups, chi2, srmr, self.df(shared))
