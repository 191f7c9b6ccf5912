"""The disk cache of compiled functions. A new dispatcher stands in for a new process."""

import subprocess
import sys

import pytest

from otl_bench._numeric import jit


def add_one(value):
    return value + 1


def call_new_dispatcher():
    """Return whether the function came from the cache."""
    dispatcher = jit.compile_kernel(add_one)
    assert dispatcher(1) == 2
    return bool(dispatcher.stats.cache_hits)


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    directory = tmp_path / "cache"
    monkeypatch.setattr(jit, "_get_cache_directory", lambda: directory)
    return directory


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("remaining_share", [0, 0.5])
def test_a_truncated_file_is_compiled_and_cached_again(cache_directory, suffix, remaining_share):
    assert not call_new_dispatcher()
    (path,) = cache_directory.rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[: int(remaining_share * path.stat().st_size)])
    assert not call_new_dispatcher()
    assert call_new_dispatcher()


def test_a_cache_directory_that_cannot_be_created_is_no_failure(cache_directory):
    cache_directory.write_text("a file")
    assert not call_new_dispatcher()
    assert not call_new_dispatcher()


def test_a_full_disk_is_no_failure(cache_directory, monkeypatch):
    def raise_no_space(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile._open_for_write", raise_no_space)
    assert not call_new_dispatcher()


def test_a_data_file_of_another_signature_is_not_used(cache_directory):
    dispatcher = jit.compile_kernel(add_one)
    assert (dispatcher(1), dispatcher(0.5)) == (2, 1.5)
    integer_path, float_path = sorted(cache_directory.rglob("*.nbc"))
    integer_path.write_bytes(float_path.read_bytes())
    assert not call_new_dispatcher()


def test_the_matrix_types_import_neither_numba_nor_scikit_learn():
    code = "import sys, otl_bench._numeric.rows; print(sorted({'numba', 'sklearn', 'pandas'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
