"""Office-Caltech as images: ten kinds of object, from a shop, a web search and two cameras."""

import hashlib
from dataclasses import replace
from pathlib import Path

from otl_bench._utils.files import acquire_lock, write_bytes
from otl_bench._utils.hashing import compute_digest, compute_file_digest
from otl_bench.datasets.archives import Members
from otl_bench.datasets.domain import Dataset
from otl_bench.datasets.download import check_equal, fetch_and_parse, get_data_directory
from otl_bench.datasets.images import load_images
from otl_bench.datasets.names import OFFICE_CALTECH_DOMAINS
from otl_bench.datasets.pinned import MAX_MEMBER_BYTES

_NAME = "office-caltech-images"
_URL = "https://github.com/ChristophRaab/Office_Caltech_DA_Dataset/archive/91ad5c3f5b7b205083692e2aa62630692596cb1a.zip"
_DIGEST = "49aa5486f2ea6548d34a8bf9"  # of the 2,533 images' names and contents
_PATTERN = "*/*/*.jpg"


def load_office_caltech_images() -> Dataset:
    """Load the four domains of Gong et al. (CVPR 2012), each as a column of image paths."""
    directory = fetch_images()
    dataset = load_images({name: directory / name for name in OFFICE_CALTECH_DOMAINS})
    return replace(dataset, credit="Office-Caltech: Gong, Shi, Sha and Grauman, CVPR 2012")


def fetch_images() -> Path:
    """Return the directory of the verified images. A missing or corrupt one is fetched again."""
    directory = get_data_directory() / _NAME
    if not _are_copies_valid(directory):
        with acquire_lock(directory.with_suffix(".lock")):
            if not _are_copies_valid(directory):  # another command may have written them meanwhile
                for name, content in fetch_and_parse(_NAME, [_URL], _read_images).items():
                    write_bytes(directory / name, content)
    return directory


def _are_copies_valid(directory: Path) -> bool:
    digests = {path.relative_to(directory).as_posix(): compute_file_digest(path) for path in directory.glob(_PATTERN)}
    return compute_digest(digests) == _DIGEST


def _read_images(members: Members) -> dict[str, bytes]:
    """The digest covers the names, so none can lead out of the directory."""
    images = (("/".join(path.parts[-3:]), file) for path, file in members if path.match(_PATTERN))
    contents = {name: file.read(MAX_MEMBER_BYTES) for name, file in images}
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    check_equal("digest of the images", compute_digest(digests), _DIGEST)
    return contents
