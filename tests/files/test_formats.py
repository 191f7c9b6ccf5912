"""Every format and compression gives the same rows."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zipfile
from datetime import datetime, time, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import scipy.io
import scipy.sparse as sp

from otl_bench.datasets import FileSpec, load_files
from otl_bench.errors import InputError
from otl_bench.io import content, excel
from tests.files.support import get_rows, load_content, save_mat73, write_files
from tests.support import format_svmlight, make_domain

X, Y = make_domain("north")
WORDS = np.where(Y, "spam", "ham")
ARFF_HEADER = "@relation r\n" + "".join(f"@attribute {name} numeric\n" for name in "abcdef")
ARFF_HEADER += "@attribute label {ham,spam}\n@data\n"


def build_frame(labels=Y):
    return pd.DataFrame(X, columns=list("abcdef")).assign(label=labels)


def zip_members(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def format_sparse_arff():
    rows = [[f"{index} {value:g}" for index, value in enumerate(row) if value] for row in X]
    return ARFF_HEADER + "".join(
        "{" + ", ".join([*row, "6 spam"] if y else row) + "}\n" for row, y in zip(rows, Y, strict=True)
    )


def write_spark_directory(path):
    path.mkdir()
    (path / "_SUCCESS").touch()
    for index, start in enumerate((0, 20)):
        build_frame()[start : start + 20].to_parquet(path / f"part-0000{index}-c000.snappy.parquet", index=False)


def reverse_pairs(text):
    return "".join(" ".join([line.split()[0], *line.split()[:0:-1]]) + "\n" for line in text.splitlines())


SVMLIGHT = format_svmlight(X, Y)
CSV = build_frame().to_csv(index=False)
WRITERS = {
    "from-0.svm": lambda path: path.write_text(format_svmlight(X, Y, base=0)),
    "1-2.svm": lambda path: path.write_text(format_svmlight(X, Y + 1)),
    "signs.libsvm": lambda path: path.write_text(format_svmlight(X, np.where(Y, "+1", "-1"))),
    "floats.txt": lambda path: path.write_text(format_svmlight(X, Y * 1.0)),
    "unsorted.svm": lambda path: path.write_text(reverse_pairs(SVMLIGHT)),
    "words.svm.gz": lambda path: path.write_bytes(gzip.compress(format_svmlight(X, WORDS).encode())),
    "libsvm.bz2": lambda path: path.write_bytes(bz2.compress(SVMLIGHT.encode())),
    "plain.csv": lambda path: path.write_text(CSV),
    "plain.csv.xz": lambda path: path.write_bytes(lzma.compress(CSV.encode())),
    "macos.zip": lambda path: path.write_bytes(zip_members(**{"a/t.csv": CSV, "__MACOSX/a/._t.csv": "x"})),
    "indexed.csv.gz": lambda path: build_frame(WORDS).to_csv(path),
    "plain.tsv": lambda path: build_frame(Y > 0).to_csv(path, sep="\t", index=False),
    "indexed.parquet": lambda path: build_frame().set_axis(np.arange(len(Y)) ** 2).to_parquet(path),
    "category.parquet": lambda path: build_frame(pd.Categorical(WORDS)).to_parquet(path),
    "offset.xlsx": lambda path: build_frame(WORDS).to_excel(path, startrow=2, startcol=1),
    "lines.jsonl": lambda path: build_frame(Y > 0).to_json(path, orient="records", lines=True),
    "array.json": lambda path: build_frame().to_json(path, orient="records", indent=2),
    "moa.arff": lambda path: path.write_text(
        ARFF_HEADER + build_frame(WORDS).to_csv(index=False, header=False).replace("\n", ",\n")
    ),
    "tabs.arff": lambda path: path.write_text(
        ARFF_HEADER + build_frame(WORDS).to_csv(index=False, header=False, sep="\t")
    ),
    "spaces.arff": lambda path: path.write_text(
        ARFF_HEADER + build_frame(WORDS).to_csv(index=False, header=False, sep=" ")
    ),
    "columns.json": lambda path: build_frame().to_json(path),
    "spark.parquet": lambda path: write_spark_directory(path),
    "sparse.arff": lambda path: path.write_text(format_sparse_arff()),
    "dense.npz": lambda path: np.savez(path, X=X, y=WORDS),
    "unused-pickle.npz": lambda path: np.savez(path, X=X, y=Y, notes=np.array([{}], object)),
    "any-names.npz": lambda path: np.savez(path, X, Y),
    "sparse.npz": lambda path: sp.save_npz(path, sp.coo_array(np.column_stack([Y, X]))),
    "data.mat": lambda path: scipy.io.savemat(path, {"data": np.column_stack([2 * Y - 1, X])}),
    "sparse.mat": lambda path: scipy.io.savemat(path, {"data": sp.csc_array(np.column_stack([Y, X]))}),
    "row.mat": lambda path: scipy.io.savemat(path, {"fts": X.astype(np.uint8), "labels": Y[None].astype(np.uint8)}),
    "column.mat": lambda path: scipy.io.savemat(path, {"fts": X.T, "labels": Y[:, None]}, do_compression=True),
    "cells.mat": lambda path: scipy.io.savemat(path, {"X": X, "Y": WORDS.astype(object)}),
    "any-names.mat": lambda path: scipy.io.savemat(path, {"Xt": X, "Yt": Y, "info": {"year": 2017}}),
    "v4.mat": lambda path: scipy.io.savemat(path, {"X": X, "y": Y * 1.0}, format="4"),
    "v73.mat": lambda path: save_mat73(path, data=np.column_stack([Y, X])),
    "v73-sparse.mat": lambda path: save_mat73(path, fts=sp.csc_array(X), labels=Y[:, None]),
    "v73-cells.mat": lambda path: save_mat73(path, X=X, y=("cell", WORDS)),
    "v73-chars.mat": lambda path: save_mat73(path, X=X, y=("char", np.where(Y, "spam", "ham "))),
    "v73-unused.mat": lambda path: save_mat73(
        path, X=X, y=Y[None], W=sp.csc_array((2, 2)), title=("string", np.ones((1, 6), np.uint32))
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_and_labelling_gives_the_same_rows(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert get_rows(load_files({"one": tmp_path / name})) == (X.tolist(), Y.tolist())


@pytest.mark.parametrize("suffix", ["mat", "npz", "parquet", "xlsx", "arff", "jsonl", "svm.gz", "csv.bz2", "xz", "zip"])
def test_a_file_of_another_format_is_rejected(tmp_path, suffix):
    with pytest.raises(InputError, match=rf"one\.{suffix}.*: not "):
        load_content(tmp_path, "<html>Not found</html>", suffix)


def test_a_zip_of_several_files_is_rejected_with_their_names(tmp_path):
    with pytest.raises(InputError, match=r"found 2 \('a', 'b'"):
        load_content(tmp_path, zip_members(a=CSV, b=CSV), "zip")


@pytest.mark.parametrize(
    ("module", "limit", "suffix"), [(content, "MAX_UNZIPPED_BYTES", "zip"), (excel, "MAX_WORKBOOK_BYTES", "xlsx")]
)
def test_an_archive_past_its_size_limit_is_rejected(tmp_path, monkeypatch, module, limit, suffix):
    monkeypatch.setattr(module, limit, 1000)
    with pytest.raises(InputError, match="unzips to 1,001 bytes and the limit is 1,000"):
        load_content(tmp_path, zip_members(a="0" * 1001), suffix)


def test_a_stray_cell_at_the_end_of_a_sheet_is_rejected(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD1048576"] = "label"
    workbook.save(tmp_path / "one.xlsx")
    with pytest.raises(InputError, match="spans 1,048,576 rows and 16,384 columns"):
        load_files({"one": tmp_path / "one.xlsx"})


def test_sheets_are_chosen_by_name_and_never_guessed(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as writer:
        pd.DataFrame({"note": ["x"], "author": ["y"]}).to_excel(writer, sheet_name="About")
        build_frame().to_excel(writer, sheet_name="North")
        build_frame()[:30].to_excel(writer, sheet_name="South")
    domains = load_files({"a": FileSpec(path, sheet="south"), "b": path}, sheet="North").domains
    assert [len(domain.y) for domain in domains.values()] == [30, 40]
    assert domains["a"].count_shared_rows(domains["b"]) == 0
    with pytest.raises(InputError, match="'North', 'South' could each hold the table; name one as `sheet:`"):
        load_files({"a": path})
    with pytest.raises(InputError, match="the nearest is 'North'"):
        load_files({"a": path}, sheet="Nort")


def test_a_cell_merged_downwards_fills_its_rows(tmp_path):
    frame = pd.DataFrame({"city": ["Oslo", "Oslo", "Rome"], "x": [0.5, 1.5, 2.5], "label": [0, 1, 0]})
    frame.set_index(["city", "x"]).to_excel(tmp_path / "one.xlsx", merge_cells=True)
    assert get_rows(load_files({"one": tmp_path / "one.xlsx"}))[0] == frame[["city", "x"]].to_numpy().tolist()


def test_an_excel_error_names_its_sheet_and_row(tmp_path):
    pd.DataFrame({"x": [1.5, 2.5, "big", "#DIV/0!"], "label": [0, 1, 0, 1]}).to_excel(tmp_path / "one.xlsx", startrow=3)
    with pytest.raises(InputError, match="sheet 'Sheet1', row 7, column 'x': 'big' is not a number"):
        load_files({"one": tmp_path / "one.xlsx"})


def test_arff_quotes_comments_dates_and_nominal_numbers(tmp_path):
    text = """% A comment
        @RELATION 'a b'
        @ATTRIBUTE 'net, income' REAL % in euros
        @attribute grade{1, 2}
        @attribute city {'St. John\\'s', "a, b", 50%}
        @attribute day date "yyyy-MM-dd"
        @attribute label {no, yes}
        @DATA
        1.5, 2, 'St. John\\'s', "2024-02-01", no % A comment
        ?,1,"a, b",?,yes
        {2 50%, 3 2024-02-03, 4 'yes'}
    """
    rows = [[1.5, "2", "St. John's", pd.Timestamp("2024-02-01")], [None, "1", "a, b", None]]
    rows.append([0, "1", "50%", pd.Timestamp("2024-02-03")])
    assert get_rows(load_content(tmp_path, text, "arff")) == (rows, [0, 1, 1])


def test_a_sparse_arff_is_a_matrix(tmp_path):
    dataset = load_content(tmp_path, format_sparse_arff(), "arff")
    assert sp.issparse(dataset.domains["one"].X)
    assert get_rows(dataset) == (X.tolist(), Y.tolist())


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,2,ham", "3 cells, but the header has 7"),
        ("1,2,3,4,5,6,'ham", "a quote is not closed"),
        ("{7 1}", "indices from 0 to 6"),
        ("{1 1}, {5}", "without an instance weight"),
        ("1,2,3,4,5,6,?", "the value is missing"),
        ("1,2,3,4,5,6,eggs", "'eggs' is not among the attribute's values"),
    ],
)
def test_an_invalid_arff_row_is_named(tmp_path, row, message):
    with pytest.raises(InputError, match=f"(line|row) 11.*{message}"):
        load_content(tmp_path, f"{ARFF_HEADER}1,2,3,4,5,6,spam\n{row}\n", "arff")


def test_a_sparse_arff_may_have_weights(tmp_path):
    header = "@relation r\n@attribute a numeric\n@attribute w numeric\n@attribute label {no,yes}\n@data\n"
    dataset = load_content(tmp_path, header + "{0 3, 1 2}\n{1 0.5, 2 yes}\n", "arff", weight="w")
    assert get_rows(dataset) == ([[3], [0]], [0, 1])
    assert dataset.domains["one"].weights.tolist() == [2, 0.5]


def test_json_lines_with_absent_nested_and_mixed_values(tmp_path):
    text = '{"a": {"b": 1.234}, "tags": [1], "label": 0}\n\n{"a": {"b": "5%"}, "c": true, "label": 1}\n'
    assert get_rows(load_content(tmp_path, text, "jsonl", ignore=["tags"]))[0] == [[1.234, None], [0.05, 1]]
    with pytest.raises(InputError, match="column 'tags': expected numbers, dates or text"):
        load_content(tmp_path, text, "jsonl")
    with pytest.raises(InputError, match="line 4, character"):
        load_content(tmp_path, text + '{"a": ', "jsonl")


def test_svmlight_domains_share_one_width_and_one_index_base(tmp_path):
    dataset = load_files(write_files(tmp_path, {"a": "1 0:7 2:1\n0 1:1\n", "b": "1 1:5\n0 4:1\n"}, "svm"))
    assert [get_rows(dataset, name)[0][0] for name in "ab"] == [[7, 0, 1, 0, 0], [0, 5, 0, 0, 0]]


def test_svmlight_comments_blank_lines_qid_and_empty_rows(tmp_path):
    text = "\ufeff# title\r\n\r\n+1 qid:3 3:.5\t1:2 # note\r\n  -1\r\n-1.0 qid:4\r\n1 2:1e1 \r\n"
    expected = [[2, 0, 0.5], [0, 0, 0], [0, 0, 0], [0, 10, 0]], [1, 0, 0, 1]
    assert get_rows(load_content(tmp_path, text, "svm")) == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 2:1 3:1 2:1\n", "repeated"),
        ("1 2:1 3:", "cut"),
        ("1 2:1 3", "cut"),
        ("1 2:1,5\n", "mistyped"),
        ("1 2:nan\n", "not a finite number"),
        ("2:1 3:1\n", "expected a label"),
        ("NaN 3:1\n", "the value is missing"),
        ("1 40000000:1\n", "above the limit of 33,554,431"),
        ("1 99999999999999:1\n", "above the limit"),
    ],
)
def test_an_invalid_svmlight_line_is_named(tmp_path, line, message):
    with pytest.raises(InputError, match=rf"one\.svm, line 4: .*{message}"):
        load_content(tmp_path, "# title\n1 1:1\n0 2:1\n" + line, "svm")


def test_a_very_wide_file_keeps_only_the_columns_in_use(tmp_path):
    dataset = load_content(tmp_path, "1 1:5 33554431:7\n0 9:6\n", "svm")
    assert get_rows(dataset)[0] == [[5, 0, 0, 7], [0, 0, 6, 0]]
    assert dataset.original_column_indices.tolist() == [0, 1, 8, 33554430]
    assert dataset.n_original_columns == 33554431
    assert load_content(tmp_path, "1 1:5 1000000:7\n0 9:6\n", "svm").domains["one"].X.shape == (2, 1000000)


@pytest.mark.parametrize(
    ("variables", "arguments", "message"),
    [
        ({"X": np.array([{}], object), "y": [1]}, {}, "allow_pickle=False"),
        ({"X": [[1.0, np.nan]], "y": [1]}, {}, "X, row 1, column 2"),
        ({"X": np.ones((3, 4)), "y": [0, 1]}, {}, "X has 3 rows, but y has 2 labels"),
        ({"X": np.eye(3), "y": [0, np.nan, 1]}, {}, "y, row 2: the value is missing"),
        ({"A": X, "B": X, "c": Y}, {}, "as `matrix:` and `label:`; it holds A, B, c"),
        ({"Xt": X}, {"matrix": "Xt"}, "as `label:`"),
        ({"Xt": X, "Xs": X, "Yt": Y}, {"matrix": "Xt"}, "as `label:`"),
        ({"data": np.column_stack([Y, X]), "fold": Y}, {}, "as `label:`"),
        ({"data": np.eye(2), "ID_new": [[1, 1]]}, {}, "distinct row numbers"),
        ({"Xt": X, "y": Y}, {"matrix": "Xs"}, "the nearest is 'Xt'"),
        ({"X": X, "y": Y, "weights": Y}, {"weight": "weihgts"}, "the nearest is 'weights'"),
        ({"X": X, "y": Y}, {"ignore": ["id"]}, "`ignore` matches nothing"),
    ],
)
def test_invalid_variables_are_rejected_and_nothing_is_unpickled(tmp_path, variables, arguments, message):
    np.savez(tmp_path / "one.npz", **variables)
    with pytest.raises(InputError, match=re.escape(message)):
        load_files({"one": tmp_path / "one.npz"}, **arguments)


def test_a_named_matrix_takes_the_only_vector_as_its_labels(tmp_path):
    scipy.io.savemat(tmp_path / "one.mat", {"Xt": X, "Yt": Y})
    assert get_rows(load_files({"one": tmp_path / "one.mat"}, matrix="Xt")) == (X.tolist(), Y.tolist())


def test_a_matlab_string_array_is_named_as_such(tmp_path):
    save_mat73(tmp_path / "one.mat", X=X, y=("string", np.ones((1, 6), np.uint32)))
    with pytest.raises(InputError, match="y is not readable: it is a MATLAB string array"):
        load_files({"one": tmp_path / "one.mat"})


def test_without_h5py_only_version_7_3_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(InputError, match=r"needs the package h5py.*no build for Python 3\.15"):
        load_content(tmp_path, b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM".ljust(512), "mat")
    WRITERS["data.mat"](tmp_path / "v5.mat")
    assert load_files({"one": tmp_path / "v5.mat"}).classes == ["-1", "1"]


@pytest.mark.parametrize(
    ("date_format", "value"),
    [
        ('"dd-MM-yyyy"', "01-02-2024"),
        ("yy/MM/dd", "24/02/01"),
        ("yyyyMMdd", "20240201"),
        ("", "2024-02-01T00:00:00"),
        ("\"d MMM yyyy 'at' h a\"", "'1 Feb 2024 at 12 AM'"),
        ("yyyyMMddHHmmss.SSSZ % zoned", "20240201010000.000+0100"),
    ],
)
def test_an_arff_date_follows_its_declared_format(tmp_path, date_format, value):
    text = f"@relation r\n@attribute day date {date_format}\n@attribute label {{a,b}}\n@data\n{value},a\n?,b\n"
    assert get_rows(load_content(tmp_path, text, "arff"))[0] == [[pd.Timestamp("2024-02-01")], [None]]


@pytest.mark.parametrize("comment", ["", " % a comment"])
def test_arff_values_may_have_apostrophes_and_comments(tmp_path, comment):
    header = "@relation r\n@attribute x real\n@attribute city string\n@attribute label {a,b}\n@data\n"
    text = f"{header} 1.5 ,'Rome, Italy', a{comment}\n\n?,O'Fallon,b\n2,Coeur d'Alene,b\n"
    expected = [[1.5, "Rome, Italy"], [None, "O'Fallon"], [2, "Coeur d'Alene"]], [0, 1, 1]
    assert get_rows(load_content(tmp_path, text, "arff")) == expected


def test_parquet_structs_and_integer_categories(tmp_path):
    columns = {"address": [{"city": "Oslo"}, None], "grade": pd.Categorical([10, 20]), "label": [0, 1]}
    pd.DataFrame(columns).to_parquet(tmp_path / "one.parquet")
    dataset = load_files({"one": tmp_path / "one.parquet"})
    assert dataset.column_names == ["address.city", "grade"]
    assert get_rows(dataset)[0] == [["Oslo", "10"], [None, "20"]]


def test_two_json_objects_on_one_line_are_rejected(tmp_path):
    with pytest.raises(InputError, match="line 2, character 21"):
        load_content(tmp_path, '{"x": 1, "label": 0}\n{"x": 2, "label": 1},{"x": 3, "label": 1}\n', "jsonl")


TIMES = pd.to_datetime(["2024-01-31 14:05:09.5", None, "1999-12-01 00:00:00.0"])
MONTHS = pd.to_datetime(["2024-01-01", None, "1999-12-01"])
DURATIONS = pd.to_timedelta([90.5, None, 200_000], "s")
TYPED_COLUMNS = {
    "naive": (TIMES, TIMES),
    "zoned": (TIMES.tz_localize("UTC").tz_convert("Asia/Kolkata"), TIMES),
    "date": (MONTHS.date, MONTHS),
    "period": (MONTHS.to_period("M"), MONTHS),
    "quarter": (MONTHS.to_period("Q"), MONTHS.to_period("Q").start_time),
    "week": (MONTHS.to_period("W"), MONTHS.to_period("W").start_time),
    "duration": (DURATIONS, [90.5, None, 200_000]),
    "time": (
        [time(14, 5, 9), None, time(0, 30)],
        [pd.Timestamp("1970-01-01 14:05:09"), None, pd.Timestamp("1970-01-01 00:30")],
    ),
    "nullable": (pd.array([3, None, -4], "Int64"), [3, None, -4]),
    "boolean": (pd.array([True, None, False], "boolean"), [1, None, 0]),
    "decimal": ([Decimal("1.234"), None, Decimal("0.1")], [1.234, None, 0.1]),
}


@pytest.mark.parametrize("name", TYPED_COLUMNS)
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_what_pandas_writes_loads_with_its_values(tmp_path, name, suffix):
    values, expected = TYPED_COLUMNS[name]
    getattr(pd.DataFrame({"x": values, "label": [0, 1, 0]}), f"to_{suffix}")(tmp_path / f"one.{suffix}")
    rows = get_rows(load_files({"one": tmp_path / f"one.{suffix}"}))[0]
    assert rows == [[None if pd.isna(value) else value] for value in expected]


@pytest.mark.filterwarnings("ignore:The default 'epoch' date format")
@pytest.mark.parametrize("start, step", [("1965-03-01", "D"), ("2024-01-31 14:00:07", "h")])
def test_pandas_writes_dates_to_json_as_milliseconds(tmp_path, start, step):
    dates = pd.date_range(start, periods=30, freq=step)
    amounts = 1000 * (np.arange(30) * 7 % 11) ** 9
    pd.DataFrame({"x": dates, "amount": amounts, "label": np.arange(30) % 2}).to_json(tmp_path / "one.json")
    assert get_rows(load_files({"one": tmp_path / "one.json"}))[0] == list(map(list, zip(dates, amounts, strict=True)))


def test_sparks_timestamps_do_not_wrap_around(tmp_path):
    dates = [datetime(9999, 12, 31), datetime(1500, 1, 1)]
    table = pa.table({"x": dates, "label": [0, 1]})
    pyarrow.parquet.write_table(
        table, tmp_path / "one.parquet", use_deprecated_int96_timestamps=True, store_schema=False
    )
    assert get_rows(load_files({"one": tmp_path / "one.parquet"}))[0] == [[date] for date in dates]


def test_an_excel_header_of_two_rows_and_durations(tmp_path):
    workbook = openpyxl.Workbook()
    rows = [["label", "Before", None], [None, "pulse", "lap"], [0, 61, timedelta(hours=30)], [1, 72, "n/a"]]
    for row in rows:
        workbook.active.append(row)
    workbook.active.merge_cells("A1:A2")
    workbook.active.merge_cells("B1:C1")
    workbook.save(tmp_path / "one.xlsx")
    dataset = load_files({"one": tmp_path / "one.xlsx"})
    assert dataset.column_names == ["Before pulse", "Before lap"]
    assert get_rows(dataset)[0] == [[61, 108_000], [72, None]]
