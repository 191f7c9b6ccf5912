"""Streams with abrupt concept drift from river's generators, which had no part in StackOTL's defaults.

python -m benchmarks.drift writes results/stackotl-drift.csv. Two sources have the first concept, and the target passes
through all of them.
"""

import numpy as np
import pandas as pd
from river.datasets import synth

from benchmarks.capymoa_peers import run_peer
from benchmarks.tabular import RESULTS_DIRECTORY, STUDY_DIRECTORY, compute_geometric_means, run_variant
from otl_bench import load_tasks

SOURCE_ROWS = 1000
CONCEPT_ROWS = 1500
CONCEPTS = range(3)
GENERATORS = {
    "Agrawal": lambda concept: synth.Agrawal(2 + concept, seed=concept, perturbation=0.05),
    "Sine": lambda concept: synth.Sine(concept, seed=concept, has_noise=True),
    "Random tree, 10 classes": lambda concept: synth.RandomTree(
        concept, concept, n_classes=10, n_num_features=5, n_cat_features=0, max_tree_depth=6, first_leaf_level=4
    ),
    "RBF, 40 classes": lambda concept: synth.RandomRBF(concept, concept, n_classes=40, n_features=10, n_centroids=120),
}


def generate_table(create_stream):
    counts = [2 * SOURCE_ROWS + CONCEPT_ROWS, *[CONCEPT_ROWS] * (len(CONCEPTS) - 1)]
    rows = [
        features | {"label": f"class {label}"}
        for concept, count in zip(CONCEPTS, counts, strict=True)
        for features, label in create_stream(concept).take(count)
    ]
    domains = np.repeat(["first", "second", "target"], [SOURCE_ROWS, SOURCE_ROWS, len(CONCEPTS) * CONCEPT_ROWS])
    return pd.DataFrame(rows).rename(columns=lambda name: name if name == "label" else f"x_{name}").assign(site=domains)


def main():
    STUDY_DIRECTORY.mkdir(parents=True, exist_ok=True)
    columns = {}
    for index, (title, create_stream) in enumerate(GENERATORS.items()):
        name = f"drift-{index}"
        generate_table(create_stream).to_csv(STUDY_DIRECTORY / f"{name}.csv", index=False)
        dataset = {"kind": "files", "path": f"{name}.csv", "domain": "site"}
        means = run_variant("heart", name, title=title, dataset=dataset, tasks=["target"], order="file", replicates=1)
        tasks = load_tasks(STUDY_DIRECTORY / f"{name}.yaml", features=["tabular"])
        peer_rates = {f"CapyMOA {peer}": run_peer(peer, tasks)["rate"].item() for peer in ("ARF", "SRP")}
        columns[title] = pd.concat([pd.Series(peer_rates), compute_geometric_means(means["rate"])])
    table = pd.DataFrame(columns).rename_axis("Mistake (%)")
    table.to_csv(RESULTS_DIRECTORY / "stackotl-drift.csv", float_format="%.2f")


if __name__ == "__main__":
    main()
