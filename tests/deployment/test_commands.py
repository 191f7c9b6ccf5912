"""`fit`, `predict`, `update` and `report` on a study's config and files."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp

from otl_bench import PAIO, Deployment, StackOTL
from tests.deployment.support import create_deployment, make_table, query_journal, run_batches
from tests.support import DOMAINS, execute_runs, format_svmlight, invoke_cli, make_domain, read_csv, write_config

USER_MODULE = """
from sklearn.linear_model import SGDClassifier

def create_model(strength, random_state):
    return SGDClassifier("log_loss", alpha=strength, random_state=random_state)
"""


def make_export(seed, row_count=90):
    X, y = make_table(row_count, seed)
    texts = [f"the order was {'fine' if label == 'yes' else 'late'} on day {index}" for index, label in enumerate(y)]
    return X.assign(order_id=[f"{seed}-{index}" for index in range(row_count)], note=texts, outcome=y)


def write_table_study(directory, dataset=None, edit=lambda name, table: table.drop(columns="note"), **keys):
    for seed, name in enumerate(DOMAINS):
        edit(name, make_export(seed)).to_csv(directory / f"{name}.csv", index=False)
    dataset = {"kind": "files", "domains": {name: f"{name}.csv" for name in DOMAINS}, "label": "outcome"} | (
        dataset or {}
    )
    return write_config(directory, **{"dataset": dataset, "algorithms": ["PriorLogistic"], **keys})


def predict_file(model, path, *options):
    output = path.with_name("predictions.csv")
    invoke_cli("predict", model, path, "--out", output, *options)
    return pd.read_csv(output)


def add_units(name, table):
    """The sources lack `income`, and only their text proves the formats."""
    table = table.drop(columns=["note"] if name == "north" else ["note", "income"])
    dates = pd.to_datetime(table["joined"]).dt.strftime("%d/%m/%Y")
    return table.assign(age=table["age"].map("{} kg".format).str.replace(".", ","), joined=dates)


STUDIES = {
    "costs and steps": {"algorithms": ["StackOTL"], "costs": {"yes": 4}, "features": ["standardize"]},
    "tuning": {"algorithms": [{"name": "HomOTLMS", "tune": {"C": [0.001, 1]}}], "dataset": {"positive": "no"}},
    "formats": {"algorithms": ["StackOTL"], "edit": add_units},
    "source order": {"algorithms": [{"name": "PA", "pretrain": True}], "columns": {"south": {"names": ["age"]}}},
    "text": {"algorithms": ["NaiveBayes"], "dataset": {"text": "note"}, "edit": lambda _, table: table},
    "no sources": {"algorithms": ["StackOTL"], "tasks": [{"target": "north", "sources": []}]},
    "user's function": {"algorithms": [{"name": "Mine", "class": "my_models:create_model", "strength": 0.1}]},
}


@pytest.mark.parametrize("name", STUDIES)
def test_a_task_gives_the_predictions_of_its_backtest(tmp_path, name):
    (tmp_path / "my_models.py").write_text(USER_MODULE)
    config = write_table_study(
        tmp_path, **STUDIES[name], order="file", replicates=1, label_batch=30, measure_transfer=False
    )
    [[run]] = execute_runs(config, tasks=("north",)).values()
    invoke_cli("fit", config, "--task", "north", "--out", tmp_path / "model")
    options = ["--id", "order_id", *["--trust-code"] * (name == "user's function")]
    table, predictions = pd.read_csv(tmp_path / "north.csv", dtype=str), []
    for start in range(0, 90, 30):
        rows = table[start : start + 30]
        rows.drop(columns="outcome").to_csv(tmp_path / "rows.csv", index=False)
        rows[::-1][["outcome", "order_id"]].to_csv(tmp_path / "labels.csv", index=False)
        predictions += predict_file(tmp_path / "model", tmp_path / "rows.csv", *options)["prediction"].tolist()
        assert "30 learned" in invoke_cli("update", tmp_path / "model", tmp_path / "labels.csv", *options)
        (tmp_path / "model/snapshot.npz").unlink(missing_ok=True)
    assert predictions == np.take(["yes", "no"] if name == "tuning" else ["no", "yes"], run.y_pred).tolist()


def test_rows_are_learned_in_time_order_and_the_sources_end_at_the_start(tmp_path):
    dataset = {"time": "joined", "start": "2024-05-01"}
    config = write_table_study(
        tmp_path, dataset, algorithms=["StackOTL"], replicates=1, label_batch="13w", tasks=["north"]
    )
    [[run]] = execute_runs(config).values()
    invoke_cli("fit", config, "--task", "north", "--out", tmp_path / "model")
    table, frames = pd.read_csv(tmp_path / "north.csv").query("joined >= '2024-05-01'"), []
    for _, rows in table.groupby(table["joined"] >= "2024-07-31"):
        rows.to_csv(tmp_path / "rows.csv", index=False)
        frames.append(predict_file(tmp_path / "model", tmp_path / "rows.csv", "--id", "order_id"))
        assert frames[-1]["id"].tolist() == rows["order_id"].tolist()
        invoke_cli("update", tmp_path / "model", tmp_path / "rows.csv", "--id", "order_id")
    predictions = pd.concat(frames).set_index("id").loc[table.sort_values("joined", kind="stable")["order_id"]]
    assert (predictions["prediction"] == "yes").tolist() == run.y_pred.tolist()


@pytest.fixture
def model(tmp_path):
    output = invoke_cli("fit", write_table_study(tmp_path), "--out", tmp_path / "model")
    assert "Its sources: north, south, west" in output
    return tmp_path / "model"


def test_every_table_format_holds_the_same_rows(model, tmp_path):
    table = make_export(7, 20).drop(columns="note")
    table.to_csv(tmp_path / "a.csv", index=False)
    expected = predict_file(model, tmp_path / "a.csv", "--id", "order_id")
    typed = table.assign(joined=pd.to_datetime(table["joined"]))
    typed.to_parquet(tmp_path / "a.parquet")
    typed.to_excel(tmp_path / "a.xlsx", startrow=2, index=False)
    typed.to_json(tmp_path / "a.jsonl", orient="records", lines=True, date_format="iso")
    table.rename(columns=str.upper).iloc[:, ::-1].to_csv(tmp_path / "a.txt.gz", sep=";", decimal=",")
    for name in "a.parquet", "a.xlsx", "a.jsonl", "a.txt.gz":
        assert predict_file(model, tmp_path / name, "--id", "order_id").equals(expected), name
    assert len(query_journal(model)) == 20
    for name, read in ("p.parquet", pd.read_parquet), ("p.jsonl", lambda path: pd.read_json(path, lines=True)):
        invoke_cli("predict", model, tmp_path / "a.csv", "--id", "order_id", "--out", tmp_path / name)
        pd.testing.assert_frame_equal(read(tmp_path / name), expected)


def test_a_day_without_rows_is_no_error(model, tmp_path):
    make_export(7)[:0].drop(columns="note").to_csv(tmp_path / "a.csv", index=False)
    assert predict_file(model, tmp_path / "a.csv", "--id", "order_id").shape == (0, 4)
    assert "0 learned" in invoke_cli("update", model, tmp_path / "a.csv", "--id", "order_id")


def test_a_study_without_a_header_takes_files_with_or_without_one(tmp_path):
    table = make_export(0).drop(columns="note")
    dataset = {"kind": "files", "domains": {"a": "a.csv"}, "label": "outcome", "column_names": list(table)}
    table.to_csv(tmp_path / "a.csv", index=False, header=False)
    invoke_cli("fit", write_config(tmp_path, dataset=dataset, algorithms=["PAIO"]), "--out", tmp_path / "model")
    table.drop(columns="outcome").to_csv(tmp_path / "rows.csv", index=False, header=False)
    table[["order_id", "outcome"]].to_csv(tmp_path / "labels.csv", index=False)
    assert len(predict_file(tmp_path / "model", tmp_path / "rows.csv", "--id", "order_id")) == 90
    for name, text in ("labels.csv", "90 learned"), ("a.csv", "90 repeated"):
        assert text in invoke_cli("update", tmp_path / "model", tmp_path / name, "--id", "order_id")


def test_matrix_files(study, tmp_path):
    config = study(algorithms=["PAIO"], order="file", replicates=1, label_batch=40)
    [[run]] = execute_runs(config, tasks=("north",)).values()
    model, (X, y) = tmp_path / "model", make_domain("north")
    invoke_cli("fit", config, "--task", "north", "--out", model)
    (tmp_path / "new.svm").write_text(format_svmlight(np.column_stack([X, y]), 0 * y))
    assert "unknown columns '7'" in invoke_cli("predict", model, tmp_path / "new.svm")
    assert predict_file(model, tmp_path / "new.svm")["prediction"].tolist() == run.y_pred.tolist()
    np.savez(tmp_path / "new.npz", X=X, key=np.arange(40))
    scipy.io.savemat(tmp_path / "new.mat", {"X": sp.csc_array(X), "y": y, "key": np.arange(40.0)})
    assert predict_file(model, tmp_path / "new.npz", "--id", "key")["prediction"].tolist() == run.y_pred.tolist()
    invoke_cli("update", model, tmp_path / "north.svm")
    invoke_cli("update", model, tmp_path / "new.mat", "--id", "key")
    assert query_journal(model, "SELECT count(*), count(origin) FROM events") == [(160, 80)]


def test_a_model_of_very_wide_files_learns_columns_that_no_file_used(tmp_path):
    (tmp_path / "a.svm").write_text("1 1:1\n0 33000000:1\n" * 5)
    config = write_config(tmp_path, dataset={"kind": "files", "domains": {"a": "a.svm"}}, algorithms=["PAIO"])
    invoke_cli("fit", config, "--out", tmp_path / "model")
    rows = [{"500": 1}, {"7000000": 1}]
    with Deployment.open(tmp_path / "model") as deployment:
        assert deployment.definition.kept_columns
        deployment.update([1, 2], [0, 1], rows)
    for _ in range(2):  # once from the snapshot, and once by replay
        with Deployment.open(shutil.copytree(tmp_path / "model", tmp_path / "copy")) as deployment:
            assert deployment.predict(rows, [3, 4])["prediction"].astype(int).tolist() == [0, 1]
        shutil.rmtree(tmp_path / "copy")
        (tmp_path / "model/snapshot.npz").unlink(missing_ok=True)


def test_sparse_arff_files_are_matched_by_name(tmp_path):
    def write_arff(name, columns, X, y):
        attributes = "".join(f"@attribute {column} numeric\n" for column in [*columns, "id"])
        rows = [[*row, index + 1, label] for index, (row, label) in enumerate(zip(X, y, strict=True))]
        lines = ["{" + ",".join(f"{j} {value:g}" for j, value in enumerate(row) if value) + "}\n" for row in rows]
        (tmp_path / name).write_text(f"@relation r\n{attributes}@attribute label {{0,1}}\n@data\n{''.join(lines)}")

    for name in DOMAINS:
        write_arff(f"{name}.arff", "abcdef", *make_domain(name))
    dataset = {"kind": "files", "domains": {name: f"{name}.arff" for name in DOMAINS}, "ignore": ["id"]}
    config = write_config(tmp_path, dataset=dataset, algorithms=["PAIO"], order="file", replicates=1, label_batch=40)
    [[run]] = execute_runs(config, tasks=("north",)).values()
    invoke_cli("fit", config, "--task", "north", "--out", tmp_path / "model")
    X, y = make_domain("north")
    write_arff("new.arff", "fedcba", X[:, ::-1], y)
    assert predict_file(tmp_path / "model", tmp_path / "new.arff")["prediction"].tolist() == run.y_pred.tolist()
    assert "40 learned" in invoke_cli("update", tmp_path / "model", tmp_path / "north.arff")


def test_paired_tables_need_a_task(tmp_path):
    X, y = make_domain("north", 120)
    source, target = pd.DataFrame(X).add_prefix("s"), pd.DataFrame(X[:, ::-1] + X[:, :1]).add_prefix("t")
    tables = {"a": source[:40].assign(label=y[:40]), "b": target[40:80].assign(label=y[40:80])}
    for name, table in (tables | {"source": source[80:], "target": target[80:]}).items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    pairs = {"source": "source.csv", "target": "target.csv"}
    dataset = {"kind": "files", "domains": {"a": "a.csv", "b": "b.csv"}, "pairs": pairs}
    keys = {"tasks": ["b"], "features": ["cca"], "order": "file", "replicates": 1, "label_batch": 40}
    config = write_config(tmp_path, dataset=dataset, algorithms=["PAIO"], **keys)
    [[run]] = execute_runs(config).values()
    assert "name the task with --task" in invoke_cli("fit", config, "--out", tmp_path / "model", status=1)
    invoke_cli("fit", config, "--task", "b", "--out", tmp_path / "model")
    (tmp_path / "model/snapshot.npz").unlink()
    tables["b"].to_csv(tmp_path / "new.csv", index_label="id")
    assert predict_file(tmp_path / "model", tmp_path / "new.csv")["prediction"].tolist() == run.y_pred.tolist()


def test_an_id_stays_text_in_a_spreadsheet_and_still_finds_its_row(model, tmp_path):
    make_export(7, 2).drop(columns="note").assign(order_id=["=1+1", "@a"]).to_csv(tmp_path / "a.csv", index=False)
    output = invoke_cli("predict", model, tmp_path / "a.csv", "--id", "order_id")
    assert pd.read_csv(io.StringIO(output), nrows=2)["id"].tolist() == ["'=1+1", "'@a"]
    predict_file(model, tmp_path / "a.csv", "--id", "order_id")
    assert "2 learned" in invoke_cli("update", model, tmp_path / "predictions.csv", "--label", "prediction")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("predict model north.csv", "'id' (the default of --id)"),
        ("predict model absent.csv --id order_id", "absent.csv: no such file"),
        ("predict model labels.csv --id order_id", "labels.csv: the rows lack columns that the model uses: 'age'"),
        ("predict model bad.csv --id order_id", "bad.csv, row 3, column 'age': 'old' is not a number"),
        ("predict model north.csv --id order_id --out north.csv", "is the input file"),
        ("predict model north.csv --id order_id --out p.xlsx", "must end in one of .csv"),
        ("predict model north.csv --id order_id --encoding nope", "--encoding: unknown encoding"),
        ("predict . north.csv", "not a deployment"),
        ("update model labels.csv --id order_id", "labels.csv, row 2, column 'order_id': unknown id 'x'"),
        ("update model labels.csv --id order_id --label y", "--label: unknown column 'y'"),
        ("report model --metric time", "--metric: unknown metric 'time'"),
        ("fit study.yaml --out model", "already has a deployment"),
        ("fit study.yaml --out new --task east", "--task: unknown task 'east'"),
        ("fit digits --out new", "--algorithm: name one of 'PA'"),
        ("fit codebook --out new", "needs a classification or regression config"),
    ],
)
def test_bad_input_gets_one_message(model, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "labels.csv").write_text("order_id,outcome\nx,yes\n")
    make_export(7, 3).drop(columns="note").assign(age=[1, "old", 2]).to_csv("bad.csv", index=False)
    assert message in invoke_cli(*arguments.split(), status=1)
    assert not query_journal(model)
    assert not (tmp_path / "new").exists()


def test_the_report_scores_the_stored_predictions_and_finds_reliance_and_drift(tmp_path, skip_drawing):
    (sources, source_labels), (X, y) = make_table(600, seed=1), make_table(500)
    flipped = np.where(source_labels == "yes", "no", "yes")
    labels, domain = np.where(sources.index < 400, source_labels, flipped), np.where(sources.index < 400, "good", "<b>")
    X["income"] *= 3
    with Deployment.create(tmp_path, StackOTL(), sources, labels, domain) as deployment:
        frame = run_batches(deployment, X[:400], y[:400], 50)
        deployment.predict(X[400:], range(400, 500))
        deployment.update(["never predicted"], y[:1], X[:1])
    snapshot = (tmp_path / "snapshot.npz").read_bytes()
    invoke_cli("report", tmp_path)
    tables = {path.stem: read_csv(path) for path in tmp_path.glob("report/tables/*.csv")}
    assert list(tables["rows"][0].values())[:3] == ["500", "401", "100"]
    expected = [
        frame["prediction"],
        StackOTL().fit(sources, labels, domain).predict(X[:400]),
        pd.Series(y[:400]).mode()[0],
        np.append("yes", y[49:350:50]).repeat(50),
    ]
    assert [row["Mistake (%)"] for row in tables["summary"]] == [f"{100 * np.mean(x != y[:400]):.2f}" for x in expected]
    assert tables["periods-mistakes"][1]["StackOTL"] == f"{np.sum((frame['prediction'] != y[:400])[100:200]):.2f}"
    weights = {row["Source"]: float(row["Now"]) for row in tables["sources"]}
    assert weights["good"] > 0 >= weights["<b>"]
    assert [row["Column"] for row in tables["columns"]][:2] == ["age", "plan"]
    assert [row["Column"] for row in tables["columns"] if row["Drifted"] == "yes"] == ["income"]
    assert "&lt;b&gt;" in (tmp_path / "report/index.html").read_text("utf-8")
    assert [chart.name for chart in skip_drawing] == ["stream", "window"]
    assert (tmp_path / "snapshot.npz").read_bytes() == snapshot


def test_reports_of_an_empty_deployment_of_a_matrix_and_of_text(tmp_path, skip_drawing):
    create_deployment(tmp_path / "empty").close()
    assert "Labels pending" in invoke_cli("report", tmp_path / "empty")
    X, y = make_domain("north", 300)
    table = make_export(0, 300)[["age", "note"]]
    cases = {
        "x2": (sp.csr_array(X), sp.csr_array(X + 2 * (np.arange(6) == 2))),
        "note": (table, table.assign(note="words of quite another kind")),
    }
    for name, (sources, stream) in cases.items():
        with Deployment.create(tmp_path / name, PAIO(), sources, y) as deployment:
            run_batches(deployment, stream, y, 300)
        assert "does not weight its sources" in invoke_cli("report", tmp_path / name, "--metric", "kappa_temporal")
        rows = read_csv(tmp_path / name / "report/tables/columns.csv")
        assert [row["Column"] for row in rows if row["Drifted"] == "yes"] == [name]
