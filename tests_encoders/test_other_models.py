"""Tiny models of other kinds, built here, give the vectors that their own libraries give."""

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Pooling, StaticEmbedding, Transformer
from tokenizers import Tokenizer, models, pre_tokenizers

from otl_bench import TextEmbedder
from otl_bench.errors import InputError
from otl_bench.preprocessing.scaling import normalize_rows
from tests.image_support import write_images

TEXTS = ["good", "bad good good", "bad", "good bad"]
SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}


def create_tokenizer():
    tokenizer = Tokenizer(models.WordLevel({"?": 0, "good": 1, "bad": 2}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    return tokenizer


def assert_equal_embeddings(directory, items, vectors):
    vectors = normalize_rows(np.asarray(vectors, float))
    actual = TextEmbedder(model=str(directory), prefix="", words=False, precision="float32").fit_transform(items)
    np.testing.assert_allclose(actual, normalize_rows(vectors - vectors.mean(axis=0)), atol=2e-3)


@pytest.fixture
def paths(tmp_path):
    torch.manual_seed(0)
    return [str(tmp_path / name) for name in write_images(tmp_path, ["north"], 2)["photo"]]


def test_a_stored_truncation_applies(tmp_path):
    model = SentenceTransformer(modules=[StaticEmbedding(create_tokenizer(), embedding_dim=16)], truncate_dim=4)
    model.save(str(tmp_path / "model"), create_model_card=False)
    assert_equal_embeddings(tmp_path / "model", TEXTS, model.encode(TEXTS))


@pytest.mark.parametrize("padding_side", ["left", "right"])
def test_a_tokenizer_needs_no_padding_token_and_the_default_prompt_applies(tmp_path, padding_side):
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=create_tokenizer(), padding_side=padding_side)
    tokenizer.save_pretrained(tmp_path)
    transformers.GPT2Model(transformers.GPT2Config(vocab_size=3, n_embd=16, n_layer=1, n_head=2)).save_pretrained(
        tmp_path
    )
    modules = [Transformer(str(tmp_path)), Pooling(16, include_prompt=False)]
    SentenceTransformer(modules=modules, prompts={"query": "bad "}, default_prompt_name="query").save(
        str(tmp_path / "model"), create_model_card=False
    )
    reference = SentenceTransformer(str(tmp_path / "model"))
    reference.tokenizer.pad_token = "?"
    assert_equal_embeddings(tmp_path / "model", TEXTS, reference.encode(TEXTS, batch_size=1))


def test_an_image_classifier_gives_its_class_token_and_not_a_random_pooler(tmp_path, paths):
    model = transformers.ViTForImageClassification(transformers.ViTConfig(**SIZES, image_size=16, patch_size=8)).eval()
    processor = transformers.ViTImageProcessorPil(size={"height": 16, "width": 16})
    for part in (model, processor):
        part.save_pretrained(tmp_path / "model")
    output = model.vit(**processor(images=list(map(Image.open, paths)), return_tensors="pt"))
    assert_equal_embeddings(tmp_path / "model", paths, output.last_hidden_state[:, 0].detach())


def test_clip_gives_its_image_features_with_or_without_sentence_transformers(tmp_path, paths):
    config = transformers.CLIPConfig(text_config=SIZES, vision_config=SIZES | {"image_size": 16, "patch_size": 8})
    model, size = transformers.CLIPModel(config).eval(), {"height": 16, "width": 16}
    images = transformers.CLIPImageProcessorPil(size=size, crop_size=size)
    processor = transformers.CLIPProcessor(
        images, transformers.PreTrainedTokenizerFast(tokenizer_object=create_tokenizer())
    )
    for part in (model, processor):
        part.save_pretrained(tmp_path / "model")
    reference = SentenceTransformer(str(tmp_path / "model"))
    reference.save(str(tmp_path / "wrapped"), create_model_card=False)
    for name in ("model", "wrapped"):
        assert_equal_embeddings(tmp_path / name, paths, reference.encode(list(map(Image.open, paths))))


def test_a_model_of_the_other_type_is_refused(tmp_path, paths):
    model = SentenceTransformer(modules=[StaticEmbedding(create_tokenizer(), embedding_dim=16)])
    model.save(str(tmp_path / "model"), create_model_card=False)
    with pytest.raises(InputError, match="cannot load model"):
        TextEmbedder(model=str(tmp_path / "model")).fit(paths)
