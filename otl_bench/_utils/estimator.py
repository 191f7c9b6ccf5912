"""Base classes of the scikit-learn estimators, whose parameters are declared once, as annotated attributes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self, dataclass_transform

__all__ = ["ClassifierMixin", "DataclassEstimator", "RegressorMixin", "TransformerMixin"]

if TYPE_CHECKING:
    # scikit-learn ships no type information, and a subclass of an untyped class accepts every attribute.
    from numpy.typing import ArrayLike

    class BaseEstimator:
        def get_params(self, deep: bool = True) -> dict[str, Any]: ...
        def set_params(self, **parameters: Any) -> Self: ...
        def set_fit_request(self, **requests: bool | str | None) -> Self: ...
        def get_metadata_routing(self) -> Any: ...
        def __sklearn_clone__(self) -> Self: ...
        def __sklearn_tags__(self) -> Any: ...

    class ClassifierMixin:
        def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float: ...

    class RegressorMixin:
        def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float: ...

    class TransformerMixin:
        def fit_transform(self, X: Any, y: ArrayLike | None = None, **parameters: Any) -> Any: ...
        def set_output(self, *, transform: Literal["default", "pandas", "polars"] | None = None) -> Self: ...

else:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin


@dataclass_transform(kw_only_default=True, eq_default=False)
class DataclassEstimator(BaseEstimator):
    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        dataclass(cls, kw_only=True, eq=False, repr=False)
