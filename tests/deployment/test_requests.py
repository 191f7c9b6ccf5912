"""Ids, repeated and conflicting requests, and rows and labels that the sources did not have."""

import uuid
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from otl_bench import PAIO, Deployment, PriorLogistic, StackOTL
from otl_bench.errors import ConflictError, InputError
from tests.deployment.support import create_deployment, make_table, query_journal

X, y = make_table(40)
ROW = {"age": 30, "income": 900.5, "plan": "plus", "joined": "2024-02-01"}


@pytest.fixture
def deployment(tmp_path):
    with create_deployment(tmp_path, PriorLogistic()) as created:
        created.predict(X[:10], range(10))
        created.update([0], y[:1])
        yield created


def test_repeated_requests_change_nothing(deployment):
    first = deployment.predict(X[:20], range(20))
    assert deployment.update(range(20), y[:20]) == (19, 1, 0)
    events = query_journal(deployment.directory)
    assert deployment.update(list(map(str, range(20))), np.char.upper(y[:20])) == (0, 20, 0)
    assert deployment.predict(X[:20].to_dict("records"), np.arange(20.0)).equals(first.astype({"id": float}))
    assert query_journal(deployment.directory) == events
    assert not deployment.predict(X[:20], range(20, 40))["probability_yes"].equals(first["probability_yes"])


def test_an_id_may_repeat_within_a_request(deployment):
    frame = deployment.predict([ROW, ROW], ["a", "a"])
    assert frame.iloc[0].equals(frame.iloc[1])
    assert deployment.update(["a", "a"], ["yes", "yes"]) == (1, 1, 0)


REFUSALS = {
    r"ids\[1\]: unknown id '77' \(and 1 more\)": lambda model: model.update([1, 77, 78], y[:3]),
    "unknown id '77'.*lack columns.*'plan'": lambda model: model.update([1, 77], y[:2], X[:2].drop(columns="plan")),
    "unknown id '78'": lambda model: model.update([77, 78], y[:2], [ROW, {}]),
    r"y\[1\]: the id '0' already has the label": lambda model: model.update([1, 0], ["no", "new"]),
    "the id '1' already has the label 'no'": lambda model: model.update([1, 1], ["no", "yes"]),
    r"ids\[1\]: the id '3' already has a row": lambda model: model.predict([ROW, ROW], ["a", 3]),
    "the id 'a' already has a row": lambda model: model.predict([ROW, ROW | {"age": 31}], ["a", "a"]),
    r"ids\[1\]: the id is missing": lambda model: model.predict([ROW, ROW], ["a", None]),
    "not an exact number": lambda model: model.predict([ROW], [2.0**60]),
    "ids has 1 items for 2 rows": lambda model: model.predict([ROW, ROW], ["a"]),
    "y has 2 items for 1 ids": lambda model: model.update([1], y[:2]),
    "lack columns that the model uses: 'income'": lambda model: model.predict(X[10:12].drop(columns="income"), [*"ab"]),
    "lack columns that the model uses: 'age'": lambda model: model.predict([{"plan": "x"}], ["a"]),
    "row 1, column 'age': 'old' is not a number": lambda model: model.predict([ROW, ROW | {"age": "old"}], [*"ab"]),
    "row 0, column 'plan'.*not a list": lambda model: model.predict([ROW | {"plan": [1]}], ["a"]),
    "column 'age'": lambda model: model.predict([ROW | {"age": 10**400}], ["a"]),
    "column 'plan'": lambda model: model.predict([ROW | {"plan": "\ud800"}], ["a"]),
    r"y\[0\]: cannot add 'maybe'.*PriorLogistic": lambda model: model.update([1], ["maybe"]),
    "'-' cannot be a new class": lambda model: model.update([1], ["-"]),
    "the labels are Y, N, but the classes are no, yes": lambda model: model.update(range(10), ["Y", "N"] * 5),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_refused_request_names_its_cause_and_changes_nothing(deployment, tmp_path_factory, message):
    events = query_journal(deployment.directory)
    with pytest.raises(InputError, match=message):
        REFUSALS[message](deployment)
    assert query_journal(deployment.directory) == events
    assert deployment.classes == ["no", "yes"]
    with create_deployment(tmp_path_factory.mktemp("other"), PriorLogistic()) as other:
        other.update([0], y[:1], X[:1])
        assert deployment.predict(X[10:], range(10, 40)).equals(other.predict(X[10:], range(10, 40)))


def test_a_label_is_learned_from_the_row_as_it_was_predicted(deployment, tmp_path_factory):
    deployment.update(range(1, 20), y[1:20], pd.concat([X[31:40], X[10:20]]))
    model = PriorLogistic().fit(*make_table(120, seed=1)).partial_fit(X[:20], y[:20])
    actual = deployment.predict(X[20:], range(20, 40)).filter(like="probability_")
    np.testing.assert_array_equal(actual, model.predict_proba(X[20:]))
    with pytest.raises(ConflictError, match="already learned the label of '15'"):
        deployment.predict(X[15:16], [15])


def test_a_blank_label_stays_pending(deployment):
    assert deployment.update(range(1, 7), [None, np.nan, "", " N/A", pd.NA, "yes"]) == (1, 0, 5)
    assert deployment.update(range(1, 6), y[1:6]).learned == 5
    assert deployment.classes == ["no", "yes"]


def test_an_unknown_column_gives_one_warning(deployment):
    with warnings.catch_warnings(record=True, action="always") as caught:
        frames = [deployment.predict([ROW | {"Note": "a", "id": key}], [key]) for key in "abc"]
    assert [str(item.message) for item in caught] == ["the model ignores the unknown columns 'Note'"]
    assert frames[0].equals(deployment.predict({name.upper(): value for name, value in ROW.items()}, ["a"]))


def test_empty_requests_and_other_types_of_id(deployment):
    assert list(deployment.predict(X[:0], [])) == ["id", "prediction", "probability_no", "probability_yes"]
    assert len(deployment.predict([], [])) == deployment.update([], []).learned == 0
    ids = [uuid.UUID(int=5), pd.Timestamp("2026-01-01"), 2**70, "007"]
    assert deployment.predict([ROW] * 4, ids)["id"].tolist() == ids
    assert deployment.update(list(map(str, ids)), y[:4]).learned == 4


@pytest.mark.parametrize(
    ("labels", "sent", "expected"),
    [
        ([0, 1], ["1.0", True, 2], [0, 1, 2]),
        ([False, True], [1, "false", "TRUE"], [False, True]),
        ("ab", [*"A", 3, 3.0], [*"3ab"]),
    ],
)
def test_labels_keep_the_type_of_the_classes(tmp_path, labels, sent, expected):
    with Deployment.create(tmp_path, PAIO(), [[1], [-1]], list(labels)) as deployment:
        deployment.update(range(3), sent, [[1], [2], [3]])
        assert list(map(repr, deployment.classes)) == list(map(repr, expected))


def test_listed_classes_and_integer_classes_refuse_other_labels(tmp_path):
    with Deployment.create(tmp_path / "a", PAIO(), [[1], [-1]], [*"ab"], classes=[*"abc"]) as deployment:
        assert deployment.update([1], ["c"], [[1]]).learned == 1
        with pytest.raises(InputError, match="`classes` does not list it: unknown label 'd'"):
            deployment.update([2], ["d"], [[1]])
    deployment = Deployment.create(tmp_path / "b", PAIO(), [[1], [-1]], [0, 1])
    with deployment, pytest.raises(InputError, match=r"'2\.5' is not of the type of the classes 0, 1"):
        deployment.update([1], [2.5], [[1]])


@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
def test_matrix_rows_in_any_form_are_the_same_rows(tmp_path, convert):
    with Deployment.create(tmp_path, PriorLogistic(), convert(np.eye(3)), [0, 1, 1]) as deployment:
        forms = [[0, 2, 0]], sp.coo_array([[0, 2.0, 0]]), [{"1": 2}], pd.DataFrame([[0, 2, 0]])
        assert len({deployment.predict(rows, [1])["probability_1"][0] for rows in forms}) == 1
        assert deployment.update([3], [0], [{"2": 1, "0": 0, "1": 5}]).learned == 1
        assert query_journal(tmp_path)[-1][-1] in ("[0.0,5.0,1.0]", "[[1,2],[5.0,1.0]]")
        for rows, message in ([[1, 2]], "3 numbers"), ([[0, np.nan, 1]], "row 0, column 1"), ([{"3": 1}], "0 to 2"):
            with pytest.raises(InputError, match=message):
                deployment.predict(rows, [2])


def test_a_table_that_proves_another_decimal_mark_is_read_with_it(deployment):
    rows = [ROW | {"age": "30,5", "income": "900,5"}, ROW | {"age": "30,0", "income": "1,500"}]
    assert deployment.predict(rows, [*"ab"]).equals(
        deployment.predict([ROW | {"age": 30.5}, ROW | {"income": 1.5}], [*"ab"])
    )
    with pytest.raises(InputError, match="column 'age': '30,5' is not a number with the decimal mark"):
        deployment.predict([ROW | {"age": "30,5", "income": "1,500"}], ["c"])


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=4) | st.just(10**400),
    lambda values: st.lists(values, max_size=3) | st.dictionaries(st.sampled_from([*ROW, "0", "2"]), values),
    max_leaves=4,
)
JSON_ROWS = st.builds(ROW.__or__, st.dictionaries(st.sampled_from(list(ROW)), JSON_VALUES, max_size=2)) | JSON_VALUES


@pytest.fixture(scope="module", params=["table", "matrix"])
def shared_deployment(request, tmp_path_factory):
    sources = make_table(30) if request.param == "table" else (np.eye(3), ["yes", "no", "no"])
    with Deployment.create(tmp_path_factory.mktemp("shared"), PAIO(), *sources) as created:
        yield created


@pytest.mark.filterwarnings("ignore:the model ignores")
@settings(max_examples=100)
@given(
    rows=st.lists(JSON_ROWS | st.lists(JSON_VALUES, min_size=3, max_size=4), min_size=1, max_size=3),
    key=st.uuids() | JSON_VALUES,
    label=st.just("yes") | JSON_VALUES,
)
def test_any_json_is_taken_or_refused_as_input(shared_deployment, rows, key, label):
    ids = [key, *(uuid.uuid4() for _ in rows[1:])]
    with suppress(InputError):
        assert len(shared_deployment.predict(rows, ids)) == len(rows)
    with suppress(InputError):
        assert sum(shared_deployment.update(ids, [label] * len(rows), rows)) == len(rows)


CELLS = {
    "age": st.none() | st.integers(-99, 99) | st.floats(-1e9, 1e9) | st.sampled_from(["12%", " 3 ", "NA", "-", True]),
    "income": st.floats(0, 1e6).map(str) | st.sampled_from(["", "$1,200.50", np.nan, np.float32(2.5)]),
    "plan": st.none() | st.sampled_from(["basic", " PLUS", "n/a", "None", "new", 3, 2.5, ""]),
    "joined": st.none() | st.dates().map(str) | st.sampled_from(["3 Feb 2024", "2024-02-03T10:00:00.25+01:00", "?"]),
}


@given(st.lists(st.fixed_dictionaries(CELLS), min_size=1, max_size=4))
def test_dicts_are_read_as_a_dataframe_is(tmp_path_factory, rows):
    with create_deployment(tmp_path_factory.mktemp("model"), StackOTL(experts="linear")) as deployment:
        ids = range(len(rows))
        assert deployment.predict(rows, ids).equals(deployment.predict(pd.DataFrame(rows, dtype=object), ids))
        encoder = deployment._replica.model.pipeline.steps_[0]
    np.testing.assert_array_equal(encoder.transform(rows), encoder.transform(pd.DataFrame(rows, dtype=object)))
