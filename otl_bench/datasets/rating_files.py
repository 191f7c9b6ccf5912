"""The rating matrices of the CodeBook experiments: their URLs and content checks."""

from pathlib import Path

from otl_bench.datasets.download import check_equal, get_file_name
from otl_bench.datasets.pinned import Checksum, PinnedFiles, fetch_files

_GITHUB = "https://raw.githubusercontent.com"


def _verify_movielens(content: bytes) -> None:
    """The file may not be redistributed, so its published dimensions stand in for a checksum."""
    rows = [line.split(b"\t") for line in content.splitlines()]
    check_equal("fields in each line of u.data", {len(row) for row in rows}, {4})
    counts = (len(rows), len({row[0] for row in rows}), len({row[1] for row in rows}))
    check_equal("u.data (ratings, users, items)", counts, (100_000, 943, 1_682))


_FILES: dict[str, tuple[str, Checksum]] = {
    "eachmovie": (
        f"{_GITHUB}/transferhp/cbt/4d02d26c918fe93ed785dffe75d53a32bdb7feac/source/eachmovie.mat",
        "ff70e924002244c25d3c987e4b1066d1c93d80b44d1724288b545269f9a89b20",
    ),
    "book-crossing": (
        f"{_GITHUB}/giovanni-bozzano/recsys-cbt-evaluation/7dd1893e3dc3f201c49f1026b49a23c61d2af262"
        "/conferences/IJCAI/cbt/data/urm_bx_sparse.mat",
        "3cdeb8e560b9a56cfeda0e36fda02b2bc8ec6574e33214f090e84faa93649076",
    ),
    "movielens": ("https://files.grouplens.org/datasets/movielens/ml-100k/u.data", _verify_movielens),
}


def fetch_rating_file(name: str) -> Path:
    """Return the path of the verified file of `eachmovie`, `book-crossing` or `movielens`."""
    url, checksum = _FILES[name]
    file_name = get_file_name(url)
    return fetch_files(PinnedFiles(name, (url,), {file_name: checksum}))[file_name]
