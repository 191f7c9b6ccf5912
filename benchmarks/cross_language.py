"""French to English through paired rows: python -m benchmarks.cross_language DIRECTORY

DIRECTORY holds FR/Index_EN-FR and EN/Index_EN-EN, the same Reuters documents line by line. A third of them each serve
as the unlabelled pairs, the French source and the English target.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from otl_bench.cli.main import main

CONFIG = """
name: cross-language
title: A French source for an English target
dataset:
  kind: files
  domains: {french: source.svm, english: target.svm}
  pairs: {source: pairs-french.svm, target: pairs-english.svm}
tasks: [english]
algorithms:
  - PA
  - {name: SourceOnly, features: [cca]}
  - {name: SourceOnly, features: [translate]}
  - {name: PAIO, features: [cca]}
  - {name: PAIO, features: [translate]}
metrics: [mistakes]
"""


def write_study(reuters_directory, directory):
    french, english = (
        (reuters_directory / view / f"Index_EN-{view}").read_bytes().splitlines() for view in ("FR", "EN")
    )
    pairs, source, target = np.array_split(np.random.RandomState(0).permutation(len(english)), 3)
    files = {
        "pairs-french": (french, pairs),
        "pairs-english": (english, pairs),
        "source": (french, source),
        "target": (english, target),
    }
    for name, (lines, indices) in files.items():
        (directory / f"{name}.svm").write_bytes(b"".join(lines[index] + b"\n" for index in indices))
    (directory / "cross-language.yaml").write_text(CONFIG)
    return directory / "cross-language.yaml"


if __name__ == "__main__":
    with TemporaryDirectory() as directory:
        main(["run", str(write_study(Path(sys.argv[1]), Path(directory))), *sys.argv[2:]])
