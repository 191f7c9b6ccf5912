import pytest
import yaml

from otl_bench.config.bundled import list_bundled_configs
from otl_bench.config.load import load_config
from otl_bench.report.paper.cells import find_paper_cells
from otl_bench.report.paper.comparison import Agreement, classify_agreement
from tests.support import ROOT, SHARED, needs_shared, read_csv


def test_the_tolerance_of_a_reproduced_value():
    agreements = [classify_agreement(10, 0.3, mean, 0.4) for mean in (8.9, 11, 11.1)]
    assert agreements == [Agreement.LOWER, Agreement.REPRODUCED, Agreement.HIGHER]
    assert classify_agreement(10, 3, 19.9, 4) is Agreement.REPRODUCED


@needs_shared
def test_the_bundled_values_are_the_published_ones():
    assert read_csv(ROOT / "otl_bench/report/paper/published.csv") == read_csv(SHARED / "paper/published.csv")


@pytest.mark.parametrize(
    ("changes", "expected_count"),
    [
        ({}, 20),
        ({"seed": 1, "replicates": 2, "metrics": ["mcc"]}, 20),
        ({"algorithms": [{"name": "PA", "C": 5}, {"name": "PAIO", "C": 1}]}, 4),
        ({"algorithms": [{"name": "PAIO", "tune": {"C": [1, 5]}}]}, 0),
        ({"features": ["tfidf"]}, 0),
        ({"label_delay": 1}, 0),
        ({"label_fraction": 0.5}, 0),
        ({"resample_sources": True}, 0),
    ],
)
def test_only_cells_with_the_papers_protocol_are_compared_with_it(tmp_path, changes, expected_count):
    keys = yaml.safe_load(list_bundled_configs()["newsgroups"].read_text("utf-8"))
    (tmp_path / "copy.yaml").write_text(yaml.safe_dump(keys | changes), "utf-8")
    assert len(find_paper_cells(load_config(str(tmp_path / "copy.yaml")).experiment)) == expected_count
