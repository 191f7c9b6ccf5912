"""Tf-idf weighting, with inverse document frequencies from the sources alone."""

from typing import ClassVar

import numpy as np
import scipy.sparse as sp
from sklearn.utils import Tags

from otl_bench._numeric.rows import WORD, Array, Matrix, MatrixLike, convert_to_dense
from otl_bench.preprocessing.base import Step
from otl_bench.preprocessing.scaling import normalize_rows


class Tfidf(Step):
    """Sublinear tf-idf weighting of word counts, in rows of unit norm.

    A count becomes (1 + log count)·(1 + log((1 + n)/(1 + df))), where n is the number of source rows that have the
    column. A value below 1 is not log-transformed. A column that no source has gets the mean idf of the sources'
    entries, since a common word there would otherwise get the highest idf. The step has no parameters.

    Attributes
    ----------
    idf_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> Tfidf().fit([[1, 1], [1, 0]]).transform([[1, 1]]).round(2)
    array([[0.58, 0.81]])

    References
    ----------
    Salton and Buckley, "Term-weighting approaches in automatic text retrieval", Inf. Process. Manag., 1988.
    """

    config_name: ClassVar[str] = "tfidf"

    def transform_feature_types(self, input_types: Array | None) -> Array:
        return np.full(self.n_features_in_, WORD, np.int8)

    def _fit_matrix(self, X: Matrix, y: MatrixLike | None, samples_per_feature: Array) -> None:
        counts = _validate_counts(X)
        document_frequency = np.bincount(counts.indices[counts.data != 0], minlength=counts.shape[1])
        self.idf_ = 1 + np.log((1 + samples_per_feature) / (1 + document_frequency))
        mean_idf = self.idf_ @ document_frequency / document_frequency.sum() if document_frequency.any() else 1
        self.idf_[samples_per_feature == 0] = mean_idf

    def _transform_matrix(self, X: Matrix) -> Matrix:
        counts = _validate_counts(X)
        term_frequency = np.minimum(counts.data, 1) + np.log(np.maximum(counts.data, 1))
        weighted = sp.csr_array((term_frequency * self.idf_[counts.indices], counts.indices, counts.indptr), X.shape)
        normalized = normalize_rows(weighted)
        return convert_to_dense(normalized) if isinstance(X, np.ndarray) else normalized

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags


def _validate_counts(X: Matrix) -> sp.csr_array:
    counts = sp.csr_array(X)
    if counts.nnz and counts.data.min() < 0:
        raise ValueError(f"Negative values in data passed to tfidf, which requires counts; found {counts.data.min():g}")
    return counts
