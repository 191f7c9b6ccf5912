"""What invalidates a stored run, and what does not."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from otl_bench.datasets.domain import Domain
from otl_bench.experiment import fingerprint, overlap
from otl_bench.experiment.fingerprint import index_package
from tests.support import build_config_plan, format_svmlight, make_domain, write_config

MODULE = '''"""A module."""
def scale(x):
    """Scale x."""
    return x * 2 + len("a")
'''
REFORMATTED = "# A comment\ndef scale( x ):\n\n  return (x*2) + len('a')  # no docstring\n"
CHANGED = MODULE.replace('"a"', '"ab"')
USER_ALGORITHM = {"name": "Mine", "class": "mine:Mine"}


@pytest.fixture
def get_key(study):
    return lambda algorithm, **keys: next(iter(build_config_plan(study(algorithms=[algorithm], **keys)).work))


def test_only_a_change_of_behaviour_changes_the_digest_of_a_module(tmp_path):
    def compute_digest(source):
        (tmp_path / "package").mkdir(exist_ok=True)
        (tmp_path / "package/module.py").write_text(source)
        return index_package(tmp_path / "package", tmp_path / "cache")["package.module"][0]

    expected = compute_digest(MODULE)
    assert compute_digest(REFORMATTED) == expected
    for cache_file in (tmp_path / "cache").iterdir():
        cache_file.write_bytes(b"\xff")
    assert compute_digest(MODULE) == expected
    assert compute_digest(CHANGED) != expected


@pytest.mark.parametrize(
    ("module", "expected_labels"),
    [
        ("learners.neighbors", {"KNN", "extended", "Mine"}),
        ("learners.stack.meta", {"StackOTL", "extended"}),
        ("preprocessing.fgm", {"selected"}),
        ("learners.warmup", {"adapted", "StackOTL", "extended"}),
        ("learners.base", {"PA", "KNN", "StackOTL", "extended", "selected", "adapted", "Mine"}),
        ("report.charts", set()),
        ("registry", set()),
    ],
)
def test_a_run_depends_only_on_its_own_code(study, tmp_path, monkeypatch, module, expected_labels):
    (tmp_path / "mine.py").write_text("import otl_bench\nclass Mine(otl_bench.KNN): pass")
    algorithms = ["PA", "KNN", "StackOTL", USER_ALGORITHM]
    algorithms += [{"name": "StackOTL", "label": "extended", "experts": ["default", {"name": "KNN"}]}]
    algorithms += [{"name": "PA", "label": "selected", "features": ["fgm"]}]
    algorithms += [{"name": "PAIO", "label": "adapted", "adapt": "ulsif"}]
    path = study(algorithms=algorithms, tasks=["north"])
    groups = build_config_plan(path).manifest.groups
    index = fingerprint._index_own_package()
    name = f"otl_bench.{module}"
    changes = {name: ("changed", index[name][1])} if name in index else {"otl_bench.learners.new": ("new", [])}
    monkeypatch.setattr(fingerprint, "_index_own_package", lambda: index | changes)
    assert {
        group.algorithm for group in build_config_plan(path).manifest.groups if group not in groups
    } == expected_labels


def test_the_keys_of_a_nested_parameter_keep_their_type(study, get_key):
    algorithms = [USER_ALGORITHM | {"class_weight": {key: 3, -1: 1}} for key in (1, "1")]
    for algorithm in algorithms:
        ((_, spec),) = build_config_plan(study(algorithms=[algorithm], tasks=["north"])).work.values()
        assert spec.algorithm.parameters == {"class_weight": algorithm["class_weight"]}
    assert get_key(algorithms[0]) != get_key(algorithms[1])


@pytest.mark.parametrize("algorithm", [USER_ALGORITHM, {"name": "StackOTL", "experts": ["mine:Mine"]}])
def test_a_users_module_is_followed_through_its_imports(get_key, tmp_path, algorithm):
    (tmp_path / "mine.py").write_text("import helper")
    keys = []
    for source in (MODULE, REFORMATTED, CHANGED):
        (tmp_path / "helper.py").write_text(source)
        keys.append(get_key(algorithm))
    assert keys[0] == keys[1] != keys[2]


def test_an_integer_equals_a_float_only_for_a_real_parameter(get_key):
    def configure(value):
        return {"name": "PAIO", "C": value, "features": [{"name": "fgm", "C": value}], "tune": {"sigma": [value, 7]}}

    assert get_key(configure(5)) == get_key(configure(5.0)) != get_key(configure(5.5))
    assert get_key(USER_ALGORITHM | {"max_features": 1}) != get_key(USER_ALGORITHM | {"max_features": 1.0})


def test_the_data_and_every_key_of_the_protocol_change_the_key(get_key, tmp_path):
    changes = {
        "seed": 1,
        "order": "file",
        "features": ["unit"],
        "columns": {"south": 2},
        "label_delay": 1,
        "label_fraction": 0.5,
        "resample_sources": True,
    }
    keys = [get_key("PA"), *(get_key("PA", **{name: value}) for name, value in changes.items())]
    assert get_key("PA", title="Another title", metrics=["roc_auc"], replicates=9) == keys[0]
    keys += [get_key({"name": "PA", "pretrain": True}), get_key({"name": "PA", "tune": {"C": [1]}})]
    (tmp_path / "west.svm").write_text(format_svmlight(*make_domain("east")))
    keys.append(get_key("PA"))
    assert len(set(keys)) == len(keys)


@given(arrays(float, (24, 3), elements=st.sampled_from([0.0, -0.0, 1.0, -1.0, 2.0])), st.booleans())
def test_the_overlap_equals_a_comparison_of_all_rows(X, is_sparse):
    y = np.arange(12) % 2
    domains = {"target": Domain(X[:12], y), "source": Domain(sp.csr_array(X[12:]) if is_sparse else X[12:], y)}
    rows = [(*row, label) for row, label in zip(X, [*y, *y], strict=True)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(overlap, "_BLOCK_ROWS", 5)
        index = overlap.OverlapIndex(domains)
    for count in (12, 5):
        fraction = index.compute_fraction("target", ["source"], dict.fromkeys(domains, count))
        assert fraction == np.mean([row in rows[12 : 12 + count] for row in rows[12 - count : 12]])


def test_the_encoders_revision_is_in_the_key_and_the_manifest(tmp_path):
    (tmp_path / "reviews.csv").write_text("site,text,label\n" + "a,good,1\na,bad,0\nb,fine,1\nb,poor,0\n" * 3)
    (tmp_path / "encoder").mkdir()
    dataset = {"kind": "files", "path": "reviews.csv", "domain": "site", "text": "text"}
    algorithms = ["PAIO", {"name": "PA", "features": [{"name": "embed", "model": "encoder"}]}]
    path = write_config(tmp_path, dataset=dataset, tasks=["a"], algorithms=algorithms)
    manifests = []
    for content in ("{}", '{"hidden_size": 8}'):
        (tmp_path / "encoder/config.json").write_text(content)
        manifests.append(build_config_plan(path).manifest)
    first, second = manifests
    assert first.encoder_revisions["encoder"] != second.encoder_revisions["encoder"]
    assert first.groups[-1].key != second.groups[-1].key
    assert first.groups[0].key == second.groups[0].key
    assert first.groups[0].key == build_config_plan(path, algorithms=("PAIO",)).manifest.groups[0].key
