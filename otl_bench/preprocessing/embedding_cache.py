"""The disk cache of embeddings: one SQLite file for each model revision and its settings."""

import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import batched
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from otl_bench.errors import InputError

type Vector = NDArray[np.float32]

_BUSY_TIMEOUT_SECONDS = 60
_KEYS_PER_QUERY = 500
_SCHEMA = """
CREATE TABLE IF NOT EXISTS embeddings (digest BLOB PRIMARY KEY, vector BLOB NOT NULL, crc INTEGER);
CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
"""


class EmbeddingCache:
    """Maps the SHA-256 of a text or an image to its little-endian float32 vector. Each write is one transaction."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def read_vectors(self, digests: Sequence[bytes]) -> dict[bytes, Vector]:
        """Return the vectors of those `digests` that are cached and intact."""
        vectors = {}
        with self._connect() as connection:
            for batch in batched(digests, _KEYS_PER_QUERY, strict=False):
                placeholders = ", ".join("?" * len(batch))
                query = f"SELECT digest, vector, crc FROM embeddings WHERE digest IN ({placeholders})"
                for digest, vector, crc in connection.execute(query, batch):
                    if zlib.crc32(vector) == crc:  # SQLite does not detect a changed value
                        vectors[digest] = np.frombuffer(vector, "<f4")
        return vectors

    def write_vectors(self, vectors: Mapping[bytes, Vector], dtype: str) -> None:
        """Store `vectors`, which the model computed in the floating-point type `dtype`."""
        serialized = {digest: vector.astype("<f4").tobytes() for digest, vector in vectors.items()}
        rows = [(digest, vector, zlib.crc32(vector)) for digest, vector in serialized.items()]
        with self._connect() as connection:
            connection.execute("INSERT OR IGNORE INTO settings VALUES ('dtype', ?)", (dtype,))
            connection.executemany("INSERT OR REPLACE INTO embeddings VALUES (?, ?, ?)", rows)

    def read_dtype(self) -> str | None:
        """Return the floating-point type in which the cached vectors were computed; None for an empty cache."""
        with self._connect() as connection:
            row = connection.execute("SELECT value FROM settings WHERE name = 'dtype'").fetchone()
        return row[0] if row else None

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self.path, timeout=_BUSY_TIMEOUT_SECONDS)) as connection, connection:
                connection.executescript(_SCHEMA)
                yield connection
        except sqlite3.OperationalError as error:
            raise InputError(f"{self.path}: cannot use the embedding cache: {error}") from error
        except sqlite3.DatabaseError as error:
            raise CorruptCacheError(f"{self.path}: the embedding cache is corrupt: {error}") from error


class CorruptCacheError(InputError):
    """The cache file is not a valid SQLite database."""
