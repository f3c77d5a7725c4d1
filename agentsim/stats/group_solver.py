"""One factor model in several groups, which share some loadings and intercepts.

Each group's discrepancy and its derivatives are those of `Solver`. This adds the misfit of the means, with
the factors' means profiled out as their covariances are, and sums over the groups.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dposv

from agentsim.stats.cfa_solver import Solution, Solver
from agentsim.stats.descent import Descent
from agentsim.stats.fiml import Moments
from agentsim.stats.inference import Floats

Parameter = Literal["loading", "intercept"]


class Shared(NamedTuple):
    """For each item, whether all groups have one value. With no `intercepts`, the means are not modelled."""

    loadings: NDArray[np.bool_]
    intercepts: NDArray[np.bool_] | None = None

    @property
    def anchors(self) -> NDArray[np.bool_]:
        """The items that tie the groups' factors to one unit, and to one origin."""
        return self.loadings if self.intercepts is None else self.loadings & self.intercepts

    def without(self, parameter: Parameter, is_freed: NDArray[np.bool_]) -> "Shared":
        if parameter == "loading":
            return Shared(self.loadings & ~is_freed, self.intercepts)
        return Shared(self.loadings, self.anchors & ~is_freed)


class Joint(NamedTuple):
    """A row of `parameters` is a group's loadings, residuals, tau, intercepts and common factor's mean."""

    parameters: Floats
    solutions: list[Solution]
    factor_means: Floats
    means: Floats
    discrepancy: float

    @property
    def residuals(self) -> Floats:
        return np.array([own.residuals for own in self.solutions])

    @property
    def implied(self) -> list[Moments]:
        return [Moments(means, own.implied) for means, own in zip(self.means, self.solutions, strict=True)]

    def values(self, parameter: Parameter) -> Floats:
        """(groups, items)."""
        return self.parameters[:, _columns(parameter, self.means.shape[1])]


def _columns(parameter: Parameter, items: int) -> NDArray[np.intp]:
    return np.arange(items) + (0 if parameter == "loading" else 2 * items + 1)


def parameters_of(loadings: Floats, residuals: Floats) -> Floats:
    """A start at which all groups have these loadings, and each has its own row of `residuals`."""
    groups, items = residuals.shape
    return np.hstack([np.tile(loadings, (groups, 1)), residuals, np.zeros((groups, items + 2))])


class GroupSolver(Descent[Joint]):
    """The groups' moments are in the same units, and `weights` are their shares of the respondents."""

    def __init__(
        self,
        groups: Sequence[Moments],
        weights: Floats,
        factor_of: NDArray[np.intp],
        common: Floats | None,
        shared: Shared,
    ) -> None:
        self._solvers = [Solver(own.covariances, factor_of, common) for own in groups]
        self._means, self._weights = np.array([own.means for own in groups]), weights
        self._items, self._factor_of = len(factor_of), factor_of
        self._member = np.eye(factor_of.max() + 1)[factor_of]
        self._common = np.zeros(self._items) if common is None else common
        self._has_means = shared.intercepts is not None
        self._anchors = shared.anchors

        is_shared, may_move = [shared.loadings, np.zeros(self._items + 1, bool)], [self._solvers[0].may_move]
        if shared.intercepts is not None:
            is_shared += [shared.intercepts, np.zeros(1, bool)]
            may_move += [np.ones(self._items, bool), np.array([common is not None])]
        self._width = sum(map(len, is_shared))
        # Where each group's parameters stand among those of the whole model.
        numbers = np.arange(len(groups) * self._width).reshape(len(groups), -1)
        distinct, places = np.unique(np.where(np.hstack(is_shared), numbers[0], numbers), return_inverse=True)
        self._places = places.reshape(numbers.shape)
        self._may_move = np.hstack(may_move)[distinct % self._width]
        if self._has_means:
            self._may_move[self._places[0, -1]] = False  # the others' means are measured from the first's

    def at(self, parameters: Floats) -> Joint | None:
        items, solutions, discrepancy = self._items, [], 0.0
        factor_means, means = np.zeros((len(parameters), self._member.shape[1])), self._means.copy()
        for group, (solver, own) in enumerate(zip(self._solvers, parameters, strict=True)):
            solution = solver.at(own[:items], own[items : 2 * items], own[2 * items])
            if solution is None:
                return None
            if self._has_means:
                origin = own[2 * items + 1 : -1] + own[-1] * self._common
                pattern = self._member * solution.loadings[:, None]
                weighted = solution.precision @ pattern
                factor_means[group] = np.linalg.solve(
                    pattern.T @ weighted, (means[group] - origin) @ weighted
                )
                means[group] = origin + pattern @ factor_means[group]
            miss = self._means[group] - means[group]
            discrepancy += self._weights[group] * (solution.discrepancy + miss @ solution.precision @ miss)
            solutions.append(solution)
        return Joint(parameters, solutions, factor_means, means, float(discrepancy))

    def _free(self, point: Joint) -> NDArray[np.intp]:
        markers = self._solvers[0].markers(point.solutions[0].loadings * self._anchors)
        is_free = self._may_move.copy()
        is_free[self._places[0, markers]] = False
        if self._has_means:
            is_free[self._places[0, _columns("intercept", self._items)[markers]]] = False
        return np.flatnonzero(is_free)

    def _moved(self, point: Joint, step: Floats) -> Joint | None:
        parameters = point.parameters.copy()
        parameters[:, : self._width] += step[self._places]
        return self.at(parameters)

    def derivatives(self, point: Joint, is_exact: bool) -> tuple[Floats, Floats]:
        return self._summed([self._of_group(point, group, is_exact) for group in range(len(self._solvers))])

    def _summed(self, of_groups: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
        size = len(self._may_move)
        gradient, curvature = np.zeros(size), np.zeros((size, size))
        for places, (own_gradient, own_curvature) in zip(self._places, of_groups, strict=True):
            gradient[places] += own_gradient
            curvature[np.ix_(places, places)] += own_curvature
        return gradient, curvature

    def _of_group(self, point: Joint, group: int, is_exact: bool) -> tuple[Floats, Floats]:
        """One group's weighted gradient and whole Hessian, by its own parameters."""
        gradient, curvature = np.zeros(self._width), np.zeros((self._width, self._width))
        if self._has_means:
            gradient, curvature = self._of_means(point, group, is_exact)
        own_gradient, upper = self._solvers[group].derivatives(point.solutions[group], is_exact)
        size, items = len(own_gradient), self._items
        upper[items:, :items] = upper[:items, items:].T
        gradient[:size] += own_gradient
        curvature[:size, :size] += upper
        return self._weights[group] * gradient, self._weights[group] * curvature

    def _of_means(self, point: Joint, group: int, is_exact: bool) -> tuple[Floats, Floats]:
        """The derivatives of the means' misfit. docs/cfa-solver.md derives them, by these names."""
        solution, common, items = point.solutions[group], self._common, self._items
        pattern = self._member * solution.loadings[:, None]
        weighted = solution.precision @ pattern
        spread = np.linalg.inv(pattern.T @ weighted)
        projection = weighted @ spread
        outside = solution.precision - projection @ weighted.T
        strain = solution.precision @ (self._means[group] - point.means[group])
        own_means = point.factor_means[group][self._factor_of]
        # What each parameter does to the implied means, directly and through the weights of their misfit.
        direct, through = np.zeros((2, items, self._width))
        direct[:, :items], direct[:, -items - 1 : -1], direct[:, -1] = (
            np.diag(own_means),
            np.eye(items),
            common,
        )
        through[:, items : 2 * items], through[:, 2 * items] = np.diag(strain), common * (common @ strain)
        gradient = -strain @ (2 * direct + through)
        if not is_exact:
            return gradient, 2 * direct.T @ outside @ direct
        push, tilt = direct + through, self._member * strain[:, None]
        curvature, crossed = push.T @ outside @ push, tilt @ (projection.T @ push)
        curvature[:items] += crossed
        curvature[:, :items] += crossed.T
        curvature[:items, :items] -= tilt @ (spread - solution.phi) @ tilt.T
        return gradient, 2 * curvature

    def releases(self, point: Joint, parameter: Parameter) -> tuple[Floats, Floats] | None:
        """What letting each item's parameter differ between groups would do, by the score test.

        It gives the fall in the discrepancy, and each group's change from the first: (groups, items).
        """
        of_groups = [self._of_group(point, group, False) for group in range(len(self._solvers))]
        gradient, curvature = self._summed(of_groups)
        free, columns = self._free(point), _columns(parameter, self._items)
        others = len(of_groups) - 1
        crossed = np.zeros((len(gradient), others, self._items))
        slopes, information = np.zeros((self._items, others)), np.zeros((self._items, others, others))
        for other, (own_gradient, own_curvature) in enumerate(of_groups[1:]):
            crossed[self._places[other + 1], other] = own_curvature[:, columns]
            slopes[:, other], information[:, other, other] = (
                own_gradient[columns],
                own_curvature[columns, columns],
            )
        crossed = crossed[free]
        _, solved, failed = dposv(curvature[np.ix_(free, free)], crossed.reshape(len(free), -1))
        if failed:
            return None
        solved = solved.reshape(crossed.shape)
        # The parameters that are free already would take up part of any change.
        slopes -= np.einsum("s,sgi->ig", gradient[free], solved)
        floor = 1e-9 * information
        information -= np.einsum("sgi,shi->igh", crossed, solved)
        changes = -np.einsum("igh,ih->gi", np.linalg.pinv(information + floor, hermitian=True), slopes)
        return -np.einsum("gi,ig->i", changes, slopes) / 2, np.vstack([np.zeros(self._items), changes])
