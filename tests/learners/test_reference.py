"""The counts that the authors' MATLAB code gives on stored orders."""

import numpy as np
import pytest

from otl_bench import FGM
from otl_bench._numeric.rows import stack_rows
from otl_bench.datasets import load_files
from otl_bench.datasets.names import PAPER_NEWSGROUPS
from tests.support import SHARED, count_config_mistakes, needs_shared, read_csv, write_config

pytestmark = needs_shared
NEWSGROUPS = SHARED / "reference/newsgroups"
OTL = SHARED / "reference/otl"
DATASET = {"kind": "files", "domains": {name: str(NEWSGROUPS / f"{name}.mat") for name in PAPER_NEWSGROUPS}}


def test_homotlms_on_newsgroups(tmp_path):
    mistakes = count_config_mistakes(
        write_config(tmp_path, dataset=DATASET, algorithms=["HomOTLMS"], order="stored", replicates=5)
    )
    rows = read_csv(NEWSGROUPS / "homotlms_mistakes.csv")
    assert len(rows) == 20
    for row in rows:
        assert abs(mistakes[row["target"], "HomOTLMS"][int(row["order"]) - 1] - int(row["mistakes"])) <= 2, row


@pytest.mark.parametrize("name", ["books_dvd", "ele_kit"])
def test_zhao_and_hois_tasks(tmp_path, name):
    rows = [row for row in read_csv(OTL / "mistakes.csv") if row["file"] == name]
    path = str(OTL / f"{name}.mat")
    kernel = {"kernel": "gaussian", "sigma": 4}
    domains = {"old": {"path": path, "rows": [1, 2000]}, "new": {"path": path, "rows": [2001, 4000]}}
    algorithms = [{"name": "PA", **kernel, "sigma": 8}, {"name": "PAIO", **kernel}]
    algorithms += [{"name": name, **kernel, "target_sigma": 8} for name in ("HomOTL-I", "HomOTL-II")]
    keys = {"tasks": ["new"], "features": ["minmax"], "order": "stored", "replicates": len(rows)}
    mistakes = count_config_mistakes(
        write_config(tmp_path, dataset={"kind": "files", "domains": domains}, algorithms=algorithms, **keys)
    )
    for row in rows:
        for (_, algorithm), counts in mistakes.items():
            assert abs(counts[int(row["order"]) - 1] - int(row[algorithm])) <= 2, (algorithm, row)


def test_fgm_selects_the_authors_features():
    domains = load_files(DATASET["domains"]).domains
    rows = read_csv(NEWSGROUPS / "fgm_features.csv")
    assert len(rows) == 4
    for row in rows:
        sources = [domain for name, domain in domains.items() if name != row["target"]]
        fgm = FGM(B=5, C=5).fit(stack_rows([source.X for source in sources]), np.concatenate([s.y for s in sources]))
        assert (fgm.get_support(indices=True) + 1).tolist() == list(map(int, row["features"].split()))
