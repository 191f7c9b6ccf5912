"""The variables of .npz and .mat files. Each is decoded on demand, so an unused one cannot make a file unreadable."""

import io
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np
import scipy.io
import scipy.sparse as sp

from otl_bench._numeric.rows import Array
from otl_bench.errors import InputError
from otl_bench.io.content import FileContent

if TYPE_CHECKING:
    import h5py

type Variable = Array | sp.sparray

_ARRAY_CLASSES = {"double", "single", "logical", "char", "cell", "canonical empty"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def open_variables(content: FileContent) -> dict[str, Callable[[], Variable]]:
    """Map each variable's name to a function that returns its value, or raises ValueError."""
    data = content.data
    try:
        if data.startswith(b"PK"):
            decoders = _list_npz_variables(data)
        elif scipy.io.matlab.matfile_version(io.BytesIO(data))[0] < 2:
            decoders = _list_mat5_variables(data)
        else:
            decoders = _list_mat73_variables(data)
    except ModuleNotFoundError:
        raise InputError(
            f"{content.path}: a v7.3 .mat file needs the package h5py, which is not installed for this Python "
            f"({sys.version_info.major}.{sys.version_info.minor}) and has no build for Python 3.15; use Python 3.14, "
            "or save the file in MATLAB with `-v7`"
        ) from None
    except Exception as error:  # these libraries raise a dozen exception types for a corrupt file
        raise InputError(f"{content.path}: not a readable .npz or .mat file ({error})") from None
    return {name: cache(partial(_decode_variable, name, decode)) for name, decode in decoders.items()}


def _decode_variable(name: str, decode: Callable[[], Variable]) -> Variable:
    try:
        return decode()
    except Exception as error:
        raise ValueError(f"the variable {name} is not readable: {error}") from None


def _list_npz_variables(data: bytes) -> dict[str, Callable[[], Variable]]:
    archive = np.load(io.BytesIO(data), allow_pickle=False)
    if {"format", "shape", "data"} <= set(archive):
        return {"data": lambda: sp.load_npz(io.BytesIO(data))}
    return {name: partial(archive.__getitem__, name) for name in archive}


def _list_mat5_variables(data: bytes) -> dict[str, Callable[[], Variable]]:
    def decode(name: str, file: io.BytesIO) -> Variable:
        value = scipy.io.loadmat(file, spmatrix=False, variable_names=[name])[name]
        if isinstance(value, scipy.io.matlab.MatlabOpaque):
            raise ValueError(_describe_object("string or object"))
        return value

    file = io.BytesIO(data)
    if scipy.io.matlab.matfile_version(file)[0] == 0:  # v4
        return {name: partial(decode, name, file) for name, _, _ in scipy.io.whosmat(file)}
    return {name: partial(decode, name, part) for name, part in scipy.io.matlab.varmats_from_mat(file) if name}


def _list_mat73_variables(data: bytes) -> dict[str, Callable[[], Variable]]:
    import h5py

    file = h5py.File(io.BytesIO(data))
    names = [name for name in file if name[0] != "#" and isinstance(file.get(name, getlink=True), h5py.HardLink)]
    return {name: partial(_decode_hdf5_item, file[name]) for name in names}


def _describe_object(matlab_class: str) -> str:
    return f"it is a MATLAB {matlab_class} array; save it as numbers, or as text with `cellstr`"


def _decode_hdf5_item(item: h5py.Group | h5py.Dataset, is_cell_element: bool = False) -> Variable:
    """Return what `scipy.io.loadmat` returns for the same variable in a v5 file."""
    import h5py

    matlab_class = np.asarray(item.attrs.get("MATLAB_class", "double")).astype(str).item()
    if "MATLAB_sparse" in item.attrs:
        indptr = _read_dataset(item["jc"])
        shape = int(item.attrs["MATLAB_sparse"]), len(indptr) - 1
        if "data" not in item:  # an all-zero matrix stores no entries
            return sp.csc_array(shape)
        return sp.csc_array((_read_dataset(item["data"]), _read_dataset(item["ir"]), indptr), shape=shape)
    if matlab_class not in _ARRAY_CLASSES or not isinstance(item, h5py.Dataset):
        raise ValueError(_describe_object(matlab_class))
    if item.attrs.get("MATLAB_empty"):
        return np.empty((0, 0))
    value = np.transpose(_read_dataset(item))  # HDF5 reverses MATLAB's axes
    if matlab_class == "char":
        return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in np.atleast_2d(value)])
    if matlab_class == "cell" and not is_cell_element:
        for index in np.ndindex(value.shape):
            value[index] = _decode_hdf5_item(item.file[value[index]], is_cell_element=True)
    return value


def _read_dataset(dataset: h5py.Dataset) -> Array:
    if dataset.external or dataset.is_virtual:
        raise ValueError("its values are stored in another file")
    return dataset[()]
