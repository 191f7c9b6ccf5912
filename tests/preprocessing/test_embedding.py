"""The step `embed` with a fake encoder. tests_encoders/ tests it with a real model."""

import pickle
import sys
import types
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone

from otl_bench import TextEmbedder
from otl_bench._numeric.rows import EMBEDDING, NUMERIC, WORD, convert_to_dense
from otl_bench._utils.hashing import create_rng
from otl_bench.errors import InputError
from otl_bench.preprocessing import embedding_encode, embedding_model
from otl_bench.preprocessing.embedding_encode import load_encoder
from otl_bench.preprocessing.embedding_model import resolve_revision
from otl_bench.schema.columns import declare_column_types
from tests.support import execute_config

DIMENSION = 8
TEXTS = ["a fine blender", "it broke at once", "a fine book", "dull and long"]


class FakeEncoder:
    dtype = "float32"

    def __init__(self):
        self.encoded_texts = []
        self.requested_precisions = []
        self.interrupt_after = None

    def load(self, spec, precision):
        self.requested_precisions.append(precision)
        return self

    def iterate_vectors(self, texts):
        for index, text in reversed(list(enumerate(texts))):
            if len(self.encoded_texts) == self.interrupt_after:
                raise KeyboardInterrupt
            self.encoded_texts.append(text)
            yield index, compute_fake_vector(text)


def compute_fake_vector(text):
    return create_rng(text).normal(1, 1, DIMENSION).astype(np.float32)


@pytest.fixture
def model_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("OTL_BENCH_DATA", str(tmp_path / "data"))
    directory = tmp_path / "model"
    directory.mkdir()
    (directory / "model.safetensors").write_bytes(b"weights")
    return directory


@pytest.fixture
def encoder(monkeypatch):
    fake = FakeEncoder()
    monkeypatch.setattr(embedding_encode, "load_encoder", fake.load)
    return fake


@pytest.fixture
def step(model_directory, encoder):
    return TextEmbedder(model=str(model_directory), n_word_features=32)


def build_mixed_frame():
    frame = pd.DataFrame({"title": TEXTS, "price": [1.5, 2.5, 9.0, 2.5], "body": [None, "good", " ", "bad"]})
    return declare_column_types(frame, {"title": "text", "price": "numeric", "body": "text"})


def test_embeddings_are_centred_on_the_sources_and_have_unit_norm(step):
    vectors = np.array([compute_fake_vector(f"query: {text}") for text in TEXTS], float)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    centred = vectors[3] - vectors[:3].mean(axis=0)
    actual = step.set_params(words=False).fit(TEXTS[:3]).transform(TEXTS[3:])
    np.testing.assert_allclose(actual, [centred / np.linalg.norm(centred)])


def test_each_text_column_has_two_blocks_of_unit_norm_and_a_blank_text_is_zero(step):
    X = step.fit_transform(build_mixed_frame()).toarray()
    feature_types = step.transform_feature_types(None)
    names = step.get_feature_names_out()
    assert X.shape[1] == len(feature_types) == len(set(names))
    assert feature_types[0] == NUMERIC
    for position, column, expected_norms in [(0, "title", [1, 1, 1, 1]), (2, "body", [0, 1, 0, 1])]:
        mask = step.transform_feature_mask(np.arange(3) == position)
        assert all(name.startswith(column) for name in names[mask])
        assert feature_types[mask].tolist() == [WORD] * 32 + [EMBEDDING] * DIMENSION
        for feature_type in (WORD, EMBEDDING):
            norms = np.linalg.norm(X[:, mask & (feature_types == feature_type)], axis=1)
            np.testing.assert_allclose(norms, expected_norms)


def test_an_identifier_beside_the_text_is_dropped(step):
    frame = declare_column_types(pd.DataFrame({"id": range(40), "review": TEXTS * 10}), {"review": "text"})
    assert np.array_equal(step.fit_transform(frame).toarray(), step.fit_transform(TEXTS * 10).toarray())


def test_word_pairs_are_optional(step):
    step.set_params(n_word_features=2**12)
    assert step.fit_transform(TEXTS)[[0]].nnz == 3 + DIMENSION
    assert step.set_params(word_pairs=True).fit_transform(TEXTS)[[0]].nnz == 5 + DIMENSION


def test_a_fit_on_zero_rows_gives_the_same_columns(step):
    frame = build_mixed_frame()
    X = step.fit(frame.iloc[:0]).transform(frame).toarray()
    title_features = step.transform_feature_mask(np.array([True, False, False]))
    np.testing.assert_allclose((X[:, title_features] ** 2).sum(axis=1), 2)


@given(later_texts=st.lists(st.text(max_size=20) | st.none(), max_size=5))
def test_no_later_row_changes_an_earlier_row(step, later_texts):
    step.fit(TEXTS[:2])
    expected = convert_to_dense(step.transform(TEXTS[2:]))
    assert np.array_equal(convert_to_dense(step.transform(TEXTS[2:] + later_texts))[:2], expected)


def test_each_text_is_encoded_once_by_concurrent_jobs(step, encoder):
    with ThreadPoolExecutor(3) as executor:
        outputs = list(executor.map(lambda _: clone(step).fit_transform(TEXTS * 2), range(3)))
    outputs.append(pickle.loads(pickle.dumps(step.fit(TEXTS * 2))).transform(TEXTS * 2))
    assert sorted(encoder.encoded_texts) == sorted(f"query: {text}" for text in ["", *TEXTS])
    assert len(encoder.requested_precisions) == 1
    assert all(np.array_equal(output.toarray(), outputs[0].toarray()) for output in outputs)


def test_an_interrupted_encoding_continues(step, encoder):
    texts = [f"text {index}" for index in range(99)]
    encoder.interrupt_after = 70
    with pytest.raises(KeyboardInterrupt):
        step.cache_embeddings([texts])
    encoder.interrupt_after = None
    encoder.encoded_texts.clear()
    step.cache_embeddings([texts])
    assert len(encoder.encoded_texts) == 100 - 64
    assert encoder.requested_precisions == ["auto", "float32"]


@pytest.mark.parametrize("parameters", [{"max_tokens": 64}, {"prefix": ""}, {"precision": "bfloat16"}, {}])
def test_other_settings_or_weights_do_not_share_cached_vectors(step, encoder, model_directory, parameters):
    step.fit(TEXTS)
    if not parameters:
        (model_directory / "model.safetensors").write_bytes(b"other weights")
    step.set_params(**parameters).fit(TEXTS)
    assert len(encoder.encoded_texts) == 2 * (len(TEXTS) + 1)


def test_a_corrupt_cache_is_replaced(step, tmp_path):
    expected = step.fit_transform(TEXTS).toarray()
    (cache_path,) = tmp_path.rglob("*.sqlite")
    cache_path.write_bytes(cache_path.read_bytes()[:5000])
    assert np.array_equal(step.fit_transform(TEXTS).toarray(), expected)


def test_a_changed_bit_in_a_cached_vector_is_detected(step, tmp_path):
    expected = step.fit_transform(TEXTS).toarray()
    (cache_path,) = tmp_path.rglob("*.sqlite")
    vector = compute_fake_vector(f"query: {TEXTS[0]}").tobytes()
    assert vector in cache_path.read_bytes()
    cache_path.write_bytes(cache_path.read_bytes().replace(vector, bytes([vector[0] ^ 64]) + vector[1:]))
    assert np.array_equal(step.fit_transform(TEXTS).toarray(), expected)


def test_the_hub_is_asked_for_a_revision_once(model_directory, monkeypatch):
    hub = types.SimpleNamespace(resolve_revision=Mock(return_value=Mock(resolved="a" * 40)))
    monkeypatch.setitem(sys.modules, "huggingface_hub", hub)
    monkeypatch.setattr(embedding_model, "find_spec", lambda _: object())
    assert resolve_revision("intfloat/e5-small-v2") == "a" * 40
    hub.resolve_revision = Mock(side_effect=OSError("offline"))
    assert resolve_revision("intfloat/e5-small-v2") == "a" * 40
    assert resolve_revision("a/b", "b" * 40) == "b" * 40
    with pytest.raises(InputError, match="cannot load model 'a/b': offline"):
        resolve_revision("a/b")


def test_only_a_cache_miss_needs_the_extra(step, monkeypatch):
    step.fit(TEXTS)
    monkeypatch.setattr(embedding_encode, "load_encoder", load_encoder)
    monkeypatch.setattr(embedding_model, "find_spec", lambda _: None)
    assert step.fit_transform(TEXTS).shape == (4, 32 + DIMENSION)
    with pytest.raises(InputError, match=r"\.\[encoders\]"):
        step.transform(["a new text"])


@pytest.mark.parametrize("pickle_path", ["pytorch_model.bin", "2_Dense/pytorch_model.bin"])
def test_pickled_weights_are_refused(model_directory, pickle_path):
    (model_directory / "2_Dense").mkdir()
    (model_directory / pickle_path).write_bytes(b"pickle")
    if pickle_path == "pytorch_model.bin":
        (model_directory / "model.safetensors").unlink()
    revision = embedding_model.resolve_revision(str(model_directory))
    with pytest.raises(InputError, match="pickled weights are never loaded"):
        embedding_model.fetch_model_directory(str(model_directory), revision)


def test_weights_that_changed_after_the_fit_are_refused(step, model_directory):
    step.fit(TEXTS)
    (model_directory / "model.safetensors").write_bytes(b"other weights")
    with pytest.raises(InputError, match="have changed since"):
        embedding_model.fetch_model_directory(str(model_directory), step.revision_)


@pytest.mark.parametrize(
    ("X", "parameters", "message"),
    [
        (np.ones((2, 2)), {}, "a table with a text column"),
        ("one string", {}, "a table with a text column"),
        (pd.DataFrame({"price": [1.5, 2.5]}), {}, r"no column has the type text.*price \(numeric\)"),
        (TEXTS, {"model": "./no/such/directory"}, "neither a directory nor a hub name"),
        (TEXTS, {"revision": "main"}, "applies to a hub model"),
        (TEXTS, {"prefix": 3}, "prefix must be a string"),
    ],
)
def test_invalid_input_is_refused(step, X, parameters, message):
    with pytest.raises(ValueError, match=message):
        step.set_params(**parameters).fit(X)


def test_a_config_embeds_each_text_once_and_records_the_revision(model_directory, encoder, tmp_path):
    rows = [f"{product},{index % 2},{text}" for product in "ab" for index, text in enumerate(TEXTS)]
    (tmp_path / "reviews.csv").write_text("\n".join(["product,label,review", *rows]))
    config_path = tmp_path / "reviews.yaml"
    config_path.write_text(
        "name: reviews\n"
        "dataset: {kind: files, path: reviews.csv, domain: product, label: label, text: review}\n"
        "features: [{name: embed, model: model, n_word_features: 32}]\n"
        "algorithms: [PA, PAIO]\n"
        "replicates: 2\n"
    )
    manifest = execute_config(config_path).manifest
    assert not manifest.get_failures()
    assert list(manifest.encoder_revisions.values()) == [embedding_model.resolve_revision(str(model_directory))]
    assert len(encoder.encoded_texts) == len(TEXTS) + 1
