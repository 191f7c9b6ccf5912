"""Four domains from disjoint rows of scikit-learn's bundled digits, each under a fixed distortion."""

from collections.abc import Callable
from importlib.metadata import distribution
from typing import Literal

import numpy as np
from scipy import ndimage

from otl_bench._numeric.rows import NUMERIC, Array
from otl_bench._utils.hashing import create_rng
from otl_bench.datasets.domain import Dataset, Domain
from otl_bench.datasets.names import DISTORTIONS
from otl_bench.errors import InputError, format_unknown_name_error

_CLASS_NAMES = {"two": ["even", "odd"], "ten": [str(digit) for digit in range(10)]}
_DISTORTION_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "plain": lambda images: images,
    "rotated": lambda images: ndimage.rotate(images, 20, axes=(1, 2), reshape=False, order=1),
    "shifted": lambda images: ndimage.shift(images, (0, 0, 0.7), order=1),
    "blurred": lambda images: ndimage.gaussian_filter(images, (0, 0.8, 0.8)),
}


def load_digits(classes: Literal["two", "ten"] = "two") -> Dataset:
    """Load handwritten digits as four domains: plain, rotated, shifted and blurred.

    Parameters
    ----------
    classes : {"two", "ten"}
        Odd against even digits, or one class for each digit.

    Examples
    --------
    >>> load_digits().domains["rotated"].X.shape
    (449, 64)
    """
    if classes not in _CLASS_NAMES:
        raise InputError(f"load_digits: {format_unknown_name_error('classes', str(classes), _CLASS_NAMES)}")
    images, digits = read_digit_images()
    labels = digits % len(_CLASS_NAMES[classes])
    partitions = np.array_split(create_rng("digits").permutation(len(labels)), len(DISTORTIONS))
    domains = {}
    for name, rows in zip(DISTORTIONS, partitions, strict=True):
        # Rounding keeps the pixels the same on every platform.
        pixels = np.round(_DISTORTION_FUNCTIONS[name](images[rows]), 3).reshape(len(rows), -1) / 16
        domains[name] = Domain(pixels, labels[rows])
    return Dataset(
        domains,
        list(_CLASS_NAMES[classes]),
        feature_types=np.full(images[0].size, NUMERIC, np.int8),
        credit="Handwritten digits by Alpaydin and Kaynak (UCI), as bundled by scikit-learn.",
    )


def read_digit_images() -> tuple[Array, Array]:
    """Read scikit-learn's data file directly, because importing scikit-learn takes about a second."""
    path = distribution("scikit-learn").locate_file("sklearn/datasets/data/digits.csv.gz")
    table = np.loadtxt(str(path), delimiter=",")
    return table[:, :-1].reshape(-1, 8, 8), table[:, -1].astype(np.intp)
