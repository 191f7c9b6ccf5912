"""Models from other libraries and from users, and the flag that lets a directory import them."""

import json
import random

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction import DictVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import otl_bench as otl
from otl_bench import Deployment, Incremental, TransferPipeline, evaluate_prequential
from otl_bench.deployment.description import Describer, build_model, list_imports
from otl_bench.errors import InputError
from tests.deployment.support import assert_equal_results, create_deployment, make_table, query_journal, run_batches

X, y = make_table(60)


class CoinFlip:
    def __init__(self, bias=0.5):
        self.threshold = bias

    def partial_fit(self, X, y):
        random.random()

    def predict(self, X):
        return ["yes" if random.random() + np.random.rand() > 2 * self.threshold else "no"]


def create_river_models():
    pytest.importorskip("river")
    from river import compose, forest, linear_model, optim, preprocessing

    union = compose.Select(0, 1) + preprocessing.MaxAbsScaler()
    return [
        preprocessing.StandardScaler() | linear_model.LogisticRegression(optim.Adam(0.05), l2=0.1),
        union | linear_model.PAClassifier(),
        forest.ARFClassifier(n_models=2, grace_period=10, seed=3),
    ]


def run_in_two_parts(directory, model):
    with create_deployment(directory, model) as deployment:
        frames = [run_batches(deployment, X[:30], y[:30], 10)]
    with pytest.raises(InputError, match=r"the model runs the code .*trust_code=True"):
        Deployment.open(directory)
    with Deployment.open(directory, trust_code=True) as deployment:
        return pd.concat([*frames, run_batches(deployment, X[30:], y[30:], 10, first_id=30)], ignore_index=True)


def run_backtest(model):
    return evaluate_prequential(model.fit(*make_table(120, seed=1), np.arange(120) % 2), X, y, label_batch=10)


def test_rivers_models(tmp_path):
    for index, model in enumerate(create_river_models()):
        assert_equal_results(run_in_two_parts(tmp_path / str(index), model), run_backtest(Incremental(estimator=model)))


@pytest.mark.parametrize(
    "model",
    [
        Incremental(estimator=SGDClassifier("log_loss", random_state=4)),
        otl.StackOTL(experts=["linear", "sklearn.naive_bayes:BernoulliNB"]),
        TransferPipeline(
            [
                make_column_transformer((OneHotEncoder(), ["plan"]), (SimpleImputer(), ["age", "income"])),
                FunctionTransformer(np.log1p),
                otl.PriorLogistic(),
            ]
        ),
    ],
    ids=["classifier", "expert", "steps"],
)
def test_scikit_learns_models(tmp_path, model):
    assert_equal_results(run_in_two_parts(tmp_path, model), run_backtest(clone(model)))


def test_a_step_that_takes_dicts_gets_dicts(tmp_path):
    rows = X[["age", "joined"]].to_dict("records")
    model = TransferPipeline([DictVectorizer(), otl.PriorLogistic()])
    expected = evaluate_prequential(clone(model).fit(rows[:30], y[:30]), rows[30:], y[30:], label_batch=10)
    with Deployment.create(tmp_path, model, rows[:30], y[:30]) as deployment:
        assert_equal_results(run_batches(deployment, rows[30:], y[30:], 10), expected)


@pytest.mark.parametrize("model", [CoinFlip(), SGDClassifier()], ids=["global generators", "no seed"])
def test_a_random_model_is_replayed_exactly(tmp_path, model):
    random.seed(5)
    expected_draw = random.Random(5).random()
    with create_deployment(tmp_path / "unbroken", model) as deployment:
        expected = run_batches(deployment, X, y, 10)
    assert random.random() == expected_draw
    assert run_in_two_parts(tmp_path / "reopened", model).equals(expected)
    assert expected["prediction"].nunique() == 2


def test_a_model_that_its_arguments_do_not_reproduce_is_refused(tmp_path):
    class LocalClass(CoinFlip):
        pass

    trained_forest = create_river_models()[2]
    trained_forest.learn_one({0: 1.0}, True)
    for model in GaussianNB().fit([[0], [1]], [0, 1]), CoinFlip(bias=0.9), trained_forest:
        with pytest.raises(InputError, match=f"this {type(model).__name__} has other state"):
            create_deployment(tmp_path, model)
    with pytest.raises(InputError, match="define it at the top level"):
        create_deployment(tmp_path, LocalClass())
    assert not list(tmp_path.iterdir())


def test_a_description_has_only_the_parameters_that_are_set():
    method = otl.PCA(components=np.int64(3))
    model = otl.Adapted(learner=otl.HomOTLMS(C=1, columns={"a": [range(2), 5], 3: np.ones(2, bool)}), method=method)
    description = json.loads(json.dumps(Describer().describe(model)))
    assert description["kwargs"]["method"] == {"call": "PCA", "args": [], "kwargs": {"components": 3}}
    assert repr(build_model(description)) == repr(model.set_params(method__components=3))
    assert list(list_imports(description)) == []


@pytest.mark.parametrize(
    "node",
    [
        {"call": "marker:create", "args": [], "kwargs": {}},
        {"call": "run_experiment", "args": ["digits"], "kwargs": {}},
        {"call": "StackOTL", "args": [], "kwargs": {"experts": ["default", "marker:create"]}},
        {"call": "tuple", "args": [[{"import": "marker:create"}]], "kwargs": {}},
    ],
)
def test_an_edited_definition_imports_nothing_without_the_flag(tmp_path, node):
    create_deployment(tmp_path).close()
    (tmp_path / "marker.py").write_text(f"open({str(tmp_path / 'imported')!r}, 'w')")
    [(content,)] = query_journal(tmp_path, "SELECT content FROM files WHERE name = 'definition.json'")
    definition = json.loads(content) | {"import_directory": str(tmp_path)}
    definition["model"]["kwargs"]["steps"] = [node]
    query_journal(
        tmp_path, "UPDATE files SET content = ? WHERE name = 'definition.json'", json.dumps(definition).encode()
    )
    with pytest.raises(InputError, match="--trust-code"):
        Deployment.open(tmp_path)
    assert not (tmp_path / "imported").exists()
