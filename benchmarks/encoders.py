"""Encoding, against sentence-transformers' own `encode` with the same model, items and token limit."""

import os
import tempfile
from unittest.mock import patch

from PIL import Image

from benchmarks.measure import Measurement, best_times, bind_call
from otl_bench import TextEmbedder
from otl_bench.datasets import load_office_caltech_images, load_sentiment_text
from otl_bench.preprocessing.embedding_encode import EncoderSpec, encode_items, load_encoder
from otl_bench.preprocessing.embedding_model import DEFAULT_MODELS, resolve_revision

TEXT_COUNT = 64  # two of sentence-transformers' default batches
IMAGE_COUNT = 32


def encode_into_empty_cache(spec, items):
    with tempfile.TemporaryDirectory() as directory, patch.dict(os.environ, OTL_BENCH_DATA=directory):
        encode_items(spec, items)


def measure_image_encoding():
    from sentence_transformers import SentenceTransformer

    model = DEFAULT_MODELS["image"]
    spec = EncoderSpec("image", model, resolve_revision(model), "auto")
    paths = load_office_caltech_images().domains["Caltech"].X["image"].sample(IMAGE_COUNT, random_state=0).tolist()
    dtype = load_encoder(spec, spec.precision).dtype
    reference = SentenceTransformer(model, revision=spec.revision, model_kwargs={"dtype": dtype})
    workload = bind_call(encode_into_empty_cache, spec, paths)
    peer = bind_call(lambda: reference.encode(list(map(Image.open, paths))))
    seconds, peer_seconds = best_times(workload, peer, budget=1.0)
    description = f"Encode in {dtype}, and write the cache", f"{IMAGE_COUNT} photographs"
    measure = f"speed over sentence-transformers in {dtype}"
    yield Measurement(
        *description, measure, peer_seconds / seconds, seconds, workload.megabytes(), least=1, published=True
    )


def measure_text_encoding():
    from sentence_transformers import SentenceTransformer

    step = TextEmbedder()
    model = DEFAULT_MODELS["text"]
    spec = EncoderSpec("text", model, resolve_revision(model), step.precision, (step.max_tokens, False))
    reviews = load_sentiment_text().domains["books"].X["text"].drop_duplicates()
    texts = [step.prefix + text for text in reviews.sample(TEXT_COUNT, random_state=0)]

    # The least speedup over `encode` in each type: the one that we use, and its float32 default.
    dtype = load_encoder(spec, spec.precision).dtype
    targets = {dtype: 1.0}
    targets.setdefault("float32", 1.5)
    references = []
    for reference_dtype in targets:
        reference = SentenceTransformer(model, revision=spec.revision, model_kwargs={"dtype": reference_dtype})
        reference.max_seq_length = step.max_tokens
        references.append(bind_call(reference.encode, texts))

    workload = bind_call(encode_into_empty_cache, spec, texts)
    seconds, *reference_seconds = best_times(workload, *references, budget=1.0)
    megabytes = workload.megabytes()
    for (reference_dtype, target), reference_time in zip(targets.items(), reference_seconds, strict=True):
        yield Measurement(
            f"Encode in {dtype}, and write the cache",
            f"{TEXT_COUNT} Amazon reviews",
            f"speed over sentence-transformers in {reference_dtype}",
            reference_time / seconds,
            seconds,
            megabytes,
            least=target,
            published=True,
        )
