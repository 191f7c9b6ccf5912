"""CSV and TSV files, as people save them."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from otl_bench.errors import InputError
from tests.files.support import format_columns, get_rows, load_content

CLEAN = "age,size,label\n1.5,2,no\n-0.25,1000,yes\n"
CLEAN_ROWS = [[1.5, 2], [-0.25, 1000]], [0, 1]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , ").upper(),
        "Survey of 2019, label: bought,,\n\n" + CLEAN,
        CLEAN.replace("\n", "\n\n,,\n  \n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("no\n", "no,\n").replace("yes\n", "yes,\n"),
        CLEAN.replace("no\n", "no,,\n"),
        CLEAN.replace("label", "label,"),
        ",age,size,label\n0,1.5,2,no\n1,-0.25,1000,yes\n",
        '"age","size","label"\n"r1",1.5,2,"no"\n"r2",-0.25,1000,"yes"\n',
        "Unnamed: 0,index,age,size,label\n0,7,1.5,2,no\n1,3,-0.25,1000,yes\n",
        '"age","size","label"\n"1.5","2","No"\n"-0.25","1,000","yes"\n',
        '"age", "size", "label"\n"1.5", "2", "no"\n"-0.25" , "1000" , "yes" \n',
        '"age\n(years)",size,label\n1.5,2,no\n-0.25,1000,yes\n',
        "age;size;label\n1,5;2;no\n-0,25;1.000;yes\n",
        'age,size,label\n"1,5",2,no\n"-0,25",1.000,yes\n',
        "age\tsize\tlabel\n1,5\t2\tno\n-0,25\t1.000\tyes\n",
        '"age" "size" "label"\n"r1" 1.5 2 "no"\n"r2" -0.25 1000 "yes"\n',
        "   age  size label\n   1.5     2    no\n -0.25  1000   yes \n",
        " age | size | label\n-----+------+------\n 1.5 | 2 | no\n -0.25 | 1000 | yes\n(2 rows)\n\n",
        "age,size,label\n---,----,-----\n1.5,2,no\n-0.25,1000,yes\n\n(2 rows affected)\n",
        "age,Unnamed: 0_x,size,label\n1.5,0,2,no\n-0.25,1,1000,yes\n",
        "age,size,age,label\n1.5,2,1.5,no\n-0.25,1000,-0.25,yes\n",
        "age;size;label\n150%;$2.00;no\n(0.25);$1,000;yes\n",
    ],
)
def test_variants_of_a_file_give_the_same_rows(tmp_path, text):
    assert get_rows(load_content(tmp_path, text)) == CLEAN_ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\n" + CLEAN + "\n3,big,no\n", "row 6, column 'size': 'big' is not a number"),
        (CLEAN + "inf,3,no\n", "row 4, column 'age': inf is not a finite number"),
        (CLEAN + "3,3,\n", "row 4, column 'label': the value is missing"),
        (CLEAN + "3,3\n", "row 4: 2 cells, but the header has 3"),
        (CLEAN + "3,3,no,3\n", "row 4: 4 cells, but the header has 3"),
        ("city,label\nOslo,no\nRome,yes\ncity,label\n", "row 4, column 'label': 'label' repeats the header"),
        ("age;label\n1,234;no\n2;yes\n", "row 2, column 'age': '1,234' could have decimals or thousands"),
        ("age;label\n1.234;no\n2;yes\n", "'1.234' could have decimals or thousands"),
        ("age;label\n1,5;no\n2.5;yes\n", "row 3, column 'age': '2.5' is not a number"),
        ("age,Age,label\n1,2,no\n", "has the name 'Age' twice"),
        ("age,,label\n1,2,no\n", "column 2: it has values, but no name"),
        (CLEAN.replace("label", "labels"), "the nearest is 'labels'"),
        ("age,label\n", "no rows"),
        ("", "no header"),
        (CLEAN.encode("utf-16"), "`encoding:`"),
        (CLEAN.encode("utf-16-le"), "`encoding:`"),
    ],
)
def test_an_error_names_its_row_column_and_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=r"one\.csv.*" + re.escape(message)):
        load_content(tmp_path, content)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_encoding_names_the_decoder(tmp_path, encoding):
    dataset = load_content(tmp_path, CLEAN.replace("size", "größe").encode(encoding), encoding=encoding)
    assert (dataset.column_names, get_rows(dataset)) == (["age", "größe"], CLEAN_ROWS)


def test_a_file_without_a_header_needs_column_names(tmp_path):
    text = "0,149,219\n1,136,231\n0,137,229\n"
    with pytest.raises(InputError, match=r"row 1: expected a header.*`column_names:`"):
        load_content(tmp_path, text, label="0")
    rows = [[149, 219], [136, 231], [137, 229]], [0, 1, 0]
    assert get_rows(load_content(tmp_path, text, "data", column_names=["label", "a", "b"])) == rows
    assert get_rows(load_content(tmp_path, "0,1,2\n" + text, label="0")) == rows
    for names in (["label", "a"], ["label", "a", "b", "c"]):
        with pytest.raises(InputError, match=f"3 cells, but `column_names` has {len(names)}"):
            load_content(tmp_path, text, column_names=names)


def test_a_row_of_data_is_not_taken_for_the_header(tmp_path):
    with pytest.raises(InputError, match="`column_names:`"):
        load_content(tmp_path, "5.1,3.5,setosa\n4.9,3.0,setosa\n7.0,3.2,iris\n", label="setosa")


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_one_decimal_comma_does_not_change_another_column(tmp_path, delimiter):
    text = format_columns(delimiter, a=["1,5", *"222333"], b=["1.234"] * 7)
    with pytest.raises(InputError, match=r"column 'b': '1\.234' could have decimals or thousands"):
        load_content(tmp_path, text)


def test_columns_that_prove_different_marks_keep_their_own(tmp_path):
    text = format_columns(a=["1,5", "2"], b=["1.234", "0.5"])
    assert get_rows(load_content(tmp_path, text))[0] == [[1.5, 1.234], [2, 0.5]]


@pytest.mark.parametrize(("mark", "expected"), [(",", 1.234), (".", 1234)])
def test_decimal_resolves_an_ambiguous_mark(tmp_path, mark, expected):
    assert get_rows(load_content(tmp_path, "age;label\n1,234;no\n2;yes\n", decimal=mark))[0][0] == [expected]


@given(st.lists(st.floats(-1e30, 1e30), min_size=2, max_size=9), st.sampled_from([",.", "\t.", ";,", "\t,", ",,"]))
def test_numbers_survive_any_delimiter_and_decimal_mark(tmp_path_factory, values, marks):
    frame = pd.DataFrame({"x": [*values, 0.5], "label": np.arange(len(values) + 1) % 2})
    text = frame.to_csv(sep=marks[0], decimal=marks[1])
    assert get_rows(load_content(tmp_path_factory.mktemp("numbers"), text))[0] == frame[["x"]].to_numpy().tolist()


def load_texts(directory, content, suffix):
    return load_content(directory, content, suffix, text="text", keep_text=True).domains["one"].X["text"].tolist()


@pytest.mark.parametrize(
    "texts", [['"great value', "poor", 'only 13"', "fine"], ["poor", '"Dune" is fine'], ["a", '"b']]
)
def test_quotes_in_a_tsv_without_quoting_are_text(tmp_path, texts):
    content = "label\ttext\n" + "".join(f"{index % 2}\t{text}\n" for index, text in enumerate(texts))
    assert load_texts(tmp_path, content, "tsv") == texts


@given(st.lists(st.text('ab ,"\t\n', min_size=1).map("x{}y".format), min_size=2, max_size=6), st.sampled_from(",\t"))
def test_quoted_text_survives(tmp_path_factory, texts, delimiter):
    assert load_texts(tmp_path_factory.mktemp("texts"), format_columns(delimiter, text=texts), "csv") == texts


def test_spaces_beside_quotes_inside_a_cell_survive(tmp_path):
    texts = ['late."  \n\nI was', 'a" ,"b']
    assert load_texts(tmp_path, format_columns(text=texts), "csv") == texts


@pytest.mark.parametrize("last_row", ['1,only 13" wide\n', "1,fine\n"])
def test_an_unclosed_quote_in_a_csv_never_merges_rows(tmp_path, last_row):
    with pytest.raises(InputError, match="row 4: a quote is not closed"):
        load_texts(tmp_path, 'label,text\n0,poor\n1,good\n1,"great\n0,bad\n' + last_row, "csv")


def test_a_valid_cell_may_look_like_rows(tmp_path):
    texts = ["poor", "I pasted this,0\n7,more text", "fine"]
    assert load_texts(tmp_path, format_columns(text=texts), "csv") == texts


@pytest.mark.parametrize(
    "content",
    [
        'text,label\n"a \\"b\\", it\'s",0\nc,1\n',  # Spark
        "text,label\n'a \\\"b\\\", it\\'s',0\nc,1\n",  # Weka
    ],
)
def test_other_programs_escape_quotes_with_a_backslash(tmp_path, content):
    assert load_texts(tmp_path, content, "csv") == ['a "b", it\'s', "c"]


def test_a_cell_of_several_megabytes(tmp_path):
    texts = ["short", "word " * 2_000_000 + "end"]
    assert load_texts(tmp_path, format_columns(text=texts), "csv") == texts


def test_a_word_in_the_last_row_is_found(tmp_path):
    with pytest.raises(InputError, match=r"row 302, column 'x': 'n\.d\.' is not a number"):
        load_content(tmp_path, format_columns(x=[*np.linspace(0, 1, 300), "n.d."]))


@pytest.mark.parametrize(("delimiter", "decimal"), [(";", None), (";", ","), (",", ",")])
def test_a_thousands_separator_in_the_last_row_is_no_decimal_point(tmp_path, delimiter, decimal):
    text = format_columns(delimiter, x=["1,5"] * 50, amount=["7"] * 49 + ["1.234"])
    assert get_rows(load_content(tmp_path, text, decimal=decimal))[0][-2:] == [[1.5, 7], [1.5, 1234]]


def test_a_matrix_that_matlab_saved_as_text(tmp_path):
    text = "   1.5e+00   2.0e+00   0.0e+00\n  -2.5e-01   1.0e+03   1.0e+00\n"
    assert get_rows(load_content(tmp_path, text, "txt", column_names=["age", "size", "label"])) == CLEAN_ROWS


@pytest.mark.parametrize("key", ["format", "decimal", "encoding"])
def test_an_invalid_argument_is_named(tmp_path, key):
    with pytest.raises(ValueError, match=f"unknown {key} 'comma'"):
        load_content(tmp_path, CLEAN, **{key: "comma"})
