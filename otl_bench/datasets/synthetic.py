"""Sources and a drifting target from a known concept."""

from typing import Any

import numpy as np

from otl_bench._numeric.rows import NUMERIC, Array
from otl_bench._utils.hashing import create_rng
from otl_bench.datasets.concepts import GENERATORS, Concepts, SimilarConcept
from otl_bench.datasets.domain import Dataset, Domain
from otl_bench.datasets.synthetic_settings import TARGET, SyntheticSettings
from otl_bench.errors import ArgumentError
from otl_bench.limits import MAX_DENSE_VALUES

_CALIBRATION_ROWS = 5000
_MAX_REDRAWS = 2000


def load_synthetic(*, seed: int = 0, n_streams: int = 1, **keys: Any) -> Dataset:
    """Generate the domains `source-1`, `source-2`, … and `target`, whose `true_labels` have no noise.

    Parameters
    ----------
    seed : int, default=0
        It determines the concepts and the rows.
    n_streams : int, default=1
        The number of independent streams in the target. Each is one of its `target_orders`.
    **keys
        The keys of a config's `dataset` section, which docs/synthetic.md describes.

    Examples
    --------
    >>> target = load_synthetic(generator="sea", rows=1000, drift_at=300, noise=0).domains["target"]
    >>> target.X.shape, target.drift_spans, bool((target.y == target.true_labels).all())
    ((1000, 3), [(300, 300)], True)
    """
    settings = SyntheticSettings(**keys)
    row_count = n_streams * settings.rows + len(settings.similarities) * settings.source_rows
    if row_count * settings.n_features > MAX_DENSE_VALUES:
        message = f"the sources and {n_streams} streams have more than the limit of {MAX_DENSE_VALUES:,} values"
        raise ArgumentError(("rows",), f"{message}; lower `rows`, `dimensions` or `replicates`")
    arguments = settings.n_features, len(settings.drift_spans) + 1, settings.drift_size, create_rng(seed, "concepts")
    concepts = GENERATORS[settings.generator](*arguments)
    X, scores = concepts.draw_rows(np.zeros(_CALIBRATION_ROWS), create_rng(seed, "calibration"))
    domains = {}
    for name, similarity in settings.similarities.items():
        rng = create_rng(seed, name)
        concept = SimilarConcept(concepts, similarity, X, scores, rng)
        domains[name] = Domain(*_draw_labeled_rows(concept, np.zeros(settings.source_rows), settings, scores, rng)[:2])
    streams = []
    for number in range(n_streams):
        rng = create_rng(seed, TARGET, number)
        streams.append(_draw_labeled_rows(concepts, _draw_positions(settings, rng), settings, scores, rng))
    X, y, true_labels = map(np.concatenate, zip(*streams, strict=True))
    orders = np.arange(len(y)).reshape(n_streams, -1)
    domains[TARGET] = Domain(X, y, target_orders=orders, true_labels=true_labels, drift_spans=settings.drift_spans)
    return Dataset(
        domains,
        ["0", "1"] if settings.label_type == "categorical" else [],
        feature_types=np.full(settings.n_features, NUMERIC, np.int8),
        credit=f"Synthetic data, from the generator {settings.generator}.",
        notes=[f"The target is {n_streams} independent streams of {settings.rows:,} rows."] * (n_streams > 1),
    )


def _draw_positions(settings: SyntheticSettings, rng: np.random.RandomState) -> Array:
    """Return each row's concept. A gradual drift mixes rows of two, and an incremental one passes between them."""
    positions = np.zeros(settings.rows)
    for start, stop in settings.drift_spans:
        positions += np.clip((np.arange(settings.rows) + 1 - start) / (stop - start + 1), 0, 1)
    thresholds = rng.uniform(size=settings.rows)  # drawn for every kind, so that the kinds share their rows
    if settings.drift == "gradual":
        return np.floor(positions) + (thresholds < positions % 1)
    return positions % 2 if settings.drift == "recurring" else positions


def _draw_labeled_rows(
    concepts: Concepts, positions: Array, settings: SyntheticSettings, sample_scores: Array, rng: np.random.RandomState
) -> tuple[Array, Array, Array]:
    """Return the rows, their labels, and their labels without noise."""
    X, scores = concepts.draw_rows(positions, rng)
    if settings.label_type == "numeric":
        return X, scores + settings.noise * sample_scores.std() * rng.normal(size=len(X)), scores
    is_flipped, is_positive = rng.uniform(size=len(X)) < settings.noise, scores > 0
    if settings.balance:  # a row is drawn again until it has its class, which leaves the concept as it is
        is_positive = rng.uniform(size=len(X)) < settings.balance
        for _ in range(_MAX_REDRAWS):
            if not len(indices := np.flatnonzero((scores > 0) != is_positive)):
                break
            X[indices], scores[indices] = concepts.draw_rows(positions[indices], rng)
        else:
            raise ArgumentError(("balance",), "a concept has almost no rows of one class; try another seed")
    return X, (is_positive != is_flipped).astype(np.intp), is_positive.astype(np.intp)
