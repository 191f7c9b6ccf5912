import numpy as np
import pytest

from otl_bench.datasets import reuters
from otl_bench.datasets.download import get_file_name
from otl_bench.datasets.names import LANGUAGES
from tests.datasets.archive_support import build_tar, build_zip
from tests.support import SHARED, format_svmlight, invoke_cli, make_domain, needs_shared, read_csv


@needs_shared
@pytest.mark.parametrize("view", LANGUAGES)
def test_the_parser_reads_real_documents(view):
    lines = (SHARED / f"reuters-sample/{view}/Index_EN-{view}").read_bytes().splitlines()
    groups = reuters.parse_index(lines, view)
    for label in ("C15", "M11"):
        rows = [line.split()[1:] for line in lines if line.startswith(label.encode())]
        assert groups[label].shape[0] == len(rows) > 0
        for pairs, actual in zip(rows, groups[label].toarray(), strict=True):
            expected = np.zeros_like(actual)
            for pair in pairs:
                index, value = pair.split(b":")
                expected[int(index) - 1] = float(value)
            assert np.array_equal(actual, expected)


def write_archive(directory, is_zipped):
    """Write the real layout, with 40 synthetic documents of each origin."""
    members = {}
    for view in LANGUAGES:
        for origin in LANGUAGES:
            X, y = make_domain(origin + view)
            lines = format_svmlight(np.where(X == 2, -0.5, X), np.where(y, "C15", "M11")).replace("\n", " \n")
            members[f"any-root/{view}/._Index_{origin}-{view}"] = b"\0\5\26"
            members[f"any-root/{view}/Index_{origin}-{view}"] = f"{lines}E21 1:1\n".encode()
    zip_name, tar_name = map(get_file_name, reuters.CORPUS.urls)
    archive = build_tar(members, "bz2")
    if is_zipped:
        (directory / zip_name).write_bytes(build_zip({tar_name: archive}))
    else:
        (directory / tar_name).write_bytes(archive)


def test_wrong_row_counts_are_refused(mirror_directory):
    write_archive(mirror_directory, is_zipped=False)
    assert "expected (6309, 21531)" in invoke_cli("fetch", "reuters", status=1)


def test_the_config_writes_tables_4_and_7_to_11_and_figure_6(mirror_directory, monkeypatch):
    monkeypatch.setattr(reuters, "_ROW_COUNTS", dict.fromkeys(LANGUAGES, 40))
    write_archive(mirror_directory, is_zipped=True)
    invoke_cli("run", "reuters", "--replicates", 2, "--out", mirror_directory)
    tables = mirror_directory / "reuters/tables"
    assert read_csv(tables / "table4.csv")[1]["Sources"] == "EN-FR, GR-FR, IT-FR, SP-FR"
    assert all(read_csv(tables / f"table{number}.csv")[-1]["Algorithm"] == "HomOTLMS" for number in range(7, 12))
    assert [row["MCC (%)"][0] for row in read_csv(tables / "intervals.csv")] == ["["] * 25
    assert len(read_csv(tables / "comparison.csv")) == 125
    assert len(read_csv(mirror_directory / "reuters/sweep.csv")) == 5 * 5 * 11 * 2
    assert (mirror_directory / "reuters/figures/figure6.pdf").read_bytes().startswith(b"%PDF")
