"""Guard against negative transfer: exclude sources that cannot be learned, or that contradict the majority."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from otl_bench._numeric.primitives import get_predicted_classes
from otl_bench._numeric.rows import Array
from otl_bench.learners.stack.settings import MAX_TESTABLE_ERROR, MIN_TESTABLE_ROWS, SUFFICIENT_GAIN, TYPICAL_SKILL


def compute_skill(scores: Array, labels: Array) -> float:
    """Rescale the balanced accuracy of prequential scores to 0 at chance and 1 if perfect; 0 if not significant.

    For numeric labels, it is the correlation.
    """
    if labels.dtype.kind == "f":
        return _compute_correlation_skill(scores[:, 0], labels)
    class_sizes = np.bincount(labels)
    is_present = class_sizes > 0
    if len(labels) < MIN_TESTABLE_ROWS or is_present.sum() < 2:
        return TYPICAL_SKILL
    predicted = get_predicted_classes(scores - scores.mean(axis=0))  # centring removes the bias to a frequent class
    recalls = np.bincount(labels, predicted == labels)[is_present] / class_sizes[is_present]
    chance = 1 / len(recalls)
    standard_error = chance * np.sqrt(chance * (1 - chance) * np.sum(1 / class_sizes[is_present]))
    gain = float(recalls.mean() - chance)
    if gain > min(3 * standard_error, SUFFICIENT_GAIN):
        # The accuracy of each step, had the class been selected by pairwise comparison.
        return float(2 * recalls.mean() ** (1 / np.log2(len(recalls))) - 1)
    return TYPICAL_SKILL if standard_error > MAX_TESTABLE_ERROR else 0.0


def _compute_correlation_skill(predictions: Array, labels: Array) -> float:
    if len(labels) < MIN_TESTABLE_ROWS:
        return TYPICAL_SKILL
    correlation = float(np.corrcoef(predictions, labels)[0, 1]) if np.ptp(predictions) and np.ptp(labels) else 0.0
    return correlation if correlation > 3 / np.sqrt(len(labels)) else 0.0


def select_sources(skills: Array, contrasts: sp.csr_array) -> Array:
    """Return a mask of the sources to use. `contrasts` holds one row for each: its difference between the classes.

    The source that most contradicts the others is excluded, one at a time, while those still outnumber it.
    """
    is_selected = skills > 0
    if is_selected.sum() > 2:
        products = (contrasts @ contrasts.T).toarray()
        norms = np.sqrt(products.diagonal()) + 1e-300
        cosines = products / norms / norms[:, None]
        np.fill_diagonal(cosines, 0)
        while is_selected.sum() > 2 and (agreement := is_selected * (cosines @ is_selected)).min() < 0:
            is_selected[agreement.argmin()] = False
    return is_selected


def compute_source_shares(sources_labels: Sequence[Array], is_selected: Array) -> Array:
    """Divide a total weight of 1 among the selected sources, in proportion to the square root of their sizes."""
    shares = is_selected * np.sqrt([len(labels) for labels in sources_labels])
    return shares / max(shares.sum(), 1)
