"""Fisher scoring and then Newton's method, for the discrepancy of a factor model."""

import math
from abc import ABC, abstractmethod
from typing import Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dposv

from agentsim.stats.inference import Floats

MOST_STEPS = 100
_MOST_HALVINGS = 20
# Twice the fall in the discrepancy that one more step would bring.
_TOLERANCE = 2e-9
_LAST_STEP = 1e-4
_NEAR = 0.5
_RUNAWAY_VARIANCE = 50


class _Point(Protocol):
    @property
    def discrepancy(self) -> float: ...
    @property
    def residuals(self) -> Floats: ...


Point = TypeVar("Point", bound=_Point)


class Descent(ABC, Generic[Point]):
    """A problem says which parameters may move, where a step leads, and what its derivatives are."""

    @abstractmethod
    def _free(self, point: Point) -> NDArray[np.intp]:
        """The places of the parameters that the next step may move."""

    @abstractmethod
    def _moved(self, point: Point, step: Floats) -> Point | None:
        """None where the implied covariances would not be positive definite."""

    @abstractmethod
    def derivatives(self, point: Point, is_exact: bool) -> tuple[Floats, Floats]:
        """The gradient, and the upper triangle of the Hessian or of its expectation."""

    def descend(
        self, point: Point | None, most_steps: int = MOST_STEPS, is_near: bool = False
    ) -> tuple[Point | None, int]:
        """The minimum, if it was reached, and the number of steps."""
        fall = 0.0 if is_near else math.inf
        for steps in range(most_steps):
            if point is None or np.abs(point.residuals).max() > _RUNAWAY_VARIANCE:
                break
            free = self._free(point)
            is_exact = fall < _NEAR or steps > 1
            step, fall, failed = self._newton_step(point, free, is_exact)
            if failed and is_exact:  # far from the minimum the Hessian may be indefinite
                is_exact = False
                step, fall, failed = self._newton_step(point, free, is_exact)
            if failed or fall < _TOLERANCE:
                # Singular information means that the data do not identify the model.
                return (None if failed else point), steps
            previous, point = point, None
            for _ in range(_MOST_HALVINGS):
                moved = self._moved(previous, step)
                if moved and moved.discrepancy < previous.discrepancy:
                    point = moved
                    break
                step /= 2
            # A small Newton step that fell just as foretold leaves nothing for another.
            if (
                point
                and is_exact
                and fall < _LAST_STEP
                and abs(2 * (previous.discrepancy - point.discrepancy) / fall - 1) < 0.01
            ):
                return point, steps
        return None, most_steps

    def _newton_step(
        self, point: Point, free: NDArray[np.intp], is_exact: bool
    ) -> tuple[Floats, float, bool]:
        """The step, twice the fall that it foretells, and whether none was found."""
        gradient, curvature = self.derivatives(point, is_exact)
        step = np.zeros(len(gradient))
        _, step[free], failed = dposv(
            curvature.take(free, 0).take(free, 1).T, -gradient[free], lower=True, overwrite_a=True
        )
        return step, -float(gradient @ step), bool(failed)
