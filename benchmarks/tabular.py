"""StackOTL on the 21 tabular tasks, beyond the bundled configs: python -m benchmarks.tabular

It runs those configs with late labels, with a tenth of the labels, without sources, and with each base learner removed.
It then measures the first rows of each stream. It writes results/stackotl-*.csv.
"""

import copy
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from scipy.stats import gmean
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from benchmarks import capymoa_peers
from benchmarks.safety import measure_single_class_run
from benchmarks.tasks import (
    BASIC_CONFIGS,
    FURTHER_CONFIGS,
    LATER_METHODS,
    ORDERED_CONFIGS,
    TABULAR_CONFIGS,
    fit_on_sources,
    load_tabular_tasks,
)
from otl_bench import StackOTL, run_experiment
from otl_bench._numeric.rows import Rows
from otl_bench.config.bundled import list_bundled_configs
from otl_bench.learners.stack.experts import BASE_LEARNERS

RESULTS_DIRECTORY = Path("results")
STUDY_DIRECTORY = RESULTS_DIRECTORY / "stackotl-studies"
N_FIRST_ROWS = 100


def read_base_config(name):
    """Return a bundled config without the later methods, which take most of its time, and without the ablations."""
    config = yaml.safe_load(list_bundled_configs()[name].read_text("utf-8"))
    entries = [{"name": entry} if isinstance(entry, str) else entry for entry in config["algorithms"]]
    algorithms = [entry for entry in entries if entry["name"] not in LATER_METHODS]
    return config | {"algorithms": algorithms, "measure_transfer": False}


def run_variant(config_name, variant, **keys):
    """Run a bundled config with some keys replaced. Return each task's means, indexed by task and algorithm."""
    path = STUDY_DIRECTORY / f"{variant}.yaml"
    path.write_text(yaml.safe_dump(read_base_config(config_name) | {"name": variant} | keys), "utf-8")
    return average_runs(run_experiment(path, STUDY_DIRECTORY), config_name)


def average_runs(runs, dataset_name):
    runs = runs.assign(
        task=dataset_name + "/" + runs["task"].astype(str),
        rate=100 * runs["mistakes"] / runs["n"],
        log_loss=pd.to_numeric(runs["log_loss"], errors="coerce"),
    )
    return runs.groupby(["task", "algorithm"], sort=False)[["rate", "log_loss"]].mean()


def run_variants(config_names, suffix, **keys):
    return pd.concat([run_variant(name, f"{name}-{suffix}", **keys) for name in config_names])


def compute_geometric_means(means):
    return means.groupby("algorithm", sort=False).agg(gmean)


def select_tasks(means, config_names):
    return means[[task.split("/")[0] in config_names for task, _ in means.index]]


def compare_label_schedules(immediate, late):
    columns = {
        "15 tasks": select_tasks(immediate, BASIC_CONFIGS),
        "6 further tasks": select_tasks(immediate, FURTHER_CONFIGS),
        "15 tasks, a tenth of the labels": run_variants(BASIC_CONFIGS, "fraction", label_fraction=0.1),
        "6 ordered tasks": select_tasks(immediate, ORDERED_CONFIGS),
        **{f"The same, {title.lower()}": means for title, means in late.items()},
    }
    table = pd.DataFrame({title: compute_geometric_means(means["rate"]) for title, means in columns.items()})
    log_losses = compute_geometric_means(columns["15 tasks"]["log_loss"])
    table["15 tasks, log loss"] = log_losses.map("{:.3f}".format, "ignore")
    return table.rename_axis("Mistake (%)")


def compare_late_labels(late):
    frozen = run_variants(ORDERED_CONFIGS, "frozen", algorithms=["StackOTL"], label_fraction=0)
    columns = {title: means["rate"][:, "StackOTL"] for title, means in ({"Frozen": frozen} | late).items()}
    return pd.DataFrame(columns).rename_axis("Mistake (%)")


def compare_tasks(immediate):
    rates = immediate["rate"].unstack(sort=False)
    baselines = rates.drop(columns="StackOTL").join(pd.read_csv(capymoa_peers.RESULTS_FILE, index_col="task"))
    target_only = run_variants(TABULAR_CONFIGS, "target-only", algorithms=[{"name": "StackOTL", "pretrain": False}])
    columns = {
        "StackOTL": rates["StackOTL"],
        "The same, no sources": target_only["rate"].droplevel("algorithm"),
        "Best baseline": baselines.min(axis=1),
        "Which": baselines.idxmin(axis=1),
        "CapyMOA's best": baselines.filter(like="CapyMOA").min(axis=1),
    }
    return pd.DataFrame(columns).rename_axis("Mistake (%)")


def ablate_base_learners():
    algorithms = [{"name": "StackOTL", "label": "None"}]
    for name in BASE_LEARNERS:
        algorithms.append({"name": "StackOTL", "label": name, "experts": [n for n in BASE_LEARNERS if n != name]})
    means = run_variants(TABULAR_CONFIGS, "ablation", algorithms=algorithms)
    groups = {"15 tasks (%)": BASIC_CONFIGS, "6 further tasks (%)": FURTHER_CONFIGS}
    columns = {title: compute_geometric_means(select_tasks(means, names)["rate"]) for title, names in groups.items()}
    columns["Log loss"] = compute_geometric_means(means["log_loss"]).map("{:.3f}".format)
    return pd.DataFrame(columns).rename_axis("Removed")


def measure_first_rows(task, n_permutations=300):
    """Return the mistake rates over the first N_FIRST_ROWS rows, with the sources and without them."""
    rates = []
    models = fit_on_sources(StackOTL(), task), StackOTL()
    for seed in range(n_permutations):
        order = np.random.RandomState(seed).permutation(len(task.y))[:N_FIRST_ROWS]
        rows = Rows(task.X, order, feature_types=task.feature_types)
        predictions = [copy.deepcopy(model).prequential(rows, task.y[order], np.unique(task.y)) for model in models]
        rates.append(100 * np.mean(predictions != task.y[order], axis=1))
    return np.mean(rates, axis=0)


def describe_cold_start():
    table = {}
    for name, task in load_tabular_tasks(BASIC_CONFIGS).items():
        if task.is_ordered:
            continue
        model = fit_on_sources(StackOTL(), task)
        reference = LogisticRegression(max_iter=1000).fit(task.X_source, task.y_source)
        losses = [log_loss(task.y, classifier.predict_proba(task.X)) for classifier in (model, reference)]
        table[name] = [*measure_first_rows(task), *losses, measure_single_class_run(model, task.X, task.y)]
    titles = ["First 100 rows (%)", "The same, no sources", "Log loss, no label", "The same, logistic regression"]
    frame = pd.DataFrame.from_dict(table, "index", columns=[*titles, "Rise after 20 rows of one class"])
    frame.loc["Geometric mean", titles] = gmean(frame[titles])
    return frame.rename_axis("Task")


def main():
    STUDY_DIRECTORY.mkdir(parents=True, exist_ok=True)
    immediate = pd.concat([average_runs(run_experiment(name, RESULTS_DIRECTORY), name) for name in TABULAR_CONFIGS])
    late = {
        "Delay 48": run_variants(ORDERED_CONFIGS, "delay", label_delay=48),
        "Batches of 48": run_variants(ORDERED_CONFIGS, "batch", label_batch=48),
    }
    tables = {
        "tasks": compare_tasks(immediate),
        "schedules": compare_label_schedules(immediate.drop(list(LATER_METHODS), level="algorithm"), late),
        "late": compare_late_labels(late),
        "ablation": ablate_base_learners(),
        "start": describe_cold_start(),
    }
    for name, table in tables.items():
        table.to_csv(RESULTS_DIRECTORY / f"stackotl-{name}.csv", float_format="%.2f")


if __name__ == "__main__":
    main()
