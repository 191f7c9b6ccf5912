"""Run a pretrained model so that an item's vector does not depend on the other items.

In an ordinary batch, the padding and the batch size depend on the other items, and both change the rounding. Here the
shape of a batch is a function of the item's own shape alone, and nothing is padded, which also saves computation.
This is the only module that imports PyTorch.
"""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

import torch
from PIL import Image
from sentence_transformers import SentenceTransformer
from sentence_transformers.util import batch_to_device, get_device_name
from transformers import AutoImageProcessor, AutoModel
from transformers.utils import logging as transformers_logging

from otl_bench.io.images import read_image
from otl_bench.preprocessing.embedding_cache import Vector

type Features = dict[str, Any]  # a model's inputs by name

_CPU_TOKENS_PER_BATCH = 128
_GPU_TOKENS_PER_BATCH = 8192
_GPU_IMAGES_PER_BATCH = 32
_TEXTS_PER_CHUNK = 256  # tokenized in one call
_BFLOAT16_CPU_FEATURES = ("avx512_bf16", "amx_bf16", "bf16")
_SAFE_LOADING: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}


class _Batch(NamedTuple):
    item_indices: Sequence[int]
    features: Features


class _NetworkEncoder:
    """A model on the GPU if there is one, otherwise on the CPU."""

    def __init__(self, precision: str) -> None:
        self.device = get_device_name()
        self.dtype = select_dtype(self.device) if precision == "auto" else precision
        self._weight_options: dict[str, Any] = {"use_safetensors": True, "dtype": getattr(torch, self.dtype)}

    def iterate_vectors(self, items: Sequence[str]) -> Generator[tuple[int, Vector]]:
        # One single-threaded batch for each core scales better than small matrix products split across the cores.
        thread_count = torch.get_num_threads()
        worker_count = thread_count if self.device == "cpu" else 1
        try:
            with _create_executor(thread_count) as readers, _create_executor(worker_count) as workers:
                batches = self._iterate_batches(items, readers)
                for indexed_vectors in workers.map(self._encode_batch, batches, buffersize=2 * worker_count):
                    yield from indexed_vectors
        finally:
            torch.set_num_threads(thread_count)

    def _iterate_batches(self, items: Sequence[str], readers: Executor) -> Iterator[_Batch]:
        raise NotImplementedError

    def _compute_vectors(self, features: Features) -> torch.Tensor:
        raise NotImplementedError

    def _encode_batch(self, batch: _Batch) -> list[tuple[int, Vector]]:
        with torch.inference_mode():
            vectors = self._compute_vectors(batch_to_device(batch.features, self.device))
        return list(zip(batch.item_indices, vectors.float().cpu().numpy(), strict=False))

    def _load_sentence_transformer(self, directory: Path) -> SentenceTransformer:
        options: dict[str, Any] = {"device": self.device, "model_kwargs": self._weight_options}
        return SentenceTransformer(str(directory), **options, **_SAFE_LOADING).eval()


class TextEncoder(_NetworkEncoder):
    def __init__(self, directory: Path, precision: str, max_tokens: int, uses_default_prompt: bool) -> None:
        super().__init__(precision)
        with _silence_loading():
            self.network = self._load_sentence_transformer(directory)
        prompt_name = self.network.default_prompt_name
        self.prompt = self.network.prompts[prompt_name] if prompt_name and uses_default_prompt else None
        if hasattr(self.network[0], "auto_model"):  # static embeddings have no token limit, and no padding
            self.network.max_seq_length = min(max_tokens, self.network.max_seq_length or max_tokens)
            if self.network.tokenizer.pad_token is None:  # any token will do, as the padding is removed
                self.network.tokenizer.pad_token = self.network.tokenizer.convert_ids_to_tokens(0)

    def _iterate_batches(self, items: Sequence[str], readers: Executor) -> Iterator[_Batch]:
        tokens_per_batch = _CPU_TOKENS_PER_BATCH if self.device == "cpu" else _GPU_TOKENS_PER_BATCH
        batcher = _Batcher(lambda features: max(tokens_per_batch // features["attention_mask"].numel(), 1))
        for indices in batched(range(len(items)), _TEXTS_PER_CHUNK, strict=False):
            features = self.network.preprocess([items[index] for index in indices], self.prompt)
            if "attention_mask" in features:
                yield from batcher.add_items(zip(indices, _remove_padding(features), strict=True))
            else:  # static embeddings are averaged text by text
                yield _Batch(indices, features)
        yield from batcher.flush_batches()

    def _compute_vectors(self, features: Features) -> torch.Tensor:
        return _run_sentence_transformer(self.network, features)


class ImageEncoder(_NetworkEncoder):
    """A sentence-transformers model, or the pooled output of a transformers model."""

    def __init__(self, directory: Path, precision: str) -> None:
        super().__init__(precision)
        with _silence_loading():
            if (directory / "modules.json").exists():
                self.network = self._load_sentence_transformer(directory)
                return
            # With torchvision, the resizing would round otherwise.
            self.processor = AutoImageProcessor.from_pretrained(directory, backend="pil", **_SAFE_LOADING)
            network, report = AutoModel.from_pretrained(
                directory, output_loading_info=True, **self._weight_options, **_SAFE_LOADING
            )
        self.network = network.to(self.device).eval()
        # Missing weights are random. A classifier's checkpoint lacks those of the pooler, and uses the class token.
        self.has_pooler = not report["missing_keys"]
        if missing_names := [name for name in report["missing_keys"] if "pooler" not in name]:
            raise ValueError(f"it lacks the weights {min(missing_names)}")

    def _iterate_batches(self, items: Sequence[str], readers: Executor) -> Iterator[_Batch]:
        batcher = _Batcher(lambda _: 1 if self.device == "cpu" else _GPU_IMAGES_PER_BATCH)
        yield from batcher.add_items(enumerate(readers.map(self._read_features, items, buffersize=64)))
        yield from batcher.flush_batches()

    def _read_features(self, path: str) -> Features:
        image = read_image(Path(path), path) if path else Image.new("RGB", (224, 224))
        if isinstance(self.network, SentenceTransformer):
            return self.network.preprocess([image])
        return dict(self.processor(images=[image], return_tensors="pt"))

    def _compute_vectors(self, features: Features) -> torch.Tensor:
        features["pixel_values"] = features["pixel_values"].to(getattr(torch, self.dtype))
        if isinstance(self.network, SentenceTransformer):
            return _run_sentence_transformer(self.network, features)
        output = getattr(self.network, "get_image_features", self.network)(**features)  # CLIP also has a text model
        pooled = output.get("pooler_output") if self.has_pooler else None
        return output.last_hidden_state[:, 0] if pooled is None else pooled.flatten(1)


class _Batcher:
    """Collects items whose inputs have equal shapes. Each input has a first axis of length 1."""

    def __init__(self, get_batch_size: Callable[[Features], int]) -> None:
        self.get_batch_size = get_batch_size
        self.groups: defaultdict[tuple[Any, ...], dict[int, Features]] = defaultdict(dict)

    def add_items(self, items: Iterable[tuple[int, Features]]) -> Iterator[_Batch]:
        for index, features in items:
            shapes = tuple(value.shape for value in features.values() if torch.is_tensor(value))
            self.groups[shapes][index] = features
            if len(self.groups[shapes]) == self.get_batch_size(features):
                yield self._stack_items(self.groups.pop(shapes))

    def flush_batches(self) -> Iterator[_Batch]:
        return map(self._stack_items, self.groups.values())

    def _stack_items(self, group: dict[int, Features]) -> _Batch:
        """An incomplete batch is filled with repeated items."""
        items = list(group.values())
        rows = torch.arange(self.get_batch_size(items[0])) % len(items)
        names = [name for name, value in items[0].items() if torch.is_tensor(value)]
        return _Batch(list(group), items[0] | {name: torch.cat([item[name] for item in items])[rows] for name in names})


def _remove_padding(features: Features) -> Iterator[Features]:
    """Yield each text's inputs. One without tokens keeps a masked one, as in any padded batch."""
    masks = features["attention_mask"].numpy()
    names = [name for name, value in features.items() if torch.is_tensor(value)]
    for row, (start, count) in enumerate(zip(masks.argmax(axis=1).tolist(), masks.sum(axis=1).tolist(), strict=True)):
        yield dict(features) | {name: features[name][row : row + 1, start : start + max(count, 1)] for name in names}


def _run_sentence_transformer(network: SentenceTransformer, features: Features) -> torch.Tensor:
    return network(features)["sentence_embedding"][:, : network.truncate_dim]


def _create_executor(worker_count: int) -> Executor:
    return ThreadPoolExecutor(worker_count, initializer=torch.set_num_threads, initargs=(1,))


@contextmanager
def _silence_loading() -> Iterator[None]:
    has_progress_bar, verbosity = transformers_logging.is_progress_bar_enabled(), transformers_logging.get_verbosity()
    transformers_logging.disable_progress_bar()
    transformers_logging.set_verbosity_error()  # it lists the weights of a classifier's head as unused
    try:
        yield
    finally:
        transformers_logging.set_verbosity(verbosity)
        if has_progress_bar:
            transformers_logging.enable_progress_bar()


def select_dtype(device: str) -> str:
    """Select bfloat16 only where the hardware computes in it: emulated, it is slower than float32."""
    if device.startswith("cuda"):
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        capabilities = torch.cpu.get_capabilities()
        has_bfloat16 = device == "cpu" and any(capabilities.get(name) for name in _BFLOAT16_CPU_FEATURES)
    return "bfloat16" if has_bfloat16 else "float32"
