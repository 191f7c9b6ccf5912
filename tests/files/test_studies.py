"""Users' files from a config to the mistake counts."""

import numpy as np
import pandas as pd
import pytest

from otl_bench import PA, TabularEncoder
from otl_bench.datasets import FileSpec, load_files
from tests.files.support import write_files, write_files_config
from tests.support import (
    DOMAINS,
    build_config_plan,
    count_config_mistakes,
    execute_runs,
    invoke_cli,
    make_domain,
    write_config,
    write_study,
)


def build_numeric_frame(domain):
    X, y = make_domain(domain)
    return pd.DataFrame(X, columns=list("abcdef")).assign(label=y)


def build_mixed_frame(domain, n_rows=60):
    rng = np.random.default_rng(sum(domain.encode()))
    frame = pd.DataFrame(
        {
            "CustomerId": 1000 + np.arange(n_rows),
            "income": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(5e4, 1e4, n_rows).round(2)),
            "rate": [f"{percent}%" for percent in rng.integers(0, 30, n_rows)],
            "plan": rng.choice(["basic", "pro plus", "None", domain, None], n_rows),
            "member": rng.random(n_rows) < 0.5,
            "joined": pd.Timestamp("2024") + pd.to_timedelta(rng.integers(0, 700, n_rows), "D"),
        }
    )
    score = (frame["plan"] == "basic") + frame["member"].astype(int) + rng.normal(0, 0.4, n_rows)
    return frame.assign(label=np.where(score > 0.7, "yes", "no"))


def write_arff(frame, path):
    types = ["integer", "numeric", "string", "string", "{False,True}", 'date "yyyy-MM-dd"', "{no,yes}"]
    header = "".join(f"@attribute {name} {kind}\n" for name, kind in zip(frame, types, strict=True))
    rows = frame.to_csv(header=False, index=False, na_rep="?").replace("pro plus", "'pro plus'")
    path.write_text(f"@relation r\n{header}@data\n{rows}")


TABLE_WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True, date_format="iso"),
    "arff": write_arff,
}


@pytest.mark.parametrize("suffix", TABLE_WRITERS)
def test_a_mixed_table_gives_the_mistakes_of_its_data_frame(tmp_path, suffix):
    frames = {}
    for domain in DOMAINS[:2]:
        TABLE_WRITERS[suffix](build_mixed_frame(domain), tmp_path / f"{domain}.{suffix}")
        build_mixed_frame(domain).to_csv(tmp_path / "frame.csv", index=False)
        frames[domain] = pd.read_csv(tmp_path / "frame.csv", keep_default_na=False)
    dataset = {"kind": "files", "domains": {domain: f"{domain}.{suffix}" for domain in frames}}
    path = write_config(tmp_path, dataset=dataset, tasks=["north"], algorithms=["PA"], order="file", replicates=1)
    target, source = (frames[domain].drop(columns="label") for domain in frames)
    y = frames["north"]["label"].to_numpy(str)
    y_pred = PA().prequential(TabularEncoder().fit(source).transform(target), y, classes=["no", "yes"])
    assert count_config_mistakes(path) == {("north", "PA"): [np.sum(y_pred != y)]}
    typed = [
        domain.X for domain in load_files({name: tmp_path / f"{name}.{suffix}" for name in frames}).domains.values()
    ]
    expected = TabularEncoder().fit(source).transform(target)
    np.testing.assert_array_equal(TabularEncoder().fit(typed[1]).transform(typed[0]), expected)


def test_a_table_with_raw_values_equals_the_matrix(tmp_path):
    expected = count_config_mistakes(write_study(tmp_path))
    contents = {name: build_numeric_frame(name).to_csv(index=False) for name in DOMAINS}
    features = [{"name": "tabular", "scale": False}]
    assert count_config_mistakes(write_files_config(tmp_path, contents, "csv", features=features)) == expected


def test_one_table_with_a_domain_column_equals_a_file_for_each_domain(tmp_path):
    contents = {name: build_numeric_frame(name).to_csv(index=False) for name in DOMAINS}
    expected = count_config_mistakes(write_files_config(tmp_path, contents, "csv"))
    table = pd.concat([build_numeric_frame(name).assign(Region=name) for name in DOMAINS]).sort_index(kind="stable")
    table.to_csv(tmp_path / "all.csv")
    dataset = {"kind": "files", "path": "all.csv", "domain": "region"}
    assert count_config_mistakes(write_config(tmp_path, dataset=dataset)) == expected


@pytest.mark.parametrize("build_frame", [build_numeric_frame, build_mixed_frame])
def test_columns_are_matched_by_name_and_absent_ones_make_a_source_heterogeneous(tmp_path, build_frame):
    frames = {name: build_frame(name) for name in DOMAINS}
    keys = {"tasks": ["north"], "algorithms": ["PAIO", "HetOTLMS"]}
    contents = {name: frame.to_csv(index=False) for name, frame in frames.items()}
    names = list(frames["south"].columns[[2, 4, 5]])
    expected = count_config_mistakes(
        write_files_config(tmp_path, contents, "csv", columns={"south": {"names": names}}, **keys)
    )
    contents["south"] = frames["south"][["label", *names[::-1]]].rename(columns=str.upper).assign(extra=7).to_csv()
    assert count_config_mistakes(write_files_config(tmp_path, contents, "csv", **keys)) == expected


def test_columns_positions_refer_to_a_wide_file_as_written(tmp_path):
    def count_mistakes(last_index):
        contents = {}
        for domain in DOMAINS[:2]:
            X, y = make_domain(domain)
            indices = [1, 2, 50, 60, 70, last_index]
            rows = (" ".join(f"{index}:{value}" for index, value in zip(indices, row, strict=True)) for row in X)
            contents[domain] = "".join(f"{label} {row}\n" for label, row in zip(y, rows, strict=True))
        keys = {"columns": {"south": {"positions": [2, 60, last_index]}}, "algorithms": ["PAIO", "HetOTLMS"]}
        return count_config_mistakes(write_files_config(tmp_path, contents, "svm", tasks=["north"], **keys))

    assert count_mistakes(2**25 - 1) == count_mistakes(80)


def test_a_weight_of_0_equals_dropping_the_row(tmp_path):
    target, source = map(build_numeric_frame, DOMAINS[:2])
    keys = {"tasks": ["north"], "features": ["tfidf"]}
    is_kept = np.arange(40) % 3 > 0
    contents = {"north": target.to_csv(), "south": source.assign(w=2.0 * is_kept).to_csv()}
    path = write_files_config(tmp_path, contents, "csv", {"weight": "w"}, **keys)
    assert build_config_plan(path).manifest.domains["south"].effective_size == pytest.approx(is_kept.sum())
    expected = count_config_mistakes(path)
    contents["south"] = source[is_kept].to_csv()
    assert count_config_mistakes(write_files_config(tmp_path, contents, "csv", **keys)) == expected


@pytest.mark.parametrize(
    ("key", "value", "key_path", "nearest"),
    [
        ("ignore", ["age", "refund_payed"], "ignore[2]", "refund_paid"),
        ("types", {"refund_payed": "numeric"}, "types.refund_payed", "refund_paid"),
        *((key, "refund_payed", key, "refund_paid") for key in ("time", "text", "weight")),
        ("classes", ["no", "yes", "yess"], "classes[3]", "yes"),
        ("positive", "yess", "positive", "yes"),
    ],
)
def test_a_name_that_matches_nothing_is_rejected_at_its_line(tmp_path, key, value, key_path, nearest):
    contents = dict.fromkeys("ab", "age,refund_paid,label\n1,0,no\n2,1,yes\n")
    output = invoke_cli("run", write_files_config(tmp_path, contents, "csv", {key: value}), "--out", tmp_path, status=1)
    assert "study.yaml, line " in output
    assert f"(dataset.{key_path})" in output
    assert f"the nearest is {nearest!r}" in output


def test_pairs_of_tables_map_the_sources_columns_to_the_targets(tmp_path):
    values = np.random.default_rng(0).normal(size=(600, 2))
    table = pd.DataFrame(np.hstack([values, values @ [[0, 2], [-1, 1]]]), columns=list("abcd"))
    table["label"] = np.sign(values[:, 0])
    parts = {
        "source": table.loc[:199, ["a", "b", "label"]],
        "target": table.loc[200:399, ["c", "d", "label"]],
        "left": table.loc[400:, ["b", "a"]],
        "right": table.loc[400:, ["d", "c"]],
    }
    write_files(tmp_path, {name: part.to_csv(index=False) for name, part in parts.items()}, "csv")
    domains, pairs = {"source": "source.csv", "target": "target.csv"}, {"source": "left.csv", "target": "right.csv"}
    dataset = {"kind": "files", "domains": domains, "pairs": pairs}
    keys = {"tasks": ["target"], "features": ["cca"], "algorithms": ["SourceOnly"], "replicates": 1}
    (run,) = execute_runs(write_config(tmp_path, dataset=dataset, **keys))["target", "SourceOnly"]
    assert np.mean(run.y_pred != run.y_true) < 0.1


def test_domains_know_the_rows_that_they_share(tmp_path):
    path = write_files(tmp_path, {"all": build_numeric_frame("north").to_csv()}, "csv")["all"]
    (tmp_path / "link.csv").symlink_to(path)
    specs = {"a": FileSpec(path, (1, 20)), "b": FileSpec(path, (20, 40)), "c": FileSpec(path, (21, 40))}
    first, *others = load_files({**specs, "d": tmp_path / "link.csv"}).domains.values()
    assert [first.count_shared_rows(other) for other in others] == [1, 0, 20]


def test_init_writes_a_mixed_table_and_overwrites_nothing(tmp_path):
    invoke_cli("init", tmp_path)
    mistakes = count_config_mistakes(tmp_path / "my-study.yaml", algorithms=("PA", "PAIO"), replicates=2)
    assert len(mistakes) == 6
    assert max(map(max, mistakes.values())) < 70
    records = load_files({"north": tmp_path / "example-data/north.csv"}, label="outcome").column_records
    assert {record.type for record in records if not record.dropped_reason} == {"numeric", "categorical", "datetime"}
    assert [record.name for record in records if record.dropped_reason] == ["customer_id"]
    assert "the file exists" in invoke_cli("init", tmp_path, status=1)
