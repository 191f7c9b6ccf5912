import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from otl_bench._numeric.rows import is_table
from otl_bench.datasets import load_files
from tests.support import write_config


def write_files(directory, contents, suffix):
    paths = {name: directory / f"{name}.{suffix}" for name in contents}
    for name, content in contents.items():
        paths[name].write_bytes(content if isinstance(content, bytes) else content.encode())
    return paths


def write_files_config(directory, contents, suffix, dataset=None, **keys):
    domains = {name: path.name for name, path in write_files(directory, contents, suffix).items()}
    return write_config(directory, dataset={"kind": "files", "domains": domains, **(dataset or {})}, **keys)


def load_content(directory, content, suffix="csv", **arguments):
    """Load one domain, named `one`, from a file's content."""
    return load_files(write_files(directory, {"one": content}, suffix), **arguments)


def get_rows(dataset, domain="one"):
    """Return a domain's features and labels as lists, with None for a missing value."""
    X = dataset.domains[domain].X
    values = X.astype(object).where(X.notna(), None).to_numpy() if is_table(X) else sp.csr_array(X).toarray()
    return values.tolist(), dataset.domains[domain].y.tolist()


def format_columns(delimiter=",", **columns):
    """Return a CSV table of the columns, with alternating labels."""
    frame = pd.DataFrame(columns)
    return frame.assign(label=np.arange(len(frame)) % 2).to_csv(index=False, sep=delimiter)


def save_mat73(path, **variables):
    """Write variables as MATLAB does. A tuple holds a MATLAB class and its stored array."""
    h5py = pytest.importorskip("h5py")

    def write_item(group, name, value):
        if sp.issparse(value):
            item = group.create_group(name)
            item.attrs["MATLAB_sparse"] = value.shape[0]
            item["jc"] = value.indptr.astype(np.uint64)
            if value.nnz:
                item.update(data=value.data, ir=value.indices.astype(np.uint64))
            return item
        matlab_class, value = value if isinstance(value, tuple) else ("double", value)
        if matlab_class == "cell":
            cells = group.require_group("#refs#")
            value = [[write_item(cells, f"{name}{row}", ("char", [text])).ref] for row, text in enumerate(value)]
            value = np.array(value, h5py.ref_dtype)
        elif matlab_class == "char":
            value = np.array([list(map(ord, text)) for text in value], np.uint16)
        item = group.create_dataset(name, data=value.T)
        item.attrs["MATLAB_class"] = np.bytes_(matlab_class)
        return item

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            write_item(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
