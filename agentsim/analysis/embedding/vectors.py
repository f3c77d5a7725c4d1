"""Choosing an embedder, and keeping what it gives in the run."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from pydantic import SkipValidation

from agentsim.analysis.embedding import minilm
from agentsim.backends.via_litellm import LiteLLMSettings
from agentsim.errors import InputError, listing, unknown
from agentsim.model.persona import Persona
from agentsim.stats.inference import Floats
from agentsim.store.embeddings import keep_vectors, stored_vectors
from agentsim.util import limits
from agentsim.util.files import check_file
from agentsim.util.progress import progress_display
from agentsim.util.seeds import digest
from agentsim.util.settings import within
from agentsim.util.tables import read_table, typed_column

# "minilm", a LiteLLM model or backend table, a function of a list of texts, or a matrix or its path.
Embedder: TypeAlias = SkipValidation[
    str | Path | Mapping[str, Any] | Callable[[list[str]], Any] | np.ndarray | pd.DataFrame
]

_TEXTS_AT_ONCE = 256
_MATRIX_FILES = (".npy", ".csv", ".tsv", ".parquet", ".xlsx")


def _is_model(embedder: Embedder) -> bool:
    return isinstance(embedder, Mapping) or (
        isinstance(embedder, str) and not embedder.endswith(_MATRIX_FILES)
    )


def embedder_name(embedder: Embedder) -> str:
    if not _is_model(embedder):
        return "your function" if callable(embedder) else "your matrix"
    if isinstance(embedder, Mapping):
        return str(embedder.get("model"))
    return minilm.NAME if embedder == "minilm" else str(embedder)


def embed(
    personas: Sequence[Persona], embedder: Embedder, field: str | None, run: Path, memory: dict[Any, Any]
) -> Floats:
    """`memory` spares the work where the run file cannot be written."""
    if not _is_model(embedder) and not callable(embedder):
        if field:
            raise InputError("a matrix embeds whole profiles; for fields, give a model or a function")
        return _rows_of(embedder, personas)
    texts = [str(persona.attributes[field]) if field else persona.profile or "" for persona in personas]
    distinct = list(dict.fromkeys(texts))
    if callable(embedder):
        vectors = dict(zip(distinct, _matrix(embedder(distinct), len(distinct)), strict=True))
    else:
        vectors = memory.setdefault(embedder_name(embedder), {})
        _fill(vectors, [text for text in distinct if text not in vectors], embedder, run)
    return np.array([vectors[text] for text in texts], dtype=float)


def _fill(vectors: dict[str, Any], texts: list[str], embedder: Embedder, run: Path) -> None:
    name = embedder_name(embedder)
    stored = stored_vectors(run, name) if texts else {}
    vectors |= {text: stored[key] for text in texts if (key := digest(text)) in stored}
    new = [text for text in texts if text not in vectors]
    if not new:
        return
    with progress_display(True if len(new) > _TEXTS_AT_ONCE else None) as begin:
        advance = begin(f"Embedding texts with {name}", len(new))
        for start in range(0, len(new), _TEXTS_AT_ONCE):
            batch = new[start : start + _TEXTS_AT_ONCE]
            # Rounded as they are stored, so that the first analysis and its replay agree exactly.
            rows = _model(embedder)(batch)
            rows = (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)
            vectors |= zip(batch, rows, strict=True)
            keep_vectors(run, name, {digest(text): vectors[text] for text in batch})
            advance(len(batch))


def _model(embedder: Embedder) -> Callable[[Sequence[str]], Any]:
    if embedder == "minilm":
        return minilm.minilm
    from agentsim.analysis.embedding.hosted import hosted

    with within("embedder"):
        keys = dict(embedder) if isinstance(embedder, Mapping) else {"model": embedder}
        return partial(hosted, LiteLLMSettings(**keys))


def _rows_of(matrix: Any, personas: Sequence[Persona]) -> Floats:
    """A table's rows are found by id. A bare array must have the personas' own order."""
    if isinstance(matrix, str | Path):
        with within(matrix):
            matrix = _load(Path(matrix))
    if isinstance(matrix, pd.DataFrame):
        key = next((name for name in ("id", "persona") if name in matrix), None)
        matrix = matrix.set_index(key) if key else matrix
        if key or not isinstance(matrix.index, pd.RangeIndex):
            matrix = matrix.set_axis(matrix.index.astype(str))
            if absent := [persona.id for persona in personas if persona.id not in matrix.index]:
                raise InputError(f"the embeddings have no row for {listing(absent)}; add them")
            matrix = matrix.loc[[persona.id for persona in personas]]
    return _matrix(matrix, len(personas))


def _load(path: Path) -> Any:
    if path.suffix == ".npy":
        check_file(path, limits.TABLE_BYTES)
        try:
            return np.load(path, allow_pickle=False)
        except (ValueError, EOFError):
            raise InputError("this is not an array of numbers; save it with numpy.save") from None
    if path.suffix not in _MATRIX_FILES:
        raise unknown("format", path.suffix, _MATRIX_FILES)
    table = read_table(path, ("id", "persona"))
    cells = table.by_column(limits.PERSONAS)[1]
    return pd.DataFrame(
        {
            name: own if name in ("id", "persona") else typed_column(name, own, table.decimals)
            for name, own in cells.items()
        }
    )


def _matrix(values: Any, rows: int) -> Floats:
    try:
        matrix = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise InputError("embeddings must be rows of numbers, all of one length") from None
    if matrix.ndim != 2 or len(matrix) != rows:
        raise InputError(
            f"the embeddings have the shape {matrix.shape}; give {rows:,} rows, or a table with ids"
        )
    return matrix
