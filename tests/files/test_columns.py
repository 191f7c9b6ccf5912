"""Type inference, missing values, dates and identifiers."""

import re
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from otl_bench import TabularEncoder
from otl_bench.datasets import load_files
from otl_bench.errors import DroppedColumnWarning, InputError
from otl_bench.schema.columns import get_declared_types
from tests.files.support import format_columns, get_rows, load_content, write_files

RNG = np.random.default_rng(0)
SENTENCES = [f"the parcel {number} came late" for number in range(30)]


def load_column(directory, values, name="x", **arguments):
    """Return the record and the values of a column beside a constant one."""
    dataset = load_content(directory, format_columns(**{name: values, "constant": 0.5}), **arguments)
    return dataset.column_records[0], [row[0] for row in get_rows(dataset)[0]]


@pytest.mark.parametrize("marker", ["", "NA", "n/a", "?", " ? ", "null", "#N/A", "NaN", "None", "-", "#DIV/0!"])
def test_a_marker_is_a_missing_number(tmp_path, marker):
    assert load_column(tmp_path, ["1.5", marker, "2"])[1] == [1.5, None, 2]


def test_none_and_a_dash_are_categories(tmp_path):
    assert load_column(tmp_path, ["None", "high", "?", "-"])[1] == ["None", "high", None, "-"]


def test_formatted_numbers(tmp_path):
    cells = {"12%": 0.12, "$1,200.50": 1200.5, "-$3": -3, "(£40)": -40, "−2.5 €": -2.5, "1 000": 1000, "TRUE": 1}
    cells |= {"US$4.50": 4.5, "$ -": 0, "- €": 0, "$ (3.25)": -3.25}
    assert load_column(tmp_path, list(cells))[1] == list(cells.values())


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([*np.linspace(250, 999, 60).round(2), "V57", "E909"], "categorical"),
        (["2", "4", "more"] * 3, "categorical"),
        (["a", "b", "1"], "categorical"),
        (["1.2.3", "1.4.1", "1.2.3"], "categorical"),
        (["2024-02-01", "?", "2024-02-01T10:00"], "datetime"),
        (SENTENCES, "text"),
        ([f"w{index} buy" for index in range(150)] * 5, "text"),
        (["3G", "4G", "5G"] * 20, "categorical"),
        ([f"{row}{seat}" for row in range(1, 30) for seat in "ABCD"] * 2, "categorical"),
        (["New York", "San Jose"] * 20, "categorical"),
    ],
)
def test_types_are_inferred(tmp_path, values, expected):
    assert load_column(tmp_path, values)[0] == ("x", expected, None)


@pytest.mark.parametrize("words", [["unknown"], ["V57"], ["unknown"] * 30, ["3.5kg", "1.2.3"]])
def test_stray_words_among_numbers_are_rejected(tmp_path, words):
    with pytest.raises(InputError, match=f"row 42, column 'x': '{words[0]}' is not a number.*`types:`"):
        load_column(tmp_path, [*np.linspace(0, 1, 40), *words])


@pytest.mark.filterwarnings("error")
def test_an_infinite_cell_gives_only_its_error(tmp_path):
    with pytest.raises(ValueError, match="row 3, column 'x': inf is not a finite number"):
        load_content(tmp_path, "x,label\n1.5,a\ninf,b\n")


def test_types_overrides_inference_and_keeps_leading_zeros(tmp_path):
    record, values = load_column(tmp_path, ["02134", "10115"], types={"X": "categorical"})
    assert (record.type, values) == ("categorical", ["02134", "10115"])


def test_a_column_has_one_type_in_all_files(tmp_path):
    contents = {"a": format_columns(x=["250.83", "276"]), "b": format_columns(x=["V57", "E909", "276"])}
    dataset = load_files(write_files(tmp_path, contents, "csv"))
    frames = [domain.X for domain in dataset.domains.values()]
    assert get_rows(dataset, "a")[0] == [["250.83"], ["276"]]
    assert get_declared_types(pd.concat(frames).iloc[:1]) == {"x": "categorical"}


@given(
    st.lists(st.datetimes(pd.Timestamp("1970"), pd.Timestamp("2068")), min_size=1, max_size=5),
    st.sampled_from(["%Y/%m/%d", "%d.%m.%Y", "%m/%d/%y", "%d-%b-%y", "%B %d, %Y", "%a, %d %b %Y"]),
    st.sampled_from([" %H:%M:%S", " %I:%M:%S %p"]),
)
def test_dates_survive_any_format(tmp_path_factory, dates, date_format, time_format):
    dates = pd.DatetimeIndex([*dates, "2024-01-31"]).floor("s")
    assert load_column(tmp_path_factory.mktemp("dates"), dates.strftime(date_format + time_format))[1] == list(dates)


@pytest.mark.parametrize("value", ["20240101", "2024-01", "2024"])
def test_a_declared_date_may_be_short(tmp_path, value):
    assert load_column(tmp_path, [value] * 2, types={"x": "datetime"})[1] == [pd.Timestamp("2024-01-01")] * 2


def test_an_offset_gives_utc(tmp_path):
    values = load_column(tmp_path, ["2024-02-01T10:30:00+05:30", "2024-02-01T01:00-04:00", "2024-02-01T05:00:00Z"])[1]
    assert values == [pd.Timestamp("2024-02-01 05:00")] * 3


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("03/04/2024", "row 2, column 'x': '01/02/2024' could have the day or the month first"),
        ("30/02/2024", "valid date"),
    ],
)
def test_an_ambiguous_or_impossible_date_is_rejected(tmp_path, last, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load_column(tmp_path, ["01/02/2024", last])


@pytest.mark.parametrize(("day_first", "expected"), [(True, "2024-02-01"), (False, "2024-01-02")])
def test_day_first_resolves_ambiguous_dates(tmp_path, day_first, expected):
    assert load_column(tmp_path, ["01/02/2024"] * 2, day_first=day_first)[1][0] == pd.Timestamp(expected)


IDENTIFIERS = {
    "CustomerId": RNG.choice(10**8, 200, replace=False),
    "counter": np.arange(12) + 500,
    "tens": np.arange(0, 300, 10),
    "shuffled": RNG.permutation(200),
    "customer": [f"C-{10234 + 7 * number}" for number in range(50)],
    "duplicated": np.sort([*range(195), 3, 50, 70, 90, 150]),
    **dict.fromkeys(["customerid", "CUSTOMERID", "rownames", "id.x"], RNG.choice(20_000, 200, replace=False)),
    "who": [f"Patient {number}" for number in range(50)],
    "sample_id": [f"lot {number} b" for number in range(50)],
    "token": [str(uuid.UUID(int=int(number))) for number in RNG.integers(2**62, size=50)],
}
AMBIGUOUS = {
    "odometer": 100_000 + np.cumsum(RNG.integers(5, 80, 300)),
    "filtered": RNG.choice(1000, 400, replace=False),
    "stacked": np.array([*range(70), *range(50)]),
    "user_id": np.array([*range(1000, 1060)] * 3),
    "visit_id": RNG.permutation(np.repeat(np.arange(100), 5)),
}
MEASUREMENTS = {
    "income": RNG.choice(np.arange(15_000, 150_000), 1000, replace=False),
    "sorted_income": np.sort(RNG.choice(np.arange(15_000, 150_000), 200, replace=False)),
    "weight": np.sort(RNG.normal(70, 10, 200)),
    "age": RNG.integers(18, 90, 200),
    "hour": np.arange(200) % 24,
    "day_of_year": np.arange(730) % 365 + 1,
    "year": [*range(1960, 2021)] * 3,
    "type_id": RNG.integers(1, 9, 200),
    "price_index": RNG.choice(10**5, 50, replace=False),
    "sorted_age": np.sort(RNG.integers(0, 70, 2000)),
    "sorted_count": np.sort(RNG.integers(0, 2000, 1000)),
    "air_quality_idx": RNG.integers(300, size=500),
    "Employees (#)": RNG.integers(500, size=500),
    "id_score": RNG.integers(100, size=500),
    "key": RNG.integers(4, size=500),
    "Reynolds number": RNG.choice(10**7, 300, replace=False),
    "meter_kwh": np.cumsum(RNG.integers(1, 12, 3000)),
    "lipid": RNG.choice(10**5, 50, replace=False),
    "children_no": [None] * 47 + [2, 5, 1],
    "centroid-row": RNG.integers(1, 250, 300),
    "row": RNG.integers(1, 250, 2000),
    "grid": RNG.choice(10**5, 50, replace=False),
}


@pytest.mark.parametrize("name", IDENTIFIERS)
def test_an_identifier_is_dropped_unless_types_keeps_it(tmp_path, name):
    with pytest.warns(DroppedColumnWarning, match=name):
        record, values = load_column(tmp_path, IDENTIFIERS[name], name)
    assert record.dropped_reason.startswith("identifier")
    assert set(values) == {0.5}
    assert load_column(tmp_path, IDENTIFIERS[name], name, types={name: record.type})[1] == list(IDENTIFIERS[name])


@pytest.mark.parametrize("name", MEASUREMENTS)
def test_a_measurement_is_kept(tmp_path, name):
    assert load_column(tmp_path, MEASUREMENTS[name], name)[1] == list(MEASUREMENTS[name])


@pytest.mark.parametrize("name", AMBIGUOUS)
def test_a_possible_identifier_stops_the_run_only_if_it_predicts_the_label(tmp_path, name):
    values = AMBIGUOUS[name]
    frame = pd.DataFrame(
        {name: values, "constant": 0.5, "label": np.random.default_rng(1).integers(2, size=len(values))}
    )
    assert load_content(tmp_path, frame.to_csv(index=False)).column_names == [name, "constant"]
    text = frame.assign(label=values > np.median(values)).to_csv(index=False)
    with pytest.raises(InputError, match=f"'{name}' predicts the label.*`types`.*`ignore`"):
        load_content(tmp_path, text)
    assert load_content(tmp_path, text, types={name: "numeric"}).column_names == [name, "constant"]
    assert load_content(tmp_path, text, ignore=[name]).column_names == ["constant"]


@pytest.mark.parametrize(
    "cells",
    [
        {"12.34kg": 12.34, "5 kg": 5, "?": None},
        {"132.00 EUR": 132, "1,200.50 EUR": 1200.5},
        {"USD 3.50": 3.5, "USD -1.25": -1.25},
        {"44:46": 2686, "1:02:03": 3723, "-0:30": -30},
        {"1 days 00:00:01": 86_401, "P0DT1H0M0S": 3600, "1h 30m": 5400},
        {"2022-09-03 14:09:41 +0100 BST": pd.Timestamp("2022-09-03 13:09:41")},
        {"03/Sep/2022:14:09:41 +0000": pd.Timestamp("2022-09-03 14:09:41")},
        {"March 3rd, 2024": pd.Timestamp("2024-03-03"), "Apr 2024": pd.Timestamp("2024-04-01")},
    ],
)
def test_units_durations_and_rare_dates_are_read(tmp_path, cells):
    assert load_column(tmp_path, list(cells) * 2)[1] == list(cells.values()) * 2


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["1.5kg", "2.5kg", "3.5lb"], "'3.5lb' is not a number in kg"),
        (["2022-09-03 14:09:41 CST"] * 2, "ambiguous time zone"),
        (["2022-09-03 14:09:41 Europe/Paris"] * 2, "is not a date"),
    ],
)
def test_a_column_that_nearly_parses_is_refused_by_name(tmp_path, values, message):
    with pytest.raises(InputError, match=f"column 'x': .*{message}"):
        load_column(tmp_path, values)


def test_time_sorts_each_domain_and_is_no_feature(tmp_path):
    days = ["2024-03-01", "2024-01-01", "2024-02-01", "2024-01-01", "2023-01-01"]
    path = write_files(tmp_path, {"all": format_columns(day=days, x=range(5), site=list("aaaab"))}, "csv")["all"]
    dataset = load_files(path=path, domain="site", time="Day")
    assert get_rows(dataset, "a") == ([[1], [3], [2], [0]], [1, 1, 0, 0])
    assert (dataset.is_ordered, dataset.column_names) == (True, ["x"])


@pytest.mark.parametrize("is_sorted", [True, False])
def test_rows_of_equal_time_are_shuffled_only_if_their_order_reveals_the_label(tmp_path, is_sorted):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"day": np.arange(400) // 20, "x": rng.random(400), "label": rng.integers(2, size=400)})
    table = table.sort_values(["day", "label"] if is_sorted else "day", kind="stable")
    dataset = load_content(tmp_path, table.to_csv(index=False), time="day")
    actual = table.set_index("x").loc[dataset.domains["one"].X["x"]]
    assert actual["day"].is_monotonic_increasing
    assert actual["label"].tolist() == dataset.domains["one"].y.tolist()
    assert 0.4 < np.diff(actual["label"]).astype(bool).mean() < 0.6
    assert (actual.index.tolist() != table["x"].tolist()) == bool(dataset.notes) == is_sorted


@pytest.mark.parametrize(("value", "message"), [("", "the value is missing"), ("soon", "'soon' is not a date")])
def test_time_needs_a_value_in_every_row(tmp_path, value, message):
    with pytest.raises(InputError, match=f"row 3, column 'x': {message}"):
        load_column(tmp_path, ["2024-01-01", value], time="x")


def test_records_give_the_reason_for_each_dropped_column(tmp_path):
    text = ",id,a,b,empty,label\n0,7,1,x,,0\n1,9,2,y,NA,1\n"
    records = load_content(tmp_path, text, ignore=["b"]).column_records
    assert [(record.name, str(record.dropped_reason)[:10]) for record in records] == [
        ("Unnamed: 0", "row names"),
        ("id", "identifier"),
        ("a", "None"),
        ("b", "listed in "),
        ("empty", "has no val"),
    ]


def test_the_key_text_gives_word_counts_as_the_only_features(tmp_path):
    dataset = load_content(tmp_path, 'x,review,label\n1,"Good, GOOD\nfilm",a\n2,,b\n3,NA,b\n', text="Review")
    X = dataset.domains["one"].X
    assert X.shape == (3, 2**18)
    assert [sorted(X[[row]].data) for row in range(3)] == [[1, 2], [], [1]]


@pytest.mark.parametrize(
    "value",
    [
        "31JAN2024:14:05:09",
        "31jan2024 14:05:09",
        "31-JAN-24 02.05.09.000000 PM",
        "Wed Jan 31 14:05:09 2024",
        "Wed Jan 31 15:05:09 +0100 2024",
        "Wed Jan 31 09:05:09 EST 2024",
        "20240131T140509Z",
        "2024-01-31 14:05:09,000",
        "2024-01-31 15:05:09 CET",
        "2024-01-31 15:05:09 GMT+1",
    ],
)
def test_the_timestamps_of_other_tools_are_dates(tmp_path, value):
    assert load_column(tmp_path, [value, "0000-00-00"])[1] == [pd.Timestamp("2024-01-31 14:05:09"), None]


def test_a_year_of_four_digits_keeps_its_century(tmp_path):
    assert [date.year for date in load_column(tmp_path, ["1/31/2024", "1/1/0001", "1/31/99"])[1]] == [2024, 1, 1999]


def test_a_year_of_two_digits_is_not_taken_for_the_day(tmp_path):
    values = ["23-12-30", "23-12-31", "24-01-01"]
    with pytest.raises(InputError, match="row 2, column 'x': '23-12-30' could have the year first"):
        load_column(tmp_path, values)
    assert load_column(tmp_path, values, day_first=True)[1][0] == pd.Timestamp("2030-12-23")
    assert load_column(tmp_path, ["30-12-23", "31-12-23", "01-01-24"])[1][0] == pd.Timestamp("2023-12-30")


@pytest.mark.parametrize("time_format", ["%H:%M", "%H:%M:%S", "%I:%M %p"])
def test_times_of_day_are_features_but_cannot_sort_rows(tmp_path, time_format):
    times = pd.date_range("1970-01-01", periods=40, freq="35min")
    assert load_column(tmp_path, times.strftime(time_format))[1] == list(times)
    with pytest.raises(InputError, match="a time of day without a date cannot sort"):
        load_column(tmp_path, times.strftime(time_format), time="x")


@pytest.mark.parametrize(
    ("stored", "written"),
    [
        (["250.10"] * 40 + ["038"], ["250.10", "038", "V57", "E909"]),
        ([True, False], ["True", "False", *["unknown"] * 3]),
    ],
)
def test_a_category_is_the_same_in_a_file_that_stores_it_as_a_number(tmp_path, stored, written):
    paths = write_files(tmp_path, {"a": format_columns(x=stored), "b": format_columns(x=written)}, "csv")
    pd.read_csv(paths["a"]).to_parquet(tmp_path / "c.parquet")
    a, b, c = (domain.X for domain in load_files({**paths, "c": tmp_path / "c.parquet"}).domains.values())
    encoder = TabularEncoder().fit(b)
    for frame in (a, c):
        np.testing.assert_array_equal(encoder.transform(frame)[[0, -1]], encoder.transform(b)[:2])


def test_long_integers_stay_distinct_as_categories(tmp_path):
    pd.DataFrame({"x": [2**60, 2**60 + 1], "label": [0, 1]}).to_parquet(tmp_path / "one.parquet")
    dataset = load_files({"one": tmp_path / "one.parquet"}, types={"x": "categorical"})
    assert get_rows(dataset)[0] == [[str(2**60)], [str(2**60 + 1)]]


def test_a_file_with_units_does_not_turn_measurements_into_categories(tmp_path):
    contents = {"a": format_columns(x=np.arange(30) / 4), "b": format_columns(x=[f"{n}.5kg" for n in range(60)])}
    with pytest.raises(InputError, match=r"b\.csv, row 2, column 'x': '0\.5kg' is not a number"):
        load_files(write_files(tmp_path, contents, "csv"))


def test_a_parquet_column_of_uuids_is_an_identifier(tmp_path):
    columns = {"token": [uuid.UUID(int=number) for number in range(30)], "x": [0.5] * 30, "label": [0, 1] * 15}
    pyarrow.parquet.write_table(pa.table(columns), tmp_path / "one.parquet")
    assert load_files({"one": tmp_path / "one.parquet"}).column_names == ["x"]
