"""A missing label or a quantity never becomes a class by accident."""

import re

import numpy as np
import pandas as pd
import pytest

from otl_bench.datasets import FileSpec, load_files
from otl_bench.errors import InputError
from tests.files.support import get_rows, load_content, write_files

RNG = np.random.default_rng(0)


def format_labels(labels):
    return pd.DataFrame({"x": 0.5, "label": labels}).to_csv(index=False)


@pytest.mark.parametrize(
    ("classes", "label", "message"),
    [
        *((["0", "1"], marker, "the value is missing") for marker in ["NA", "?", "null", "#N/A", "None", "-"]),
        (["0", "1"], "1,000", "could have decimals or thousands"),
    ],
)
def test_a_doubtful_label_is_a_class_only_if_listed(tmp_path, classes, label, message):
    text = format_labels([*classes * 10, label])
    with pytest.raises(InputError, match=f"row 22, column 'label': .*{message}"):
        load_content(tmp_path, text)
    assert load_content(tmp_path, text, classes=[*classes, label]).classes == [*classes, label]
    with pytest.raises(InputError, match="row 22, column 'label'"):
        load_content(tmp_path, text, classes=classes)


@pytest.mark.parametrize(
    "labels",
    [
        ["cat", "dog"] * 10 + ["bird"],
        ["c1", "c2"] * 10 + ["c10"],
        ["+", "-"],
        ["cat", "bat", "rat"] * 5,
        ["hard", "none"],
        ["None", "Low", "High"] * 3,
        ["AAA", "BBB"] * 20 + ["AA"],
        ["oak", "elm"] * 20 + ["oakX", "oak."],
    ],
)
def test_distinct_labels_are_classes(tmp_path, labels):
    assert load_content(tmp_path, format_labels(labels)).classes == sorted(set(labels))


def test_spellings_of_one_label_are_merged(tmp_path):
    dataset = load_content(tmp_path, format_labels(["1", "+1", "1.0", "1,0", "Spam", " spam"]))
    assert (dataset.classes, get_rows(dataset)[1]) == (["1", "Spam"], [0, 0, 0, 0, 1, 1])


def test_only_the_selected_rows_need_labels(tmp_path):
    path = write_files(tmp_path, {"one": format_labels(["NA", "a", "b", "?"])}, "csv")["one"]
    assert load_files({"one": FileSpec(path, (2, 3))}).classes == ["a", "b"]
    with pytest.raises(InputError, match="row 5, column 'label': the value is missing"):
        load_files({"one": FileSpec(path, (2, 4))})


@pytest.mark.parametrize(
    ("second", "message"), [("-1 1:1\n1 2:1\n", "a has 0, 1; b has -1, 1"), ("1 1:1\n1 2:1\n", "a has 0, 1; b has 1")]
)
def test_separate_files_must_have_the_same_labels(tmp_path, second, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load_files(write_files(tmp_path, {"a": "0 1:1\n1 2:1\n", "b": second}, "svm"))


def test_a_domain_of_one_table_may_lack_a_class_but_not_a_name(tmp_path):
    text = "x,region,label\n1,NA,a\n1,EU,b\n1,eu,a\n"
    dataset = load_files(path=write_files(tmp_path, {"all": text}, "csv")["all"], domain="region")
    assert {name: domain.y.tolist() for name, domain in dataset.domains.items()} == {"NA": [0], "EU": [1, 0]}
    with pytest.raises(InputError, match="row 5, column 'region': the value is missing"):
        load_files(path=write_files(tmp_path, {"all": text + "1,,a\n"}, "csv")["all"], domain="region")


def test_positive_selects_the_positive_class(tmp_path):
    assert get_rows(load_content(tmp_path, "spam 1:1\nHam 2:1\nham 2:1\n", "svm", positive="ham"))[1] == [0, 1, 1]


@pytest.mark.parametrize(("first", "second"), [("no yes", "N Y"), ("0 1", "-1 1"), ("a b c", "1 2 3")])
def test_two_codings_in_one_table_are_not_separate_classes(tmp_path, first, second):
    rows = [f"0.5,{site},{label}\n" for site, labels in (("u", first), ("v", second)) for label in labels.split()]
    path = write_files(tmp_path, {"all": "x,site,label\n" + "".join(rows)}, "csv")["all"]
    with pytest.raises(InputError, match=f"same labels.*u has {first.replace(' ', ', ')}"):
        load_files(path=path, domain="site")
    classes = list(dict.fromkeys(f"{first} {second}".split()))
    assert load_files(path=path, domain="site", classes=classes).classes == classes


@pytest.mark.parametrize(
    "labels",
    [np.arange(30) / 4, np.arange(20, 90), RNG.normal(50, 10, 600).round(), RNG.geometric(0.1, 3000).clip(max=25)],
)
def test_a_regression_target_is_rejected_unless_classes_lists_it(tmp_path, labels):
    with pytest.raises(InputError, match=r"suggests a regression target.*`classes`"):
        load_content(tmp_path, format_labels(labels))
    assert len(load_content(tmp_path, format_labels(labels), classes=set(labels)).classes) == len(set(labels))


@pytest.mark.parametrize("labels", [np.arange(10) / 2, RNG.integers(1, 41, 2000), np.arange(200) % 100])
def test_numbered_classes_are_no_regression_target(tmp_path, labels):
    assert len(load_content(tmp_path, format_labels(labels)).classes) == len(set(labels))


@pytest.mark.parametrize("classes", [None, ["a", "A", "None"]])
def test_declared_classes_are_kept(tmp_path, classes):
    text = "@relation r\n@attribute x real\n@attribute label {a,A,None}\n@data\n" + "1,a\n2,A\n" * 20 + "3,None\n"
    dataset = load_content(tmp_path, text, "arff", classes=classes)
    assert [dataset.classes[index] for index in dataset.domains["one"].y[-3:]] == ["a", "A", "None"]
    assert dataset.notes == ["The class 'None' has only one row."]


def test_labels_may_be_named_by_numbers_in_python(tmp_path):
    assert load_content(tmp_path, format_labels([0, 1]), positive=0).classes == ["1", "0"]
    assert load_content(tmp_path, format_labels([0, 1, 2]), classes=[2, 0, 1]).classes == ["2", "0", "1"]
    assert load_content(tmp_path, "0,1\nno,0.5\nyes,1.5\n", label=0).classes == ["no", "yes"]
