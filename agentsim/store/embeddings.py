"""The cache of embeddings in a run file."""

import sqlite3
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from agentsim.errors import InputError
from agentsim.store.format import connect
from agentsim.store.reader import open_reader
from agentsim.store.writer import locked


def stored_vectors(run: Path, embedder: str) -> dict[bytes, NDArray[np.float32]]:
    with open_reader(run) as store:
        rows = store.db.execute("SELECT text_digest, vector FROM embeddings WHERE embedder = ?", (embedder,))
        return {key: np.frombuffer(vector, dtype="<f4") for key, vector in rows}


def keep_vectors(run: Path, embedder: str, vectors: Mapping[bytes, NDArray[np.float32]]) -> None:
    """Does nothing where the file is being collected, or is read-only."""
    rows = [(embedder, key, vector.astype("<f4").tobytes()) for key, vector in vectors.items()]
    with suppress(InputError, sqlite3.OperationalError), locked(run), closing(connect(run)) as db:
        db.execute("BEGIN IMMEDIATE")
        db.executemany("INSERT OR IGNORE INTO embeddings VALUES (?, ?, ?)", rows)
        db.commit()
