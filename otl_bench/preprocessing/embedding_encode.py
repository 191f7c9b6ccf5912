"""Encode texts and images through the disk cache, so that each distinct content passes through its model once."""

import hashlib
import logging
from collections.abc import Generator, Sequence
from contextlib import closing
from functools import lru_cache
from itertools import batched
from pathlib import Path
from threading import Lock
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from otl_bench._utils.files import acquire_lock
from otl_bench._utils.hashing import compute_digest, compute_file_digest
from otl_bench.errors import InputError
from otl_bench.preprocessing import embedding_model
from otl_bench.preprocessing.embedding_cache import CorruptCacheError, EmbeddingCache, Vector

_CACHE_FORMAT = 2
_ITEMS_PER_TRANSACTION = 32  # an interruption loses fewer than this, and the batches in progress

_logger = logging.getLogger("otl_bench")
_encoding_lock = Lock()  # a tokenizer is not thread-safe, and one encoder already uses every core


class Encoder(Protocol):
    """An item is a text, or the path of an image. An encoder also takes "", which shows its dimension."""

    dtype: str  # in which it computes

    def iterate_vectors(self, items: Sequence[str]) -> Generator[tuple[int, Vector]]:
        """Yield each item's index and vector, in any order."""


class EncoderSpec(NamedTuple):
    column_type: str  # "text" or "image"
    model: str  # a hub name or a directory
    revision: str  # from resolve_revision
    precision: str
    options: tuple[int | bool, ...] = ()  # the further arguments of that type's encoder

    def get_cache(self) -> EmbeddingCache:
        """The name and location of the model are not part of the key: `revision` identifies its content."""
        key = compute_digest(_CACHE_FORMAT, self.column_type, self.revision, self.precision, self.options)
        return EmbeddingCache(embedding_model.get_embedding_directory() / f"{key}.sqlite")

    def compute_item_digest(self, item: str) -> bytes:
        if self.column_type == "text":
            return hashlib.sha256(item.encode()).digest()
        return bytes.fromhex(compute_file_digest(Path(item))) if item else b""


def encode_items(spec: EncoderSpec, items: Sequence[str]) -> NDArray[np.float32]:
    """Return one row for each of `items`, which must not be empty. PyTorch is imported only on a cache miss."""
    cache = spec.get_cache()
    digests = list(map(spec.compute_item_digest, items))
    items_by_digest = dict(zip(digests, items, strict=True))
    try:
        vectors = cache.read_vectors(list(items_by_digest))
    except CorruptCacheError:
        vectors = {}
    if len(vectors) < len(items_by_digest):
        with _encoding_lock, acquire_lock(cache.path.with_suffix(".lock")):
            vectors = _fill_cache(spec, cache, items_by_digest)
    return np.stack([vectors[digest] for digest in digests])


def _fill_cache(spec: EncoderSpec, cache: EmbeddingCache, items_by_digest: dict[bytes, str]) -> dict[bytes, Vector]:
    from tqdm import tqdm

    try:
        vectors = cache.read_vectors(list(items_by_digest))  # another job may have encoded them meanwhile
    except CorruptCacheError as error:
        _logger.warning("%s; encoding its items again", error)
        cache.path.unlink()
        vectors = {}
    missing = [digest for digest in items_by_digest if digest not in vectors]
    if not missing:
        return vectors
    # A cache keeps the type of its first vectors, even if machines with different processors share it.
    encoder = load_encoder(spec, cache.read_dtype() or spec.precision)
    is_hidden = not _logger.isEnabledFor(logging.INFO) or len(missing) < _ITEMS_PER_TRANSACTION
    counts = {"total": len(items_by_digest), "initial": len(vectors)}
    with (
        closing(encoder.iterate_vectors([items_by_digest[digest] for digest in missing])) as indexed_vectors,
        tqdm(desc="Encoding", unit=spec.column_type, disable=is_hidden, **counts) as bar,
    ):
        for batch in batched(indexed_vectors, _ITEMS_PER_TRANSACTION, strict=False):
            encoded = {missing[index]: vector for index, vector in batch}
            if not np.isfinite(list(encoded.values())).all():
                raise InputError(f"embed: model {spec.model!r} returned a non-finite value in {encoder.dtype}")
            cache.write_vectors(encoded, encoder.dtype)
            vectors |= encoded
            bar.update(len(batch))
    return vectors


@lru_cache(maxsize=4)  # a stream of new rows must not load the models for each row
def load_encoder(spec: EncoderSpec, precision: str) -> Encoder:
    embedding_model.require_encoder_libraries()
    directory = embedding_model.fetch_model_directory(spec.model, spec.revision)
    from otl_bench.preprocessing.embedding_network import ImageEncoder, TextEncoder

    encoder_class: type = TextEncoder if spec.column_type == "text" else ImageEncoder
    try:
        encoder = encoder_class(directory, precision, *spec.options)
        list(encoder.iterate_vectors(["a" if spec.column_type == "text" else ""]))  # a model may load and not run
    except Exception as error:  # each architecture and file format raises its own error types
        raise InputError(embedding_model.format_load_error(spec.model, error)) from error
    return encoder
