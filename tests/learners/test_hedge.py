import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from otl_bench import HetOTLMS, HomOTLMS
from otl_bench.learners.hedge import SIGNS, Hedge
from tests.learners.test_definitions import SOURCE_MASKS, make_task


class RecordingExpert:
    def __init__(self, expert):
        self.expert = expert

    def run(self, rows, labels):
        self.scores = self.expert.run(rows, labels) if hasattr(self.expert, "run") else self.expert[:, None]
        return self.scores


def assert_loss_bound(hedge, y):
    """Inequality 6: Σₜ Σᵢ pᵢzᵢ ≤ (ln k + M·ln(1/β))/(1 − β), where M counts the best expert's mistakes."""
    is_mistake = np.hstack([expert.scores for expert in hedge.experts]) * y[:, None] < 0
    beta = np.exp(-hedge.learning_rate)
    bound = (np.log(is_mistake.shape[1]) + is_mistake.sum(axis=0).min() * np.log(1 / beta)) / (1 - beta)
    assert (hedge.history * is_mistake).sum() <= bound


@given(st.integers(0, 10**6), st.sampled_from([None, 0.1, 0.9]))
def test_the_bound_of_theorem_1(seed, beta):
    X_source, y_source, domain, X, y = make_task(seed)
    model = HomOTLMS(horizon=len(y), beta=beta).fit(X_source, np.where(domain, y_source, -y_source), domain)
    model.expert_.experts = list(map(RecordingExpert, model.expert_.experts))
    model.prequential(X, y)
    assert_loss_bound(model.expert_, y)


@given(st.integers(0, 10**6), st.sampled_from([None, 0.1, 0.9]))
def test_the_bound_of_theorem_2_on_both_levels(seed, beta):
    X_source, y_source, domain, X, y = make_task(seed)
    model = HetOTLMS(horizon=len(y), columns=SOURCE_MASKS, beta1=beta, beta2=beta).fit(X_source, y_source, domain)
    hedges = [model.expert_, *model.expert_.experts]
    for hedge in hedges:
        hedge.experts = list(map(RecordingExpert, hedge.experts))
    model.prequential(X, y)
    for hedge in hedges:
        assert_loss_bound(hedge, y)


@given(st.integers(0, 10**6), st.integers(2, 9), st.floats(0.05, 0.99))
def test_the_bound_for_experts_of_any_quality(seed, n_experts, beta):
    rng = np.random.RandomState(seed)
    hedge = Hedge([RecordingExpert(rng.normal(rng.normal(), size=500)) for _ in range(n_experts)], SIGNS, beta, None)
    hedge.run(None, np.ones(500, np.intp))
    assert_loss_bound(hedge, np.ones(500))


def test_a_million_rows_underflow_no_weight():
    """One expert is wrong 400,000 times in a row, and still dominates once its cumulative loss is the lower one."""
    correct_later = np.repeat([-1.0, 1.0], [400_000, 600_000])
    hedge = Hedge([RecordingExpert(correct_later), RecordingExpert(-correct_later)], SIGNS, 0.5, None)
    votes = hedge.run(None, np.ones(10**6, np.intp))
    np.testing.assert_allclose(hedge.history.sum(axis=1), 1)
    assert (votes[800_001:] > 0).all()
    assert (votes[400_000:800_000] < 0).all()
