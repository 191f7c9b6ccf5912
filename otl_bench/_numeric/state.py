"""The arrays in which learners keep their state."""

import copy
import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

_HUGE_PAGE_BYTES = 2**21


def allocate_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> np.ndarray:
    """Allocate an array for random access, which is much faster on huge pages.

    NumPy requests those from 4 MiB on, and they cover only the aligned part of a block.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < _HUGE_PAGE_BYTES // 2:
        return np.zeros(shape, dtype)
    block = np.zeros(size + 2 * _HUGE_PAGE_BYTES, np.uint8)
    start = -block.ctypes.data % _HUGE_PAGE_BYTES
    return block[start : start + size].view(dtype).reshape(shape)


def _copy_array(values: np.ndarray) -> np.ndarray:
    array = allocate_zeros(values.shape, values.dtype)
    array[...] = values
    return array


class WritableArraysMixin:
    """The base of objects whose arrays compiled loops write to."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Copy the arrays, because joblib may load them as read-only memory maps."""
        vars(self).update({name: _copy_array(x) if isinstance(x, np.ndarray) else x for name, x in state.items()})

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        duplicate = object.__new__(type(self))
        duplicate.__setstate__(
            {name: x if isinstance(x, np.ndarray) else copy.deepcopy(x, memo) for name, x in vars(self).items()}
        )
        return duplicate
