"""The ways of asking. Each makes a sheet's request, and reads what comes back."""

from agentsim.asking.methods.base import Method
from agentsim.asking.methods.choice import WrittenChoice
from agentsim.asking.methods.drawn import Drawn, tempered, why_not_drawn
from agentsim.asking.methods.probabilities import ScoredInProcess, StatedProbabilities, TokenProbabilities
from agentsim.model.condition import Simulated

__all__ = ["METHODS", "Drawn", "Method", "method_of", "tempered", "why_not_drawn"]

METHODS: dict[str, Method] = {
    "choice": WrittenChoice(),
    "probabilities": TokenProbabilities(),
    "stated": StatedProbabilities(),
}
_IN_PROCESS = METHODS | {"probabilities": ScoredInProcess()}


def method_of(condition: Simulated) -> Method:
    return (_IN_PROCESS if condition.model.is_in_process else METHODS)[condition.asking.method]
