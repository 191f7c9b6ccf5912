"""Digests and seeds that depend on content and names alone, never on execution order."""

import hashlib
import json
from functools import lru_cache
from pathlib import Path

import numpy as np


def compute_digest(*parts: object) -> str:
    """Hash arrays, bytes and JSON-serializable values."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(f"{part.dtype.str}{part.shape}".encode())
            state.update(np.ascontiguousarray(part).data)
        else:
            state.update(part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode())
        state.update(b"\0")
    return state.hexdigest()[:24]


def compute_file_digest(path: Path) -> str:
    """Return the SHA-256 of a file, which is read again only if it has changed."""
    status = path.stat()
    return _hash_file(path.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=2**20)
def _hash_file(path: Path, *_: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def derive_seed(*names: object) -> int:
    return int(compute_digest(*map(str, names))[:8], 16)


def create_rng(seed: object, *names: object) -> np.random.RandomState:
    """NumPy freezes RandomState's stream, so a seed gives the same order in every release.

    As in scikit-learn, a `seed` of None takes its randomness from NumPy's global generator.
    """
    return np.random.RandomState(derive_seed(np.random.randint(2**31 - 1) if seed is None else seed, *names))
