"""Small images whose colour is their class, and an encoder of their pixels that needs no PyTorch."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from otl_bench._utils.hashing import create_rng
from otl_bench.io.images import read_image
from otl_bench.preprocessing import embedding_encode, embedding_model

COLORS = {"blue": (40, 60, 200), "red": (200, 50, 40)}


class PixelEncoder:
    dtype = "float32"

    def __init__(self, column_type, encoded_items):
        self.column_type = column_type
        self.encoded_items = encoded_items

    def iterate_vectors(self, items):
        for index, item in enumerate(items):
            self.encoded_items.append(item)
            if self.column_type == "image" and item:
                yield index, np.asarray(read_image(Path(item), item).resize((2, 2)), np.float32).ravel()
            else:
                yield index, create_rng(item).normal(1, 1, 12 if self.column_type == "image" else 5).astype(np.float32)


def install_pixel_encoder(monkeypatch, directory):
    """Make it the default model of both types, and return the list of the items that it encodes."""
    encoded_items = []
    monkeypatch.setenv("OTL_BENCH_DATA", str(directory / "data"))
    for column_type in ("text", "image"):
        (directory / f"{column_type}-model").mkdir()
        (directory / f"{column_type}-model/model.safetensors").write_text(column_type)
        monkeypatch.setitem(embedding_model.DEFAULT_MODELS, column_type, str(directory / f"{column_type}-model"))
    monkeypatch.setattr(embedding_encode, "load_encoder", lambda spec, _: PixelEncoder(spec.column_type, encoded_items))
    return encoded_items


def write_images(directory, domains=("north", "south"), count=12):
    """Write `count` images of each class as <domain>/<class>/<file>, and return a table of their relative paths."""
    rows = []
    for domain in domains:
        for index in range(count):
            for label, color in COLORS.items():
                path = directory / domain / label / f"{index}.png"
                path.parent.mkdir(parents=True, exist_ok=True)
                noise = create_rng(domain, label, index).randint(-40, 40, (8, 8, 3))
                Image.fromarray((color + noise).astype(np.uint8)).save(path)
                rows.append({"site": domain, "photo": path.relative_to(directory).as_posix(), "label": label})
    return pd.DataFrame(rows)
