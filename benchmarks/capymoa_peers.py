"""CapyMOA's adaptive random forest (ARF) and Streaming Random Patches (SRP) on the tabular tasks.

python -m benchmarks.capymoa_peers writes results/capymoa.csv. CapyMOA needs Java and pandas 2, so it runs in the
environment that `make .venv/.capymoa` creates.
"""

import json
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.tasks import load_tabular_tasks, permute_target
from otl_bench._numeric.rows import convert_to_dense

PYTHON = Path(".venv/capymoa/bin/python")
RESULTS_FILE = Path("results/capymoa.csv")
MAX_SOURCE_ROWS = 4000
MAX_COLUMNS = 256  # MOA's rows are dense, and a wider table is mostly rare categories


def run_peer(name, tasks):
    """Return by task the mistake rate or relative RMSE, and the seconds of the pass. The sources are sampled."""
    with TemporaryDirectory() as directory:
        paths = [Path(directory, f"{index}.npz") for index in range(len(tasks))]
        for path, task in zip(paths, tasks.values(), strict=True):
            sample = np.random.RandomState(0).permutation(len(task.y_source))[:MAX_SOURCE_ROWS]
            X_source = convert_to_dense(task.X_source[sample])
            columns = np.sort(np.argsort(-np.count_nonzero(X_source, axis=0), kind="stable")[:MAX_COLUMNS])
            X = np.vstack([X_source[:, columns], convert_to_dense(task.X[:, columns])])
            y = np.append(task.y_source[sample], task.y)
            if y.dtype.kind == "f":  # its leaves' linear models need z-scores
                y = (y - task.y_source.mean()) / task.y_source.std()
            else:
                y = np.unique(y, return_inverse=True)[1]
            np.savez(path, X=X, y=y, source_count=len(sample))
        command = [PYTHON, Path(__file__).with_name("capymoa_worker.py"), name, *paths]
        lines = subprocess.check_output(command, text=True).splitlines()
    return pd.DataFrame(map(json.loads, lines), index=list(tasks))


if __name__ == "__main__":
    tasks = {name: permute_target(task) for name, task in load_tabular_tasks().items()}
    rates = pd.DataFrame({f"CapyMOA {name}": run_peer(name, tasks)["rate"] for name in ("ARF", "SRP")})
    rates.rename_axis("task").to_csv(RESULTS_FILE, float_format="%.2f")
