"""The step `embed` with its default model on a few texts. Needs the extra `encoders` and the Hugging Face hub."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer

from otl_bench import Deployment, PriorLogistic, TextEmbedder, TransferPipeline
from otl_bench.errors import InputError
from otl_bench.preprocessing.embedding_encode import EncoderSpec, encode_items, load_encoder
from otl_bench.preprocessing.embedding_model import DEFAULT_MODELS, fetch_model_directory, resolve_revision

DEFAULT_MODEL = DEFAULT_MODELS["text"]
TEXTS = [
    "The blender works very well.",
    "The kettle broke very soon.",
    "A dull novel.",
    "Ce film est tr\u00e8s beau, je le recommande \u00e0 tout le monde.",
    "An unusually long review. " * 100,
]
CONFIG = """
name: reviews
dataset: {kind: files, path: reviews.csv, domain: product, label: label, text: review}
features: [embed]
algorithms: [PA, PAIO]
replicates: 2
"""


@pytest.fixture
def model_copy(tmp_path):
    return shutil.copytree(fetch_model_directory(DEFAULT_MODEL, resolve_revision(DEFAULT_MODEL)), tmp_path / "model")


def build_spec(precision):
    return EncoderSpec("text", DEFAULT_MODEL, resolve_revision(DEFAULT_MODEL), precision, (256, False))


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-5), ("bfloat16", 0.01)])
def test_vectors_agree_with_sentence_transformers(precision, tolerance):
    reference = SentenceTransformer(DEFAULT_MODEL)
    reference.max_seq_length = 256
    np.testing.assert_allclose(encode_items(build_spec(precision), TEXTS), reference.encode(TEXTS), atol=tolerance)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_vector_does_not_depend_on_the_other_texts(precision):
    encoder = load_encoder(build_spec(precision), precision)
    thread_count = torch.get_num_threads()
    together = dict(encoder.iterate_vectors(TEXTS))
    for index, text in enumerate(TEXTS):
        assert np.array_equal(dict(encoder.iterate_vectors([text]))[0], together[index])
    assert torch.get_num_threads() == thread_count


def test_a_directory_gives_the_features_of_its_hub_model(model_copy):
    expected = TextEmbedder(words=False).fit_transform(TEXTS)
    assert np.array_equal(TextEmbedder(model=str(model_copy), words=False).fit_transform(TEXTS), expected)


def test_the_code_of_a_model_is_never_run(model_copy, tmp_path):
    marker = tmp_path / "executed"
    (model_copy / "custom.py").write_text(f"open({str(marker)!r}, 'w').close()\nclass Module: ...\n")
    modules = json.loads((model_copy / "modules.json").read_text())
    modules[-1]["type"] = "custom.Module"
    (model_copy / "modules.json").write_text(json.dumps(modules))
    with pytest.raises(InputError, match="cannot load model"):
        TextEmbedder(model=str(model_copy)).fit(TEXTS)
    assert not marker.exists()


def test_a_warm_cache_gives_the_same_mistakes_offline_and_without_pytorch(tmp_path):
    rows = [
        f"{product},{label},The {product} is {adjective}"
        for product in ("kettle", "novel")
        for label, adjectives in {"good": "great lovely superb fine", "bad": "awful broken poor dull"}.items()
        for adjective in adjectives.split()
    ]
    (tmp_path / "reviews.csv").write_text("\n".join(["product,label,review", *rows]))
    (tmp_path / "reviews.yaml").write_text(CONFIG)
    program = (
        "import sys, otl_bench\n"
        "runs = otl_bench.run_experiment(sys.argv[1], output_directory=sys.argv[2])\n"
        "print('torch' in sys.modules, runs['mistakes'].tolist())"
    )

    def run_study(output_name, **variables):
        command = [sys.executable, "-c", program, tmp_path / "reviews.yaml", tmp_path / output_name]
        return subprocess.check_output(command, text=True, env=os.environ | variables).split(maxsplit=1)

    imports_torch, mistakes = run_study("cold")
    assert imports_torch == "True"
    assert run_study("warm", HF_HUB_OFFLINE="1") == ["False", mistakes]


def test_a_deployment_pins_its_model_and_gives_the_backtest(tmp_path):
    model = TransferPipeline([TextEmbedder(), PriorLogistic()])
    labels, stream = [1, 0, 0, 1, 0], ["It works well.", "", "It broke."]
    with Deployment.create(tmp_path / "model", model, TEXTS, labels) as deployment:
        assert resolve_revision(DEFAULT_MODEL) in json.dumps(deployment.definition.model)
        deployment.update([0], [1], stream[:1])
    assert (tmp_path / "model/snapshot.npz").exists()
    with Deployment.open(tmp_path / "model") as deployment:
        actual = deployment.predict(stream[1:], [1, 2]).filter(like="probability_")
    np.testing.assert_array_equal(
        actual, model.fit(TEXTS, labels).partial_fit(stream[:1], [1]).predict_proba(stream[1:])
    )
