"""Keys and random choices.

Both are hashes of what they are for, never draws from a shared stream. So they do not depend on
the order of work, on how much else there is, or on the version of any library.
"""

import hashlib
import json
from collections.abc import Iterable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")

_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def digest(*parts: object) -> bytes:
    """Sixteen bytes that identify `parts`, which are JSON values."""
    return hashlib.sha256(_canonical(parts).encode()).digest()[:16]


def uniforms(count: int, *parts: object) -> NDArray[np.float64]:
    """`count` numbers in [0, 1) fixed by `parts`. A larger count keeps the earlier numbers."""
    stream = hashlib.shake_128(digest(*parts)).digest(8 * count)
    numbers: NDArray[np.float64] = (np.frombuffer(stream, dtype="<u8") >> 11) * 2.0**-53
    return numbers


def shuffled(values: Iterable[T], *parts: object) -> list[T]:
    """`values` in an order fixed by `parts`."""
    pool = list(values)
    return [pool[index] for index in np.argsort(uniforms(len(pool), *parts))]
