"""Which rows a sweep varies."""

import pytest

from otl_bench.errors import InputError
from tests.support import build_config_plan

FGM = {"name": "fgm", "B": 2}


def list_swept_labels(study, parameter, algorithms, **keys):
    path = study(algorithms=algorithms, tasks=["north"], sweep={"parameter": parameter, "values": [1, 3]}, **keys)
    return [group.algorithm for group in build_config_plan(path).manifest.groups if group.sweep_index == 0]


def test_a_value_that_a_row_sets_stands(study):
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
