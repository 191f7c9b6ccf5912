import hashlib

import pytest

from otl_bench.datasets import fetch_dataset
from otl_bench.datasets.pinned import PinnedFiles, fetch_files
from otl_bench.datasets.rating_files import fetch_rating_file
from otl_bench.errors import InputError
from tests.datasets.archive_support import build_tar, build_zip
from tests.datasets.conftest import Reply

CONTENT = b"a,b\n1,2\n"
CHECKSUMS = {"table.csv": hashlib.sha256(CONTENT).hexdigest()}
LAYOUTS = {
    "table.csv": CONTENT,
    "flat.zip": build_zip({"table.csv": CONTENT, "other.csv": b"x"}),
    "nested.zip": build_zip({"inner.zip": build_zip({"../../root/table.csv": CONTENT}), "__MACOSX/._inner.zip": b"\0"}),
    "mixed.zip": build_zip({"inner.tar.gz": build_tar({"root/table.csv": CONTENT})}),
}


@pytest.mark.parametrize("file_name", LAYOUTS)
def test_a_member_is_found_by_its_base_name(server, data_directory, tmp_path, file_name):
    server.replies = [Reply(LAYOUTS[file_name])]
    paths = fetch_files(PinnedFiles("tiny", (f"{server.url}/{file_name}",), CHECKSUMS))
    assert paths == {"table.csv": data_directory / "tiny/table.csv"}
    assert paths["table.csv"].read_bytes() == CONTENT
    assert not list(tmp_path.rglob("root"))


@pytest.mark.parametrize(
    ("members", "message"),
    [({"table.csv": b"a,b\n1,3\n"}, "SHA-256 of table.csv: found"), ({"other.csv": CONTENT}, "it lacks 'table.csv'")],
)
def test_other_content_is_refused(server, data_directory, members, message):
    server.replies = [Reply(build_zip(members))]
    with pytest.raises(InputError, match=message):
        fetch_files(PinnedFiles("tiny", (f"{server.url}/flat.zip",), CHECKSUMS))
    assert not [path for path in data_directory.iterdir() if path.suffix != ".lock"]


def test_an_edited_copy_is_restored_without_a_download(server):
    server.replies = [Reply(LAYOUTS["flat.zip"])]
    files = PinnedFiles("tiny", (f"{server.url}/flat.zip",), CHECKSUMS)
    fetch_files(files)["table.csv"].write_bytes(b"a,b\n")
    assert fetch_files(files)["table.csv"].read_bytes() == CONTENT
    assert server.request_paths == ["/flat.zip"]


def test_movielens_is_verified_by_its_dimensions(mirror_directory):
    lines = [f"{index % 943 + 1}\t{index % 1682 + 1}\t3\t0\n" for index in range(100_000)]
    (mirror_directory / "u.data").write_text("".join(lines[:-1]))
    with pytest.raises(InputError, match=r"found \(99999, 943, 1682\)"):
        fetch_dataset("movielens")
    (mirror_directory / "u.data").write_text("".join(lines))
    assert fetch_rating_file("movielens").read_text() == "".join(lines)


def test_a_misspelt_data_set_is_refused():
    with pytest.raises(InputError, match="the nearest is 'heart'"):
        fetch_dataset("hart")
