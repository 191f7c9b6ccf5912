import re
import shlex
import sys
from types import SimpleNamespace

import click
import pytest
from hypothesis import given
from hypothesis import strategies as st

from otl_bench.cli.main import main
from otl_bench.config import selection
from otl_bench.config.bundled import list_bundled_configs
from otl_bench.config.load import load_config
from otl_bench.errors import InputError
from tests.support import invoke_cli, run_command

BASE = "name: demo\ndataset: digits\nalgorithms:\n  - PA\n"


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "demo.yaml"

    def load_text(text):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(str(path)).experiment

    return load_text


@pytest.mark.parametrize("name", list_bundled_configs())
def test_bundled_configs_are_valid(name):
    assert load_config(name).experiment.name == name


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE + "replicate: 3", "line 5 (replicate): unknown key 'replicate'; the nearest is 'replicates'"),
        (BASE + "  - HomOTLSM", "line 5 (algorithms[2]): unknown algorithm 'HomOTLSM'; the nearest is 'HomOTLMS'"),
        (BASE + "  - {name: PAIO, c: 1}", "line 5 (algorithms[2].c): unknown key 'c'; the nearest is 'C'"),
        (BASE + "  - {name: PAIO, C: -1}", "line 5 (algorithms[2].C): PAIO: C must be a finite number above 0, not -1"),
        (BASE + "  - {name: PAIO, kernel: rbf}", "unknown kernel 'rbf'"),
        (BASE + "  - {name: PAIO, pretrain: false}", "PAIO cannot run without sources"),
        (BASE + "  - {name: PA, adapt: tca}", "needs `pretrain: true`"),
        (BASE + "  - PA", "line 5 (algorithms[2]): the algorithm 'PA' is given twice"),
        (BASE + "features: [tf-idf]", "the nearest is 'tfidf'"),
        (BASE + "features: [cca]", "need `dataset.pairs`"),
        (BASE + "tasks: [rotate]", "line 5 (tasks[1]): unknown target 'rotate'; the nearest is 'rotated'"),
        (BASE + "tasks: [{target: plain, sources: [plain]}]", "would reveal its labels"),
        (BASE + "metrics: [f1]", "unknown metric 'f1'"),
        (BASE + "replicates: 0", "line 5 (replicates)"),
        (BASE + "sweep: {parameter: C, values: [1, 0]}", "line 5 (sweep.values[2]): PA: C must be"),
        (BASE + "sweep: {parameter: beta, values: [1, 2]}", "unknown parameter 'beta'"),
        (
            BASE + "  - {name: PAIO, tune: {c: [1]}}",
            "(algorithms[2].tune.c): unknown parameter 'c'; the nearest is 'C'",
        ),
        (BASE + "  - {name: PAIO, tune: {C: [1, 0]}}", "(algorithms[2].tune.C[2]): PAIO: C must be"),
        (BASE + "  - {name: PAIO, tune: {fgm.B: [1]}}", "unknown parameter 'fgm.B'"),
        (BASE + "  - {name: PAIO, C: 1, tune: {C: [2]}}", "both a fixed value and a grid"),
        (BASE + "features: [unit, tabular]", "must come first"),
        (BASE + "columns: {plane: 3}", "unknown domain 'plane'; the nearest is 'plain'"),
        (BASE + "tasks: [{target: plain, sources: [blured]}]", "unknown domain 'blured'; the nearest is 'blurred'"),
        (BASE + "label_delay: -1", "line 5 (label_delay)"),
        (BASE + "label_fraction: 10", "line 5 (label_fraction)"),
        (BASE + "label_fraction: nan", "line 5 (label_fraction)"),
        (BASE + "seed: 1\nseed: 2", "line 6 (seed): the key 'seed' is given twice; the first is on line 5"),
        (BASE + "\t- PAIO", "line 5: not valid YAML"),
        (BASE.replace("digits", "digit"), "line 2 (dataset): unknown kind 'digit'; the nearest is 'digits'"),
        ("name: demo\n", "the key 'dataset' is missing"),
        ("", "line 1: expected keys"),
        (BASE.encode() + b"title: caf\xe9", "save the file as UTF-8"),
        (BASE + "title: &loop [*loop]", "over the limit"),
        pytest.param(BASE + "#" * 2**20, "larger than the limit for a config", id="huge"),
    ],
)
def test_an_error_names_the_file_the_line_and_the_cause(load, text, message):
    with pytest.raises(InputError, match=r"demo\.yaml.*" + re.escape(message)):
        load(text)


def test_numbers_are_numbers_and_names_are_as_typed(load):
    experiment = load("""
        name: 1.10
        dataset: {kind: files, domains: {no: a.svm, NA: b.svm, 2019: c.svm, 007: d.svm}}
        tasks: [no, 007]
        algorithms: [{name: PA, C: 1e-3}]
    """)
    assert experiment.algorithms[0].parameters == {"C": 0.001}
    assert experiment.dataset.get_domain_names() == ["no", "NA", "2019", "007"]
    assert [experiment.name, *(task.target for task in experiment.tasks)] == ["1.10", "no", "007"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows(load, encoding):
    assert load(BASE.replace("\n", "\r\n").encode(encoding)) == load(BASE)


@given(st.integers(0, 400), st.text(" \n:-[]{},&*#'!0a", max_size=3))
def test_a_mistyped_config_loads_or_gets_a_message(load, index, inserted):
    text = list_bundled_configs()["reuters"].read_text("utf-8")
    index = index * len(text) // 400
    try:
        assert load(text[:index] + inserted + text[index + 1 :]).algorithms
    except InputError as error:
        assert "demo.yaml, line" in str(error)


def test_order_and_replicates_default_by_the_data_set(load):
    def resolve(text, is_ordered):
        experiment = load(BASE + text).resolve_defaults(is_ordered)
        return experiment.order, experiment.replicates

    assert resolve("", is_ordered=False) == ("shuffled", 20)
    assert resolve("", is_ordered=True) == ("file", 1)
    assert resolve("order: file", is_ordered=False) == ("file", 1)
    assert resolve("order: shuffled", is_ordered=True) == ("shuffled", 20)
    assert resolve("replicates: 3", is_ordered=True) == ("file", 3)
    assert resolve("resample_sources: true", is_ordered=True) == ("file", 20)


@pytest.mark.parametrize(
    ("algorithm", "expected_settings"),
    [
        ("PAIO", ""),
        ("{name: AROW, pretrain: true}", "pretrain=True"),
        ("{name: StackOTL, pretrain: false}", "pretrain=False"),
        ("{name: PAIO, C: 1, adapt: {name: pca, warmup: 10}}", "C=1, adapted by pca (warmup=10)"),
        ("{name: PAIO, tune: {C: [1, 2]}}", "tuned on the sources over C=[1, 2]"),
    ],
)
def test_the_settings_name_every_key(load, algorithm, expected_settings):
    assert load(f"{BASE}  - {algorithm}").algorithms[1].describe_settings() == expected_settings


def test_a_missing_optional_module_gets_its_reason(tmp_path, monkeypatch):
    (tmp_path / "demo.yaml").write_text(BASE + "  - VowpalWabbit")
    monkeypatch.setattr(selection, "find_module_spec", lambda *_: None)
    monkeypatch.setattr("otl_bench._utils.optional.sys", SimpleNamespace(version_info=(3, 15, 0)))
    output = invoke_cli("run", tmp_path / "demo.yaml", "--out", tmp_path, status=1)
    assert re.search(r"line 5 .*vowpalwabbit.*no build for Python 3\.15", output)


def test_every_config_and_flag_is_checked_before_any_work(tmp_path):
    (tmp_path / "bad.yaml").write_text(BASE + "  - {name: Mine, class: absent:Mine}")
    assert "'absent' is not installed" in invoke_cli(
        "run", "digits", tmp_path / "bad.yaml", "--out", tmp_path / "out", status=1
    )
    assert "the nearest is 'plain'" in invoke_cli(
        "run", "digits", "--task", "plane", "--out", tmp_path / "out", status=1
    )
    assert "the nearest is 'newsgroups'" in invoke_cli("run", "configs/newsgroup.yaml", status=1)
    assert not (tmp_path / "out").exists()


def test_help_list_and_config_errors_load_no_numerical_library():
    program = """if True:
        import contextlib, sys
        from otl_bench.cli.main import main
        for arguments in (["--help"], ["list"], ["run", "digits", "--task", "none"]):
            with contextlib.suppress(SystemExit):
                main(arguments)
        assert not {"numpy", "sklearn", "matplotlib"} & set(sys.modules)
    """
    output = run_command(sys.executable, "-c", program)
    assert all(name in output for name in ("HomOTLMS", "tfidf", "sentiment-hetero", "unknown task"))


@pytest.mark.parametrize("name", main.commands)
def test_the_help_of_a_command_has_examples_with_its_own_options(name):
    examples = re.findall(rf"^ +otl-bench {name}\b(.*)", invoke_cli(name, "--help"), re.M)
    assert examples
    for example in examples:
        main.commands[name].make_parser(click.Context(main.commands[name])).parse_args(shlex.split(example))
