"""Any embedding model that LiteLLM routes to."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt

from agentsim.backends import Fault, FaultKind
from agentsim.backends.via_litellm import LiteLLMSettings, Route, fault_of_error
from agentsim.errors import RunStopped

# Within the 512 tokens at which the smallest hosted models cut.
_CHUNK_CHARACTERS = 1_600
_CHUNKS_IN_A_REQUEST = 96
_PASSING = (FaultKind.SERVER, FaultKind.RATE_LIMIT, FaultKind.TIMEOUT)


def hosted(settings: LiteLLMSettings, texts: Sequence[str]) -> NDArray[np.float32]:
    """Each text's chunks, pooled by their length."""
    import openai

    route = Route(settings)
    connection = route.connection()

    def request(inputs: list[str]) -> list[Any]:
        try:
            response = route.litellm.embedding(model=settings.model, input=inputs, **connection)
        except openai.APIError as error:
            fault = fault_of_error(error, route.redactor())
        else:
            return [row["embedding"] for row in sorted(response.data, key=lambda row: row["index"])]
        raise fault

    chunks = [
        (row, chunk) for row, text in enumerate(texts) for chunk in textwrap.wrap(text, _CHUNK_CHARACTERS)
    ]
    retrying = Retrying(
        stop=stop_after_attempt(6),
        wait=_wait,
        retry=retry_if_exception(lambda error: isinstance(error, Fault) and error.kind in _PASSING),
        reraise=True,
    )
    vectors = []
    try:
        for start in range(0, len(chunks), _CHUNKS_IN_A_REQUEST):
            vectors += retrying(request, [chunk for _, chunk in chunks[start : start + _CHUNKS_IN_A_REQUEST]])
    except Fault as fault:
        raise RunStopped(f"embedding failed: {fault}; what was embedded is kept, so run it again") from None
    sums = np.zeros((len(texts), len(vectors[0])), dtype=np.float32)
    for (row, chunk), vector in zip(chunks, vectors, strict=True):
        sums[row] += len(chunk) * np.array(vector, dtype=np.float32)
    return sums


def _wait(state: RetryCallState) -> float:
    fault = state.outcome and state.outcome.exception()
    assert isinstance(fault, Fault)
    return min(fault.retry_after or 0.2 * 2.0**state.attempt_number, 60)
