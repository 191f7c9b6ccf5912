"""The twelve tabular data sets, against mistake rates that were computed independently of these loaders."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

from otl_bench.config.datasets import TableDatasetConfig
from otl_bench.config.load import load_config
from otl_bench.datasets.names import CLASSIFICATION_TABLES
from otl_bench.experiment.datasets import load_configured_dataset
from otl_bench.schema.columns import get_declared_types
from tests.support import needs_shared

# For each task: its sources, the majority class's mistake %, and for an ordered stream the previous label's.
BLOCKS = ["block-1", "block-2", "block-3"]
EXPECTED_TASKS = {
    ("heart", "cleveland"): (["hungarian", "switzerland", "va"], 45.9, None),
    ("heart", "hungarian"): (["cleveland", "switzerland", "va"], 36.1, None),
    ("heart", "switzerland"): (["cleveland", "hungarian", "va"], 6.5, None),
    ("heart", "va"): (["cleveland", "hungarian", "switzerland"], 25.5, None),
    ("wine", "red"): (["white"], 47.1, None),
    ("wine", "white"): (["red"], 34.0, None),
    ("adult", "Black"): (["White", "Asian-Pac-Islander", "Amer-Indian-Eskimo", "Other"], 12.4, None),
    ("adult", "Asian-Pac-Islander"): (["White", "Black", "Amer-Indian-Eskimo", "Other"], 26.6, None),
    ("diabetes", "4"): (["1", "7", "17"], 30.8, None),
    ("bank", "bank"): (BLOCKS, 43.4, 43.4),
    ("electricity", "electricity"): (BLOCKS, 42.7, 14.7),
    ("occupancy", "datatest2"): (["datatest", "datatraining"], 21.0, 0.5),
    ("bike", "holiday"): (["DCholiday", "DCweekend"], 32.6, 8.4),
    ("bike", "weekend"): (["DCholiday", "DCweekend"], 40.9, 8.8),
    ("activity", "d2p05-14"): (["d1p01-12", "d1p13-24"], 15.0, 1.9),
    ("covertype", "3"): (["1", "2", "4"], 78.5, None),
    ("covertype", "4"): (["1", "2", "3"], 53.8, None),
    ("wisdm", "users-28-36"): (["users-1-9", "users-10-18", "users-19-27"], 61.7, None),
    ("defects", "ant"): (["camel", "jedit", "xalan", "poi"], 22.3, None),
    ("defects", "xalan"): (["ant", "camel", "jedit", "poi"], 46.4, None),
    ("defects", "poi"): (["ant", "camel", "jedit", "xalan"], 36.4, None),
}
EXPECTED_FEATURE_COUNTS = dict(zip(CLASSIFICATION_TABLES, [13, 11, 13, 46, 19, 6, 5, 4, 7, 50, 43, 20], strict=True))


@cache
def load_bundled_dataset(name):
    return load_configured_dataset(TableDatasetConfig(kind=name), Path())


def test_the_configs_define_exactly_the_expected_tasks():
    tasks = {}
    for name in CLASSIFICATION_TABLES:
        config = load_config(name).experiment.dataset
        for target, sources in config.get_default_tasks(config.get_domain_names()).items():
            tasks[name, target] = (sources, config.is_ordered)
    assert tasks == {task: (sources, rate is not None) for task, (sources, _, rate) in EXPECTED_TASKS.items()}


@needs_shared
@pytest.mark.parametrize(("name", "target"), EXPECTED_TASKS)
def test_a_target_has_the_expected_baseline_rates(name, target):
    _, majority_rate, no_change_rate = EXPECTED_TASKS[name, target]
    dataset = load_bundled_dataset(name)
    y = dataset.domains[target].y
    assert 100 * (1 - np.bincount(y).max() / len(y)) == pytest.approx(majority_rate, abs=0.051)
    assert dataset.is_ordered == (no_change_rate is not None)
    if dataset.is_ordered:
        assert 100 * np.mean(y[1:] != y[:-1]) == pytest.approx(no_change_rate, abs=0.06)


@needs_shared
@pytest.mark.parametrize("name", CLASSIFICATION_TABLES)
def test_every_domain_has_exactly_the_recorded_features(name):
    dataset = load_bundled_dataset(name)
    assert dataset.column_names == [record.name for record in dataset.column_records if not record.dropped_reason]
    for domain in dataset.domains.values():
        assert domain.X.shape == (len(domain.y), EXPECTED_FEATURE_COUNTS[name])
        assert set(domain.y) <= set(range(len(dataset.classes)))


@needs_shared
def test_codes_are_categorical_and_question_marks_are_missing():
    encounters = load_bundled_dataset("diabetes").domains["7"].X
    types = get_declared_types(encounters)
    assert len(encounters) == 5000
    assert {types[name] for name in ("admission_type_id", "discharge_disposition_id", "diag_1")} == {"categorical"}
    assert load_bundled_dataset("heart").domains["cleveland"].X.isna().sum().sum() == 6
