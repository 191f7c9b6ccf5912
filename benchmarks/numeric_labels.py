"""StackOTLRegressor against its baselines: python -m benchmarks.numeric_labels

It runs the eight regression configs with immediate and with late labels, and ten further tasks that chose no default.
It then gives the learner harmful sources and a wrong label. It writes results/stackotl-regression-*.csv.
"""

import copy

import numpy as np
import pandas as pd
import yaml
from scipy.stats import gmean

from benchmarks import capymoa_peers
from benchmarks.tabular import RESULTS_DIRECTORY, STUDY_DIRECTORY
from benchmarks.tasks import (
    ORDERED_REGRESSION_CONFIGS,
    REGRESSION_CONFIGS,
    fit_on_sources,
    load_tabular_tasks,
    permute_target,
)
from otl_bench import StackOTLRegressor, load_tasks, run_experiment
from otl_bench._numeric.rows import Rows
from otl_bench.config.bundled import list_bundled_configs

METRICS = ["relative_rmse", "coverage", "interval_width"]
SCHEDULES = {"Delay 24": {"label_delay": 24}, "Batches of 24": {"label_batch": 24}}
N_FIRST_ROWS = 100
# A classification data set, the target, and the numeric column that becomes the label.
FURTHER_TASKS = [
    ("heart", "cleveland", "oldpeak"),
    ("wine", "red", "alcohol"),
    ("diabetes", "4", "num_medications"),
    ("covertype", "3", "Horizontal_Distance_To_Roadways"),
    ("wisdm", "users-28-36", "YSTANDDEV"),
    ("defects", "poi", "rfc"),
    ("electricity", "electricity", "transfer"),
    ("occupancy", "datatest2", "Temperature"),
    ("bike", "weekend", "wind_speed"),
    ("activity", "d2p05-14", "rssi"),
]
MAX_FURTHER_ROWS = 5000  # of each domain


def read_config(name):
    return yaml.safe_load(list_bundled_configs()[name].read_text("utf-8"))


def run_config(config):
    path = STUDY_DIRECTORY / f"{config['name']}.yaml"
    path.write_text(yaml.safe_dump(config | {"measure_transfer": False}), "utf-8")
    return run_experiment(path, STUDY_DIRECTORY)


def average_runs(runs_by_name):
    """Return each task's means, indexed by task and algorithm."""
    frames = [runs.assign(task=name + "/" + runs["task"]) for name, runs in runs_by_name.items()]
    return pd.concat(frames).groupby(["task", "algorithm"], sort=False)[METRICS].mean()


def run_schedule(keys):
    suffix = next(iter(keys))
    configs = {name: read_config(name) | keys | {"name": f"{name}-{suffix}"} for name in REGRESSION_CONFIGS}
    return average_runs({name: run_config(config | {"replicates": 1}) for name, config in configs.items()})


def run_further_task(name, target, column):
    """The task's tables go through files, with the baselines of the bundled configs but for river's slow forest."""
    task = load_tasks(name)[target]
    sources = task.X_source.assign(domain=task.domain).groupby("domain").tail(MAX_FURTHER_ROWS)
    table = pd.concat([sources, task.X[:MAX_FURTHER_ROWS].assign(domain=target)]).dropna(subset=column)
    table.to_parquet(STUDY_DIRECTORY / f"{name}.parquet", index=False)
    config = read_config("dc-bike" if task.is_ordered else "student")
    dataset = {"kind": "files", "path": f"{name}.parquet", "domain": "domain", "label": column, "label_type": "numeric"}
    dataset["types"] = {key: "numeric" for key in task.X.select_dtypes("number") if key != column}
    algorithms = [item for item in config["algorithms"] if item != "AdaptiveRandomForest"]
    keys = {"name": f"{name}-numeric", "dataset": dataset, "tasks": [{"target": target, "name": column}]}
    return run_config(config | keys | {"algorithms": algorithms})


def compare_with_baselines(means, metric):
    """Return StackOTL's value, and the best baseline's value and name."""
    values = means[metric].unstack(sort=False)
    baselines = values.drop(columns="StackOTL")
    return values["StackOTL"], baselines.min(axis=1), baselines.idxmin(axis=1)


def compare_tasks(means, late=None):
    errors, best_errors, best_names = compare_with_baselines(means, "relative_rmse")
    widths, best_widths, _ = compare_with_baselines(means, "interval_width")
    columns = {"StackOTL": errors, "Best baseline": best_errors, "Which": best_names, "Ratio": errors / best_errors}
    for title, late_means in (late or {}).items():
        late_errors, best_late_errors, _ = compare_with_baselines(late_means, "relative_rmse")
        columns[f"Ratio, {title.lower()}"] = late_errors / best_late_errors
    columns["Coverage (%)"] = means["coverage"][:, "StackOTL"].map("{:.1f}".format)
    columns["Width over the narrowest baseline's"] = widths / best_widths
    return pd.DataFrame(columns).rename_axis("Relative RMSE")


def compare_algorithms(immediate, late, peer_errors):
    def average_errors(means, config_names):
        is_selected = [task.split("/")[0] in config_names for task, _ in means.index]
        return means["relative_rmse"][is_selected].groupby("algorithm", sort=False).agg(gmean)

    columns = {"12 tasks": average_errors(immediate, REGRESSION_CONFIGS)}
    for title, means in late.items():
        columns[f"5 ordered tasks, {title.lower()}"] = average_errors(means, ORDERED_REGRESSION_CONFIGS)
    widths = immediate["interval_width"].unstack(sort=False)
    columns["Width over StackOTL's"] = widths.div(widths["StackOTL"], axis=0).agg(gmean)
    table = pd.DataFrame(columns)
    table.loc["CapyMOA's forest", "12 tasks"] = gmean(peer_errors)
    return table.rename_axis("Relative RMSE")


def compute_errors(model, task):
    rows = Rows(task.X, feature_types=task.feature_types)
    return copy.deepcopy(model).prequential(rows, task.y) - task.y


def compute_rmse(errors):
    return np.sqrt(np.mean(np.square(errors)))


def add_source(task, convert_labels):
    """Add a copy of the largest source, with other labels."""
    is_copied = task.domain == pd.Series(task.domain).mode()[0]
    return task._replace(
        X_source=np.vstack([task.X_source, task.X_source[is_copied]]),
        y_source=np.append(task.y_source, convert_labels(task.y_source[is_copied])),
        domain=np.append(task.domain, ["added"] * is_copied.sum()),
    )


def measure_safety(task):
    """Return ratios of the RMSE with each change to that without it."""
    shuffle = np.random.RandomState(0).permutation
    model = fit_on_sources(StackOTLRegressor(), task)
    target_only = StackOTLRegressor().start_without_sources(task.X.shape[1], task.y_source, task.feature_types)
    orders = [permute_target(task, seed) for seed in range(1 if task.is_ordered else 20)]
    starts = [order._replace(X=order.X[:N_FIRST_ROWS], y=order.y[:N_FIRST_ROWS]) for order in orders]
    early, early_reference = ([compute_errors(item, start) for start in starts] for item in (model, target_only))
    ratios = {f"Sources against none, first {N_FIRST_ROWS} rows": compute_rmse(early) / compute_rmse(early_reference)}
    task = orders[0]
    errors, target_only_errors = compute_errors(model, task), compute_errors(target_only, task)
    ratios["Sources against none"] = compute_rmse(errors) / compute_rmse(target_only_errors)
    changes = {
        "shuffled labels": shuffle,
        "labels times 1,000": lambda y: 1000 * y,
        "1.8 × label + 32": lambda y: 1.8 * y + 32,
    }
    for title, convert_labels in changes.items():
        changed = compute_errors(fit_on_sources(model, add_source(task, convert_labels)), task)
        ratios[f"A further source with {title}"] = compute_rmse(changed) / compute_rmse(errors)
    for title, convert_labels in changes.items():
        changed = compute_errors(fit_on_sources(model, task._replace(y_source=convert_labels(task.y_source))), task)
        ratio = compute_rmse(changed[2:]) / compute_rmse(target_only_errors[2:])
        ratios[f"Only sources with {title}, against none, from row 3"] = ratio
    for index, start in (0, 16), (100, 101):
        changed = compute_errors(model, task._replace(y=task.y * np.where(np.arange(len(task.y)) == index, 1000, 1)))
        ratio = compute_rmse(changed[start:]) / compute_rmse(errors[start:])
        ratios[f"Label {index + 1} times 1,000, from row {start + 1}"] = ratio
    return ratios


def summarize_safety(tasks):
    ratios = pd.DataFrame({name: measure_safety(task) for name, task in tasks.items()})
    columns = {"Geometric mean": ratios.agg(gmean, axis=1), "Worst": ratios.max(axis=1), "On": ratios.idxmax(axis=1)}
    return pd.DataFrame(columns).rename_axis("Ratio of the RMSE")


def main():
    STUDY_DIRECTORY.mkdir(parents=True, exist_ok=True)
    tasks = load_tabular_tasks(REGRESSION_CONFIGS)
    immediate = average_runs({name: run_experiment(name, RESULTS_DIRECTORY) for name in REGRESSION_CONFIGS})
    late = {title: run_schedule(keys) for title, keys in SCHEDULES.items()}
    peer_results = capymoa_peers.run_peer("ARFRegressor", {name: permute_target(task) for name, task in tasks.items()})
    tables = {
        "means": compare_algorithms(immediate, late, peer_results["relative_rmse"]),
        "tasks": compare_tasks(immediate, late),
        "further": compare_tasks(average_runs({task[0]: run_further_task(*task) for task in FURTHER_TASKS})),
        "safety": summarize_safety(tasks),
    }
    for name, table in tables.items():
        table.to_csv(RESULTS_DIRECTORY / f"stackotl-regression-{name}.csv", float_format="%.3f")


if __name__ == "__main__":
    main()
