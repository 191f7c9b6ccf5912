"""Rating files and configs, from the input to the report."""

import numpy as np
import pytest
import scipy.sparse as sp

from otl_bench import run_experiment
from otl_bench.errors import InputError
from otl_bench.ratings import datasets
from otl_bench.ratings.reader import read_ratings
from tests.ratings.test_predictors import make_block_ratings
from tests.support import execute_config, execute_runs, invoke_cli, needs_shared, read_csv, write_config

CODEBOOK = {"name": "CBT", "n_user_clusters": 3, "n_item_clusters": 3, "label": "CBT"}


def write_ratings(path, ratings):
    lines = [f"u{user:02},i{item:02},{ratings[user, item]:g}\n" for user, item in np.argwhere(~np.isnan(ratings))]
    path.write_text("user,item,rating\n" + "".join(lines))


def write_rating_study(directory, dataset=(), **keys):
    write_ratings(directory / "target.csv", make_block_ratings(1, density=0.6)[0])
    write_ratings(directory / "source.csv", make_block_ratings(2, density=0.95)[0])
    dataset = {"kind": "ratings", "path": "target.csv", "source": "source.csv", "min_ratings": 5, **dict(dataset)}
    defaults = {"training_users": 20, "test_users": 10, "given": [3, 6], "algorithms": [CODEBOOK, "PCC", "Biases"]}
    return write_config(directory, dataset=dataset, **defaults | keys)


def test_the_reader_keeps_identifiers_as_text_and_zero_as_a_rating(tmp_path):
    path = tmp_path / "ratings.csv"
    path.write_text("Export\nnote;Book;Reader;Stars\nx;007;NA;4,5\n;7;NA;0\n;7;ann;\n;7;bob;-1\n")
    table = read_ratings(path, user="reader", item="book", rating="stars")
    assert table.toarray().tolist() == [[4.5, 0], [0, -1]]
    assert table.nnz == 3


def test_identifiers_are_compared_in_unicode_normal_form_and_by_case(tmp_path):
    (tmp_path / "ratings.csv").write_text("user,item,rating\nJos\u00e9,ab,1\nJose\u0301,Ab,2\n", "utf-8")
    assert read_ratings(tmp_path / "ratings.csv").toarray().tolist() == [[2, 1]]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,x,1\nb,x,2\na,x,3\n", "row 4: the same user and item as in row 2"),
        ("a,x,1\n,y,2\n", "row 3, column 'user': the value is missing"),
        ("a,x,1\nb,y,good\n", "row 3, column 'rating'.*'good'"),
        ("a,x,\nb,y,NA\n", "the column 'rating' has no rating"),
    ],
)
def test_the_reader_names_the_invalid_row(tmp_path, rows, message):
    (tmp_path / "ratings.csv").write_text("user,item,rating\n" + rows)
    with pytest.raises(InputError, match=message):
        read_ratings(tmp_path / "ratings.csv")


def test_the_densest_block_is_found_among_sparse_users_and_items():
    ratings = np.eye(12)
    ratings[np.ix_([1, 4, 5, 9], [0, 2, 7, 11])] = 5
    assert datasets.select_densest_block(sp.csr_array(ratings), size=4).tolist() == [[5] * 4] * 4


def test_movielens_runs_on_a_synthetic_file_of_its_format(tmp_path, monkeypatch):
    rng = np.random.RandomState(0)
    rows = [
        (user, item + 1, 1 + (user + item) % 5, 881250949)
        for user in range(1, 701)
        for item in rng.choice(1100, 40 if user % 4 == 0 else 50, replace=False)
    ]
    np.savetxt(tmp_path / "u.data", rows, "%d", "\t")
    monkeypatch.setattr(datasets, "fetch_rating_file", {"movielens": tmp_path / "u.data"}.get)
    ratings = datasets.load_movielens()
    assert ratings.shape == (500, 1000)
    assert (~np.isnan(ratings)).sum(axis=1).mean() > 45
    selection = ["--task", "100 users, given 5", "--algorithm", "PCC", "--replicates", 1]
    output = invoke_cli("run", "codebook-movielens", "--out", tmp_path, "--jobs", 1, *selection)
    assert "0.930" in output


def test_a_rating_table_runs_through_the_store_and_the_report(tmp_path):
    path = write_rating_study(tmp_path, metrics=["mae", "rmse"])
    runs = run_experiment(path, tmp_path / "out", n_jobs=1)
    records = execute_runs(path)["20 users, given 6", "CBT"]
    stored = runs[(runs["task"] == "20 users, given 6") & (runs["algorithm"] == "CBT")]
    np.testing.assert_allclose(stored["mae"], [abs(run.y_true - run.y_pred).mean() for run in records], atol=1e-4)
    assert len(runs) == len(read_csv(tmp_path / "out" / "study" / "runs.csv")) == 18
    output = invoke_cli("run", path, "--out", tmp_path / "out", "--jobs", 1)
    assert "18 are stored" in output
    assert "Published" not in output


def test_no_prediction_depends_on_a_held_out_rating(tmp_path):
    algorithms = [CODEBOOK, "PCC", "CBS", {"name": "WLR", "n_iter": 5}, "Biases"]
    path = write_rating_study(tmp_path, algorithms=algorithms, given=3, replicates=1)
    ratings = make_block_ratings(1, density=0.6)[0]
    ratings += np.random.RandomState(0).permutation(ratings.size).reshape(ratings.shape) / 1024  # all distinct
    write_ratings(tmp_path / "target.csv", ratings)
    before = execute_runs(path)
    held_out = next(iter(before.values()))[0].y_true
    ratings[np.isclose(ratings[..., None], held_out, rtol=0, atol=1e-4).any(axis=-1)] = 9
    write_ratings(tmp_path / "target.csv", ratings)
    for key, (run,) in execute_runs(path).items():
        assert (run.y_true == 9).all()
        assert np.array_equal(run.y_pred, before[key][0].y_pred)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"algorithms": ["PA"]}, "unknown rating predictor 'PA'"),
        ({"algorithms": [{"name": "CBT", "n_neighbours": 3}]}, "the nearest is 'n_neighbors'"),
        ({"algorithms": ["PCC", "PCC"]}, "given twice"),
        ({"metrics": ["mistakes"]}, "unknown metric"),
        ({"training_users": 25}, "exceed the 30 users that have `min_ratings` ratings"),
        ({"dataset": {"min_ratings": 99}}, "exceed the 0 users"),
        ({"given": 24}, "holds out none"),
        ({"dataset": {"rating": "ratings"}}, "the nearest is 'rating'"),
        ({"dataset": {"item": "user"}}, "is given for two"),
        ({"dataset": {"path": "absent.csv"}}, "absent.csv"),
        ({"dataset": {"source": "./target.csv"}}, "would reveal the held-out ratings"),
    ],
)
def test_an_invalid_config_is_refused_with_its_line(tmp_path, keys, message):
    output = invoke_cli("run", write_rating_study(tmp_path, **keys), "--out", tmp_path / "out", status=1)
    assert message in output
    assert "study.yaml, line" in output
    assert not (tmp_path / "out" / "study").exists()


@needs_shared
def test_book_crossing_is_near_the_published_error_and_the_controls_bracket_it():
    task = "300 users, given 15"
    results = execute_config("codebook", tasks=(task,), algorithms=("CBT", "CBT (shuffled)", "Biases"), replicates=2)
    errors = {label: cell.get_values("mae").mean() for label, cell in results.get_cells(task).items()}
    assert errors["CBT"] == pytest.approx(0.574, abs=0.05)
    assert errors["Biases"] < errors["CBT"] < errors["CBT (shuffled)"]
