"""Encode texts through the disk cache, so that each distinct text passes through the model once."""

import logging
from collections.abc import Sequence
from contextlib import closing
from functools import lru_cache
from itertools import batched
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from otl_bench._utils.files import acquire_lock
from otl_bench._utils.hashing import compute_digest
from otl_bench.errors import InputError
from otl_bench.preprocessing import embedding_model
from otl_bench.preprocessing.embedding_cache import CorruptCacheError, EmbeddingCache, Vector, compute_text_digest

if TYPE_CHECKING:
    from otl_bench.preprocessing.embedding_network import NetworkEncoder

_CACHE_FORMAT = 1
_TEXTS_PER_TRANSACTION = 32  # an interruption loses fewer than this, and the batches in progress

_logger = logging.getLogger("otl_bench")
_encoding_lock = Lock()  # a tokenizer is not thread-safe, and one encoder already uses every core


class EncoderSpec(NamedTuple):
    model: str  # a hub name or a directory
    revision: str  # from resolve_revision
    max_tokens: int
    precision: str

    def get_cache(self) -> EmbeddingCache:
        """The name and location of the model are not part of the key: `revision` identifies its content."""
        key = compute_digest(_CACHE_FORMAT, self.revision, self.max_tokens, self.precision)
        return EmbeddingCache(embedding_model.get_embedding_directory() / f"{key}.sqlite")


def encode_texts(spec: EncoderSpec, texts: Sequence[str]) -> NDArray[np.float32]:
    """Return one row for each of `texts`, which must not be empty. PyTorch is imported only on a cache miss."""
    cache = spec.get_cache()
    digests = [compute_text_digest(text) for text in texts]
    texts_by_digest = dict(zip(digests, texts, strict=True))
    try:
        vectors = cache.read_vectors(list(texts_by_digest))
    except CorruptCacheError:
        vectors = {}
    if len(vectors) < len(texts_by_digest):
        with _encoding_lock, acquire_lock(cache.path.with_suffix(".lock")):
            vectors = _fill_cache(spec, cache, texts_by_digest)
    return np.stack([vectors[digest] for digest in digests])


def _fill_cache(spec: EncoderSpec, cache: EmbeddingCache, texts_by_digest: dict[bytes, str]) -> dict[bytes, Vector]:
    from tqdm import tqdm

    try:
        vectors = cache.read_vectors(list(texts_by_digest))  # another job may have encoded them meanwhile
    except CorruptCacheError as error:
        _logger.warning("%s; encoding the texts again", error)
        cache.path.unlink()
        vectors = {}
    missing = [digest for digest in texts_by_digest if digest not in vectors]
    if not missing:
        return vectors
    # A cache keeps the type of its first vectors, even if machines with different processors share it.
    encoder = load_encoder(spec, cache.read_dtype() or spec.precision)
    is_hidden = not _logger.isEnabledFor(logging.INFO) or len(missing) < _TEXTS_PER_TRANSACTION
    with (
        closing(encoder.iterate_vectors([texts_by_digest[digest] for digest in missing])) as indexed_vectors,
        tqdm(desc="Encoding", total=len(texts_by_digest), initial=len(vectors), unit="text", disable=is_hidden) as bar,
    ):
        for batch in batched(indexed_vectors, _TEXTS_PER_TRANSACTION, strict=False):
            encoded = {missing[index]: vector for index, vector in batch}
            if not np.isfinite(list(encoded.values())).all():
                raise InputError(f"embed: model {spec.model!r} returned a non-finite value in {encoder.dtype}")
            cache.write_vectors(encoded, encoder.dtype)
            vectors |= encoded
            bar.update(len(batch))
    return vectors


@lru_cache(maxsize=2)  # a stream of new texts must not load the model for each row
def load_encoder(spec: EncoderSpec, precision: str) -> NetworkEncoder:
    embedding_model.require_encoder_libraries()
    directory = embedding_model.fetch_model_directory(spec.model, spec.revision)
    from otl_bench.preprocessing.embedding_network import NetworkEncoder

    try:
        return NetworkEncoder(directory, spec.max_tokens, precision)
    except Exception as error:  # each architecture and file format raises its own error types
        raise InputError(embedding_model.format_load_error(spec.model, error)) from error
