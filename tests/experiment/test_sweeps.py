"""Sweeps: which rows they vary, and what they give."""

import numpy as np
import pandas as pd
import pytest

from otl_bench.errors import InputError
from otl_bench.results.records import Variant
from tests.support import build_config_plan, count_config_mistakes, execute_config, invoke_cli

FGM = {"name": "fgm", "B": 2}


def list_swept_labels(study, parameter, algorithms, **keys):
    path = study(algorithms=algorithms, tasks=["north"], sweep={"parameter": parameter, "values": [1, 3]}, **keys)
    return [group.algorithm for group in build_config_plan(path).manifest.groups if group.sweep_index == 0]


def test_a_value_that_a_row_sets_is_kept(study):
    assert list_swept_labels(study, "C", ["PA", {"name": "PA", "label": "C=5", "C": 5}, "Majority"]) == ["PA"]
    assert list_swept_labels(study, "C", ["PA", {"name": "PAIO", "C": 5}]) == ["PA"]
    algorithms = ["PA", {"name": "PAIO", "features": [FGM]}]
    assert list_swept_labels(study, "fgm.B", algorithms, features=[FGM]) == ["PA"]


def test_a_value_that_all_rows_share_is_only_the_setting_of_the_tables(study):
    assert list_swept_labels(study, "C", [{"name": "PA", "C": 5}, {"name": "PAIO", "C": 5}]) == ["PA", "PAIO"]


@pytest.mark.parametrize(
    "algorithms", [[{"name": "PA", "label": "C=5", "C": 5}], [{"name": "PA", "C": 1}, {"name": "PAIO", "C": 5}]]
)
def test_a_sweep_that_no_row_leaves_open_is_refused(study, algorithms):
    with pytest.raises(InputError, match=r"sweep\.parameter.*every algorithm fixes C"):
        list_swept_labels(study, "C", algorithms)


def test_each_sweep_equals_the_configs_with_its_values(study):
    values = {"label_delay": [0, 5], "label_batch": [2, 9], "label_fraction": [0.3, 1]}
    sweeps = [{"parameter": key, "values": items} for key, items in (values | {"sources": [1, 2]}).items()]
    results = execute_config(study(tasks=["north"], sweep=sweeps))
    settings = [[{"tasks": ["north"], key: item} for item in items] for key, items in values.items()]
    settings.append([{"tasks": [{"target": "north", "sources": names}]} for names in (["south"], ["south", "west"])])
    for number, points in enumerate(settings):
        for index, keys in enumerate(points):
            cells = results.get_cells("north", Variant(number, index))
            actual = {("north", label): [run.mistakes for run in cell.runs] for label, cell in cells.items()}
            assert actual == count_config_mistakes(study(**keys))


def test_a_smaller_sample_of_the_sources_is_part_of_a_larger_one(study):
    plan = build_config_plan(
        study(algorithms=["PA"], tasks=["north"], sweep={"parameter": "source_rows", "values": [5, 20]})
    )
    whole, small, large = ({tuple(row) for row in task.sources["west"].X.toarray()} for task, _ in plan.work.values())
    assert (len(small), len(large)) == (5, 20)
    assert small < large < whole


def test_every_sweep_has_its_runs_its_figure_and_the_figures_data(study, tmp_path, skip_drawing):
    sweeps = [{"parameter": "sources", "values": [2, 1]}, {"parameter": "C", "values": [0.5, 2], "metric": "kappa"}]
    invoke_cli("run", study(algorithms=["PAIO"], tasks=["north"], sweep=sweeps), "--out", tmp_path, "--jobs", 1)
    for name, column, axis in (("sweep-1", "source_count", "Sources"), ("sweep-2", "C", "C")):
        runs = pd.read_csv(tmp_path / f"study/{name}.csv")
        values = runs["kappa"] if column == "C" else 100 * runs["mistakes"] / runs["n"]
        expected = values.groupby(runs[column], sort=False).agg(["mean", "std"])
        points = pd.read_csv(tmp_path / f"study/figures/{name}.csv", index_col=axis)
        assert points.index.tolist() == expected.index.tolist()
        np.testing.assert_allclose(points.iloc[:, 2:], expected)
    assert {path.stem for path in tmp_path.glob("study/figures/*.csv")} == {chart.name for chart in skip_drawing}


@pytest.mark.parametrize(
    ("parameter", "value", "message"),
    [
        ("sources", 3, "'north' has only 2 sources"),
        ("source_rows", 41, "has only 40 rows in its largest source"),
        ("source_rows", 0, "source_rows must be an integer from 1"),
        ("label_fraction", 2, "label_fraction must be a number from 0 to 1"),
        ("label_delay", "3d", "a duration needs `dataset.time`"),
    ],
)
def test_an_invalid_value_is_located_in_its_sweep(study, parameter, value, message):
    sweeps = [{"parameter": "C", "values": [1, 2]}, {"parameter": parameter, "values": [1, value]}]
    with pytest.raises(InputError, match=rf"\(sweep\[2\]\.values\[2\]\): .*{message}"):
        build_config_plan(study(sweep=sweeps))
