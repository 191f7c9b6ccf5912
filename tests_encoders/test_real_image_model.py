"""The step `embed` with its default model on a few images. Needs the extra `encoders` and the Hugging Face hub."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from transformers import AutoImageProcessor, AutoModel

from otl_bench import TextEmbedder
from otl_bench.errors import InputError
from otl_bench.preprocessing.embedding_encode import EncoderSpec, encode_items, load_encoder
from otl_bench.preprocessing.embedding_model import DEFAULT_MODELS, fetch_model_directory, resolve_revision
from tests.image_support import write_images
from tests.support import write_config

MODEL = DEFAULT_MODELS["image"]


@pytest.fixture
def paths(tmp_path):
    return [str(tmp_path / "photos" / name) for name in write_images(tmp_path / "photos", count=2)["photo"]]


def test_a_vector_is_the_pooled_output_whatever_the_other_images(paths):
    spec = EncoderSpec("image", MODEL, resolve_revision(MODEL), "float32")
    inputs = AutoImageProcessor.from_pretrained(MODEL, backend="pil")(
        list(map(Image.open, paths[:3])), return_tensors="pt"
    )
    actual = encode_items(spec, paths[:3])
    np.testing.assert_allclose(actual, AutoModel.from_pretrained(MODEL)(**inputs).pooler_output.detach(), atol=1e-3)
    assert np.array_equal(dict(load_encoder(spec, "float32").iterate_vectors(paths[2:3]))[0], actual[2])


def test_the_batches_of_a_gpu_give_the_same_vectors(paths, monkeypatch):
    encoder = load_encoder(EncoderSpec("image", MODEL, resolve_revision(MODEL), "float32"), "float32")
    expected = dict(encoder.iterate_vectors(paths[:3]))
    monkeypatch.setattr(encoder, "device", "cpu:0")  # any other name than "cpu" selects them
    monkeypatch.setattr("otl_bench.preprocessing.embedding_network._GPU_IMAGES_PER_BATCH", 2)
    actual = dict(encoder.iterate_vectors(paths[:3]))
    np.testing.assert_allclose([actual[index] for index in expected], list(expected.values()), atol=1e-3)


@pytest.mark.parametrize("file_name", ["config.json", "preprocessor_config.json"])
def test_the_code_of_a_model_is_never_run(paths, tmp_path, file_name):
    directory = shutil.copytree(fetch_model_directory(MODEL, resolve_revision(MODEL)), tmp_path / "model")
    (directory / "custom.py").write_text(f"open({str(tmp_path / 'executed')!r}, 'w').close()\nclass Custom: ...\n")
    classes = dict.fromkeys(["AutoConfig", "AutoModel", "AutoImageProcessor"], "custom.Custom")
    custom = {"auto_map": classes, "model_type": "custom", "image_processor_type": "Custom"}
    (directory / file_name).write_text(json.dumps(json.loads((directory / file_name).read_text()) | custom))
    with pytest.raises(InputError, match="cannot load model"):
        TextEmbedder(model=str(directory)).fit(paths)
    assert not (tmp_path / "executed").exists()


def test_a_warm_cache_gives_the_same_mistakes_offline_and_without_pytorch(paths, tmp_path):
    config = write_config(tmp_path, dataset={"kind": "images", "path": "photos"}, algorithms=["PAIO"], replicates=2)
    program = (
        "import sys, otl_bench\n"
        "runs = otl_bench.run_experiment(sys.argv[1], output_directory=sys.argv[2])\n"
        "print('torch' in sys.modules, runs['mistakes'].sum())"
    )

    def run_study(output_name, **variables):
        command = [sys.executable, "-c", program, config, tmp_path / output_name]
        return subprocess.check_output(command, text=True, env=os.environ | variables).split()

    assert run_study("cold") == ["True", "0"]
    assert run_study("warm", HF_HUB_OFFLINE="1") == ["False", "0"]
