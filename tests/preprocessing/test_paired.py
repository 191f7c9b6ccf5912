"""Sources whose features are unrelated to the target's."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.linear_model import Ridge

from benchmarks.cross_language import write_study
from otl_bench import CCAMap, Translation
from otl_bench._numeric.rows import convert_to_dense
from tests.adaptation.support import TIMESTAMP, append_column
from tests.support import SHARED, count_config_mistakes, invoke_cli, needs_shared, write_config

each_width = pytest.mark.parametrize("n_features", [6, 90])
each_format = pytest.mark.parametrize("convert", [np.array, sp.csr_array])


def make_pairs(n_features):
    """Two noisy linear views of three latent variables."""
    rng = np.random.RandomState(0)
    latent = rng.normal(size=(80, 3))
    return [latent @ rng.normal(size=(3, n)) + 0.1 * rng.normal(size=(80, n)) + 2 for n in (n_features, n_features + 1)]


@each_width
@each_format
def test_cca_maps_both_views_of_a_new_item_close_together(n_features, convert):
    source, target = map(convert, make_pairs(n_features))
    step = CCAMap(components=3, ridge=0.1).fit(source[:50], target[:50])
    mapped = step.transform_source(source[50:])
    assert np.linalg.norm(mapped - step.transform_target(target[50:])) < 0.3 * np.linalg.norm(mapped)
    assert np.array_equal(step.transform(source[50:]), mapped)
    assert step.get_feature_names_out().tolist() == ["ccamap0", "ccamap1", "ccamap2"]


@each_width
@each_format
def test_translation_is_ridge_regression(n_features, convert):
    source, target = make_pairs(n_features)
    penalty = 0.1 * 50 * source[:50].var(axis=0).sum() / min(n_features, 49)
    expected = Ridge(penalty).fit(source[:50], target[:50]).predict(source[50:])
    step = Translation(ridge=0.1).fit(convert(source[:50]), convert(target[:50]))
    np.testing.assert_allclose(convert_to_dense(step.transform_source(convert(source[50:]))), expected, atol=1e-7)


@each_width
@each_format
@pytest.mark.parametrize("step", [CCAMap(components=3), Translation()], ids=str)
def test_a_constant_timestamp_column_does_not_change_the_map(step, n_features, convert):
    source, target = make_pairs(n_features)
    expected = step.fit_transform(convert(source), target)
    actual = step.fit_transform(convert(append_column(source, TIMESTAMP)), target)
    np.testing.assert_allclose(abs(actual), abs(expected), atol=1e-6)


def test_mismatched_sides_are_refused():
    source, target = make_pairs(6)
    with pytest.raises(ValueError, match="80 and 79 rows, so they are not pairs"):
        CCAMap().fit(source, target[1:])
    with pytest.raises(ValueError, match="X has 6 features, but the target side of Translation has 7"):
        Translation().fit(source, target).transform_target(source)


def test_matrices_of_different_widths_need_pairs(tmp_path):
    rng = np.random.RandomState(0)
    latent = rng.normal(size=(300, 3))
    left, right = (latent @ rng.normal(size=(3, n_features)) for n_features in (8, 5))
    for name, X, rows in [("old", left, slice(100)), ("new", right, slice(100, 200))]:
        np.savez(tmp_path / f"{name}.npz", X=X[rows], y=latent[rows, 0] > 0)
        np.savez(tmp_path / f"{name}-pairs.npz", X=X[200:])
    dataset = {"kind": "files", "domains": {"old": "old.npz", "new": "new.npz"}}
    assert "old has 8, new has 5" in invoke_cli("run", write_config(tmp_path, dataset=dataset), status=1)
    keys = {"dataset": dataset | {"pairs": {"source": "old-pairs.npz", "target": "new-pairs.npz"}}, "tasks": ["new"]}
    assert "needs the step cca or translate" in invoke_cli("run", write_config(tmp_path, **keys), status=1)
    algorithms = [{"name": "SourceOnly", "features": [{"name": step, "ridge": 0.001}]} for step in ("cca", "translate")]
    assert np.max(list(count_config_mistakes(write_config(tmp_path, algorithms=algorithms, **keys)).values())) < 15


@needs_shared
def test_both_maps_transfer_from_a_french_source_to_an_english_target(tmp_path):
    """With six classes of equal size, the error rate of guessing is 83%."""
    counts = count_config_mistakes(write_study(SHARED / "reuters-sample", tmp_path))
    for step in ("cca", "translate"):
        assert np.mean(counts["english", f"SourceOnly ({step})"]) / 200 < 0.5
