"""Run a sentence-transformers model so that a text's vector does not depend on the other texts.

In an ordinary batch, the padding and the batch size depend on the other texts, and both change the rounding. Here the
shape of a batch is a function of the text's token count alone, and no text is padded, which also saves computation.
This is the only module that imports PyTorch.
"""

from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.util import batch_to_device, get_device_name
from transformers.utils import logging as transformers_logging

from otl_bench.preprocessing.embedding_cache import Vector

_CPU_TOKENS_PER_BATCH = 128
_GPU_TOKENS_PER_BATCH = 2048
_TEXTS_PER_WINDOW = 4096  # grouped by token count at a time
_BFLOAT16_CPU_FEATURES = ("avx512_bf16", "amx_bf16", "bf16")


class _Batch(NamedTuple):
    text_indices: tuple[int, ...]
    features: dict[str, Any]


class NetworkEncoder:
    """A model on the GPU if there is one, otherwise on the CPU."""

    def __init__(self, directory: Path, max_tokens: int, precision: str) -> None:
        self.device = get_device_name()
        self.dtype = select_dtype(self.device) if precision == "auto" else precision
        has_progress_bar = transformers_logging.is_progress_bar_enabled()
        transformers_logging.disable_progress_bar()
        try:
            self.network = SentenceTransformer(
                str(directory),
                device=self.device,
                trust_remote_code=False,
                local_files_only=True,
                model_kwargs={"use_safetensors": True, "dtype": getattr(torch, self.dtype)},
            )
        finally:
            if has_progress_bar:
                transformers_logging.enable_progress_bar()
        self.network.eval()
        if hasattr(self.network[0], "auto_model"):  # static embeddings have no token limit
            self.network.max_seq_length = min(max_tokens, self.network.max_seq_length or max_tokens)

    def iterate_vectors(self, texts: Sequence[str]) -> Generator[tuple[int, Vector]]:
        """Yield each text's index and vector, in any order."""
        # One single-threaded batch for each core scales better than small matrix products split across the cores.
        thread_count = torch.get_num_threads()
        worker_count = thread_count if self.device == "cpu" else 1
        try:
            with ThreadPoolExecutor(worker_count, initializer=torch.set_num_threads, initargs=(1,)) as executor:
                batches = self._iterate_batches(texts)
                for indexed_vectors in executor.map(self._encode_batch, batches, buffersize=2 * worker_count):
                    yield from indexed_vectors
        finally:
            torch.set_num_threads(thread_count)

    def _iterate_batches(self, texts: Sequence[str]) -> Iterator[_Batch]:
        tokens_per_batch = _CPU_TOKENS_PER_BATCH if self.device == "cpu" else _GPU_TOKENS_PER_BATCH
        for window in batched(range(len(texts)), _TEXTS_PER_WINDOW, strict=False):
            indices_by_batch_shape = defaultdict(list)
            for index in window:
                features = self.network.preprocess([texts[index]])
                token_count = features["input_ids"].numel()
                batch_size = tokens_per_batch // max(token_count, 1)
                if batch_size <= 1:
                    yield _Batch((index,), features)
                else:
                    indices_by_batch_shape[batch_size, token_count].append(index)
            for (batch_size, _), indices in indices_by_batch_shape.items():
                for text_indices in batched(indices, batch_size, strict=False):
                    # A text is repeated to fill an incomplete batch.
                    batch_texts = [texts[text_indices[row % len(text_indices)]] for row in range(batch_size)]
                    yield _Batch(text_indices, self.network.preprocess(batch_texts))

    def _encode_batch(self, batch: _Batch) -> list[tuple[int, Vector]]:
        with torch.inference_mode():
            output = self.network(batch_to_device(batch.features, self.network.device))
        return list(zip(batch.text_indices, output["sentence_embedding"].float().cpu().numpy(), strict=False))


def select_dtype(device: str) -> str:
    """Select bfloat16 only where the hardware computes in it: emulated, it is slower than float32."""
    if device.startswith("cuda"):
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        capabilities = torch.cpu.get_capabilities()
        has_bfloat16 = device == "cpu" and any(capabilities.get(name) for name in _BFLOAT16_CPU_FEATURES)
    return "bfloat16" if has_bfloat16 else "float32"
