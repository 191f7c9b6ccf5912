"""Row access for compiled loops, so that one loop serves dense arrays and CSR triples.

Sums run in column order and a zero adds nothing, so both forms give the same bits.
Unsigned indices avoid numba's test for negative ones.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from otl_bench._numeric.jit import INLINE_OPTIONS, compile_allocation_free, compile_inline
from otl_bench._numeric.rows import Array, RowArrays

NO_LABELS = np.empty(0, np.intp)  # replaces the labels of a block whose rows are all scored and not learned
UNLABELED = -1  # the class index of one row that is scored and not learned; among numeric labels, it is NaN


def mark_labeled(labels: Array) -> Array:
    return labels == labels if labels.dtype.kind == "f" else labels != UNLABELED


@compile_inline
def is_label(label: Any) -> bool:
    """`mark_labeled` for one event. For compiled code only."""
    return label == label if isinstance(label, float) else label != UNLABELED


def get_row_bounds(X: RowArrays, row: int) -> Any:
    """Return the first position of a row and the one past its last. For compiled code only."""


def get_entry(X: RowArrays, row: int, position: int) -> Any:
    """Return the column and the value at a position of a row. For compiled code only."""


@overload(get_row_bounds, jit_options=INLINE_OPTIONS, strict=False)
def _implement_get_row_bounds(X: Any, row: Any) -> Any:
    if isinstance(X, types.Array):
        return lambda X, row: (np.uintp(0), np.uintp(X.shape[1]))
    return lambda X, row: (np.uintp(X[0][row]), np.uintp(X[0][row + 1]))


@overload(get_entry, jit_options=INLINE_OPTIONS, strict=False)
def _implement_get_entry(X: Any, row: Any, position: Any) -> Any:
    if isinstance(X, types.Array):
        return lambda X, row, position: (position, X[np.uintp(row), position])
    return lambda X, row, position: (np.uintp(np.uint32(X[1][position])), X[2][position])


@intrinsic
def _prefetch_element(_: Any, array_type: Any, index_type: Any) -> Any:
    """Start to load array[index] into the CPU cache, without waiting. For compiled code only."""

    def generate_code(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        array = context.make_array(array_type)(context, builder, arguments[0])
        index = cgutils.unpack_tuple(builder, arguments[1])
        address = cgutils.get_item_pointer(context, builder, array_type, array, index)
        int32 = ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], function_type)
        builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), int32(0), int32(3), int32(1)])

    return types.void(array_type, types.UniTuple(types.intp, array_type.ndim)), generate_code


prefetch: Any = _prefetch_element


@compile_inline
def get_label(labels: Array, t: int) -> Any:
    """Return the label of row t of a block, which is UNLABELED if `labels` is NO_LABELS."""
    return labels[t] if len(labels) else UNLABELED


@compile_inline
def compute_dot_products(X: RowArrays, row: int, weights: Array, scores: Array, t: int) -> None:
    """Fill scores[t] with the row's products with the first columns of `weights`."""
    last = scores.shape[1] - 1
    start, stop = get_row_bounds(X, row)
    for first in range(0, last + 1, 3):  # three independent sums take the time of one
        second = first + 1 if first < last else last
        third = second + 1 if second < last else last
        first_sum = second_sum = third_sum = weights.dtype.type(0)
        for position in range(start, stop):
            feature, value = get_entry(X, row, position)
            first_sum += weights[feature, np.uintp(first)] * value
            second_sum += weights[feature, np.uintp(second)] * value
            third_sum += weights[feature, np.uintp(third)] * value
        scores[t, first] = first_sum
        scores[t, second] = second_sum
        scores[t, third] = third_sum


@compile_inline
def add_scaled_row(X: RowArrays, row: int, weights: Array, output: int, step: float, gains: Array | None) -> None:
    """Add step × the row, each feature times its gain, to one column of `weights`."""
    start, stop = get_row_bounds(X, row)
    for position in range(start, stop):
        feature, value = get_entry(X, row, position)
        weights[feature, np.uintp(output)] += step * (value if gains is None else value * gains[feature])


@compile_inline
def compute_margin(scores: Array, t: int, label: int) -> tuple[float, int]:
    """Return the label's margin in scores[t] and the top incorrect class, which is -1 for one signed score."""
    if scores.shape[1] == 1:
        return (2 * label - 1) * scores[t, 0], -1
    top_incorrect_class = 1 if label == 0 else 0
    for k in range(scores.shape[1]):
        if k != label and scores[t, k] > scores[t, top_incorrect_class]:
            top_incorrect_class = k
    return scores[t, label] - scores[t, top_incorrect_class], top_incorrect_class


@compile_inline
def compute_pa_step(
    scores: Array, t: int, label: Any, self_kernel: float, C: float, epsilon: float, steps: Array
) -> bool:
    """Write the PA-I coefficient of each output into steps[t], and return whether any is non-zero.

    A class index has the hinge loss, and a number the ε-insensitive loss.
    """
    if not is_label(label) or self_kernel == 0:
        return False
    if isinstance(label, float):
        error = label - scores[t, 0]
        steps[t, 0] = math.copysign(min(max(abs(error) - epsilon, 0.0) / self_kernel, C), error)
        return abs(error) > epsilon
    margin, top_incorrect_class = compute_margin(scores, t, label)
    if margin >= 1:
        return False
    step = (1 - margin) / (self_kernel if top_incorrect_class < 0 else 2 * self_kernel)
    if step > C:
        step = C
    if top_incorrect_class < 0:
        steps[t, 0] = (2 * label - 1) * step
    else:
        steps[t, label] = step
        steps[t, top_incorrect_class] = -step
    return True


@compile_inline
def get_predicted_class(scores: Array, t: int) -> int:
    """Return the argmax of scores[t]. Ties go to the last class, as a signed score of exactly 0 goes to class 1."""
    if scores.shape[1] == 1:
        return 1 if scores[t, 0] >= 0 else 0
    best_class = 0
    for k in range(1, scores.shape[1]):
        if scores[t, k] >= scores[t, best_class]:
            best_class = k
    return best_class


def get_predicted_classes(scores: Array) -> Array:
    classes = np.empty(len(scores), np.intp)
    _fill_predicted_classes(scores, classes)
    return classes


@compile_allocation_free
def _fill_predicted_classes(scores: Array, classes: Array) -> None:
    for t in range(len(scores)):
        classes[t] = get_predicted_class(scores, t)
