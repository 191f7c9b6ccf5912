"""StackOTL meets its targets on the real tasks. It runs here; its rivals' rates come from the snapshots."""

from statistics import geometric_mean

import pandas as pd
import pytest
import yaml

from benchmarks import capymoa_peers, result_tables
from benchmarks.snapshots import read_means
from benchmarks.tasks import BASIC_CONFIGS, FURTHER_CONFIGS, ORDERED_CONFIGS, TABULAR_CONFIGS
from otl_bench.config.bundled import list_bundled_configs
from tests.support import ROOT, compute_config_rates, needs_shared

pytestmark = [needs_shared, pytest.mark.results]


@pytest.fixture
def run_stackotl(tmp_path):
    def compute_rates(config_names, pretrain=True, **keys):
        """Return the mean mistake rate by (config, task)."""
        rates = {}
        for name in config_names:
            config = yaml.safe_load(list_bundled_configs()[name].read_text("utf-8"))
            entries = [{"name": entry} if isinstance(entry, str) else entry for entry in config["algorithms"]]
            entry = next(entry for entry in entries if entry.get("label", entry["name"]) == "StackOTL")
            algorithms = [entry if pretrain else entry | {"pretrain": False}]
            path = tmp_path / f"{name}.yaml"
            path.write_text(yaml.safe_dump(config | keys | {"algorithms": algorithms, "measure_transfer": False}))
            rates |= {(name, task): rate for task, rate in compute_config_rates(path)["StackOTL"].items()}
        return rates

    return compute_rates


def read_best_rival_rate(config_name, task):
    return min(rates[task] for (label, _), rates in read_means(config_name).items() if "StackOTL" not in label)


def read_rival_means(column):
    """Return each rival's published geometric mean in one column of the table of label schedules."""
    return pd.read_csv(ROOT / "results/stackotl-schedules.csv", index_col=0)[column].drop("StackOTL")


def test_it_meets_its_targets_on_tables_and_sources_cost_little(run_stackotl):
    basic, further = run_stackotl(BASIC_CONFIGS), run_stackotl(FURTHER_CONFIGS)
    assert geometric_mean(basic.values()) <= 10.0
    assert geometric_mean(further.values()) <= 18.0
    assert geometric_mean(basic.values()) <= 0.7 * read_rival_means("15 tasks")["AdaptiveRandomForest"]
    target_only = run_stackotl(TABULAR_CONFIGS, pretrain=False)
    peer_rates = pd.read_csv(ROOT / capymoa_peers.RESULTS_FILE, index_col="task").min(axis=1)
    for key, rate in (basic | further).items():
        assert rate <= min(read_best_rival_rate(*key), peer_rates["/".join(key)]) + 2, key
        assert rate <= target_only[key] + 1, key


def test_late_labels_never_make_it_worse_than_the_frozen_model(run_stackotl):
    schedules = {"label_fraction": 0}, {"label_delay": 48}, {"label_batch": 48}
    frozen, delayed, batched = (run_stackotl(ORDERED_CONFIGS, **schedule) for schedule in schedules)
    assert geometric_mean(batched.values()) <= 10.0
    for key, frozen_rate in frozen.items():
        assert max(delayed[key], batched[key]) <= frozen_rate + 1, key


@pytest.mark.parametrize(("suffix", "maximum", "ratio"), [("best", 4.75, 0.75), ("hetero-best", 5.76, 1)])
def test_it_meets_its_target_and_leads_every_rival_on_text(run_stackotl, suffix, maximum, ratio):
    rates = run_stackotl([f"newsgroups-{suffix}", f"sentiment-{suffix}"])
    rival_means = [mean for label, mean in result_tables.compute_text_means(suffix).items() if label != "StackOTL"]
    assert geometric_mean(rates.values()) <= min(maximum, ratio * min(rival_means))
    for key, rate in rates.items():
        assert rate <= read_best_rival_rate(*key) + 0.3, key


@pytest.mark.parametrize("name", ["newsgroups-other", "newsgroups-four", "digits", "digits-ten"])
def test_it_leads_on_the_other_text_and_image_data(run_stackotl, name):
    rival_means = [
        geometric_mean(rates.values()) for (label, _), rates in read_means(name).items() if label != "StackOTL"
    ]
    assert geometric_mean(run_stackotl([name], replicates=3).values()) < min(rival_means)
