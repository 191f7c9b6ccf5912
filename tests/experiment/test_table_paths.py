"""One table gives the same predictions in a config, in a pipeline and in a bare learner."""

import numpy as np
import pandas as pd
import polars
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import otl_bench
from otl_bench import TransferPipeline, evaluate_prequential
from otl_bench._utils.hashing import derive_seed
from tests.support import execute_runs, write_config

N_ROWS = 50  # of each domain
GENERATORS = {
    "income": lambda rng, n: rng.normal(5e4, 1e4, n).round(2),
    "age": lambda rng, n: rng.integers(18, 60, n).astype(float),
    "member": lambda rng, n: rng.random(n) < 0.5,
    "plan": lambda rng, n: rng.choice(["basic", "Basic", "pro plus", "None"], n),
    "city": lambda rng, n: [f"c{index}" for index in rng.zipf(1.3, n) % 60],
    "rate": lambda rng, n: [f"{value}%" for value in rng.integers(0, 30, n)],
    "price": lambda rng, n: [f"${value:,.2f}" for value in rng.uniform(10, 9000, n)],
    "day": lambda rng, n: (pd.Timestamp("2024") + pd.to_timedelta(rng.integers(0, 700, n), "D")).astype(str),
    "review": lambda rng, n: [" ".join(row) for row in rng.choice(["good", "bad", "late", "box", "it"], (n, 7))],
    "row": lambda rng, n: np.arange(n) % N_ROWS,
}


def generate_table(seed, names, n_domains, blank_share, is_blank_in_sources):
    """The last domain is the target."""
    rng = np.random.default_rng(seed)
    n_rows = N_ROWS * n_domains
    table = pd.DataFrame(
        {"x": rng.normal(size=n_rows).round(4)} | {name: GENERATORS[name](rng, n_rows) for name in names}
    )
    labels = np.where(table["x"] + rng.normal(0, 0.5, n_rows) > 0, "yes", "no")
    table.loc[rng.integers(n_rows, size=2), "x"] = 9999.5
    for name in table.columns.difference(["row"]):
        table[name] = table[name].mask(rng.random(n_rows) < blank_share)
    if is_blank_in_sources:
        table["coupon"] = [None] * (n_rows - N_ROWS) + rng.choice(["spring", "winter"], N_ROWS).tolist()
    return table.assign(site=np.repeat(["a", "b", "target"][-n_domains:], N_ROWS), label=labels)


@pytest.mark.filterwarnings("ignore::otl_bench.errors.DroppedColumnWarning")
@settings(max_examples=40)
@given(
    seed=st.integers(0, 2**31),
    names=st.lists(st.sampled_from(list(GENERATORS)), unique=True, max_size=5),
    n_domains=st.integers(1, 3),
    blank_share=st.sampled_from([0, 0.1]),
    is_blank_in_sources=st.booleans(),
    algorithm=st.sampled_from(["PA", "PAIO", "StackOTL"]),
    label_delay=st.sampled_from([0, 5]),
)
def test_a_config_a_pipeline_and_a_bare_learner_agree(
    tmp_path_factory, seed, names, n_domains, blank_share, is_blank_in_sources, algorithm, label_delay
):
    directory = tmp_path_factory.mktemp("paths")
    generate_table(seed, names, n_domains, blank_share, is_blank_in_sources).to_csv(directory / "t.csv", index=False)
    algorithm = "StackOTL" if n_domains == 1 and algorithm == "PAIO" else algorithm
    keys = {"tasks": ["target"], "order": "file", "replicates": 1, "label_delay": label_delay, "metrics": ["roc_auc"]}
    dataset = {"kind": "files", "path": "t.csv", "domain": "site"}
    path = write_config(directory, dataset=dataset, algorithms=[algorithm], **keys)
    (run,) = execute_runs(path)["target", algorithm]

    table = pd.read_csv(directory / "t.csv", keep_default_na=False, na_values=[""])
    site, y = table.pop("site").to_numpy(), table.pop("label").to_numpy()
    parameters = {} if algorithm == "PA" else {"random_state": derive_seed(0, "target", "sources")}
    learner = getattr(otl_bench, algorithm)(**parameters)
    models = [(TransferPipeline([learner], pretrain=algorithm != "PA"), table)]
    if algorithm != "PA" or n_domains == 1:  # a bare PA cannot fit its encoder alone on the sources
        models += [
            (type(learner)(**parameters), X)
            for X in (table, polars.read_csv(directory / "t.csv").drop("site", "label"))
        ]
    for model, X in models:
        if n_domains > 1:
            model.fit(X[:-N_ROWS], y[:-N_ROWS], site[:-N_ROWS])
        result = evaluate_prequential(model, X[-N_ROWS:], y[-N_ROWS:], classes=["no", "yes"], label_delay=label_delay)
        assert np.array_equal(result.y_pred == "yes", run.y_pred)
        assert np.array_equal(result.scores, np.ravel(run.scores.decision))


@pytest.mark.parametrize("algorithm", ["PA", "KNN", "GradientBoosting", "StackOTL"])
def test_an_empty_batch_changes_no_evaluation(algorithm):
    X = generate_table(0, ["plan"], 1, 0.1, False)
    y = np.where(X.pop("label") == "yes", 1, -1)
    expected = evaluate_prequential(getattr(otl_bench, algorithm)(), X, y).scores
    model = getattr(otl_bench, algorithm)()
    scores = [evaluate_prequential(model, X[:stop], y[:stop]).scores for stop in (0, N_ROWS, 0)]
    assert np.array_equal(np.concatenate(scores), expected)


def test_columns_may_have_two_levels():
    X = generate_table(0, ["plan"], 1, 0.1, False)
    y = X.pop("label")
    nested = pd.concat({"customer": X}, axis=1)
    assert np.array_equal(otl_bench.PA().fit(nested, y).predict(nested), otl_bench.PA().fit(X, y).predict(X))
