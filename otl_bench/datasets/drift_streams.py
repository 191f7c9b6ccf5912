"""The three drifting streams on which CDOL was published."""

import numpy as np
import scipy.io
import scipy.sparse as sp

from otl_bench.datasets.corpus import convert_to_canonical_csr
from otl_bench.datasets.domain import Dataset, Domain
from otl_bench.datasets.pinned import PinnedFiles, fetch_files

_URL = "https://raw.githubusercontent.com/Isilendil/ConceptDrift/e9e469cd6a939f6041d7566208237c01c6ec274f/data"
_CHECKSUMS = {
    "emaildata.mat": "f38ef453ccf4413bfb1e6201be755d5d1b320b34d6c2e8c83bf18992ca90adf1",
    "usenet1.mat": "e9a5ff16809c16946accf794254ce65195991743afe4124c05d28cbe56dfcf91",
    "usenet2.mat": "02809ddadb6db957565aae58f23859cdb4e6fc595cd8043459ee24c9e5c67086",
}
FILES = [PinnedFiles("cdol", (f"{_URL}/{name}",), {name: checksum}) for name, checksum in _CHECKSUMS.items()]


def load_cdol() -> Dataset:
    """Load three streams of messages whose reader's interests drift, each with its own columns and 20 stored orders."""
    files = {path.stem: scipy.io.loadmat(path) for path in fetch_files(*FILES).values()}
    blocks = [sp.csr_array(variables["data"][:, 1:]) for variables in files.values()]
    X = sp.block_diag(blocks, format="csr")
    row_owners, column_owners = (np.repeat(list(files), [block.shape[axis] for block in blocks]) for axis in (0, 1))
    domains = {
        name: Domain(
            convert_to_canonical_csr(X[row_owners == name]),
            (variables["data"][:, 0] > 0).astype(np.intp),
            columns=column_owners == name,
            target_orders=variables["ID_ALL"].astype(np.intp) - 1,
        )
        for name, variables in files.items()
    }
    credit = "Streams by Katakis, Tsoumakas and Vlahavas, in the orders of Zhao, Hoi, Wang and Li (2014)."
    return Dataset(domains, ["-1", "1"], credit=credit)
