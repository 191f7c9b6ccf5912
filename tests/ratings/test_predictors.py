import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge

from otl_bench import ClusterSmoothing, CodebookTransfer, PearsonNeighbors, UserItemBiases, WeightedLowRank
from otl_bench.ratings import neighbors
from otl_bench.ratings.codebook import assign_clusters
from otl_bench.ratings.protocol import split_ratings

PATTERN = np.array([[5.0, 1, 3], [1, 4, 5], [2, 5, 1]])
CODEBOOK = CodebookTransfer(n_user_clusters=3, n_item_clusters=3)
PREDICTORS = [CODEBOOK, PearsonNeighbors(), ClusterSmoothing(n_clusters=3), WeightedLowRank(n_iter=5), UserItemBiases()]
seeds = st.integers(0, 10**6)


def make_block_ratings(seed, n_users=30, n_items=24, density=1.0):
    """Return ratings that follow PATTERN with gaps, and the complete matrix."""
    rng = np.random.RandomState(seed)
    complete = PATTERN[rng.permutation(n_users) % 3][:, rng.permutation(n_items) % 3]
    return np.where(rng.uniform(size=complete.shape) < density, complete, np.nan), complete


def make_random_ratings(seed, n_users=12, n_items=15, density=0.6):
    rng = np.random.RandomState(seed)
    return np.where(rng.uniform(size=(n_users, n_items)) < density, rng.uniform(1, 5, (n_users, n_items)), np.nan)


def predict_by_definition(ratings, candidates, weights, n_neighbors, is_centered=True):
    """The weighted Pearson predictor of Xue et al., one user and one item at a time."""
    means = np.nanmean(ratings, axis=1)
    deviations = np.nan_to_num(candidates - means[: len(candidates), None])
    predictions = ratings.copy()
    for user, row in enumerate(ratings - means[:, None]):
        similarities = np.zeros(len(candidates))
        for other in set(range(len(candidates))) - {user}:
            shared = ~np.isnan(row) & (weights[other] > 0)
            left, right = row[shared], (weights * deviations)[other, shared]
            similarities[other] = round(left @ right / (np.linalg.norm(left) * np.linalg.norm(right) or 1), 12)
        nearest = np.argsort(-similarities, kind="stable")[:n_neighbors]
        for item in range(len(row)):
            shares = similarities[nearest].clip(min=0) * weights[nearest, item]
            if is_centered:
                predictions[user, item] = means[user] + shares @ deviations[nearest, item] / (shares.sum() or 1)
            elif shares.any():
                predictions[user, item] = shares @ candidates[nearest, item] / shares.sum()
    return predictions.clip(np.nanmin(ratings), np.nanmax(ratings))


@given(seeds, st.sampled_from([8, 12]))
def test_pearson_neighbors_follow_their_definition(seed, n_training_users):
    ratings = make_random_ratings(seed)
    training = ratings[:n_training_users]
    expected = predict_by_definition(ratings, training, 1.0 * ~np.isnan(training), n_neighbors=4)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(neighbors, "_BLOCK_SIZE", 5)
        actual = PearsonNeighbors(n_neighbors=4).predict(ratings, n_training_users)
    np.testing.assert_allclose(actual, np.where(np.isnan(ratings), expected, ratings))


@given(seeds)
def test_smoothing_with_one_cluster_follows_its_definition(seed):
    ratings = make_random_ratings(seed)
    training = ratings[:8]
    means = np.nanmean(training, axis=1, keepdims=True)
    item_deviations = np.nansum(training - means, axis=0) / (~np.isnan(training)).sum(axis=0).clip(min=1)
    smoothed = np.where(np.isnan(training), means + item_deviations, training)
    expected = predict_by_definition(ratings, smoothed, np.where(np.isnan(training), 0.35, 0.65), n_neighbors=4)
    actual = ClusterSmoothing(n_clusters=1, n_neighbors=4).predict(ratings, 8)
    np.testing.assert_allclose(actual, np.where(np.isnan(ratings), expected, ratings))


def test_smoothing_finds_the_user_clusters():
    ratings, complete = make_block_ratings(0, density=0.6)
    errors = [abs(ClusterSmoothing(n_clusters=n, n_neighbors=3).predict(ratings) - complete).mean() for n in (10, 1)]
    assert errors[0] < 0.7 * errors[1]


def test_weighted_low_rank_recovers_a_low_rank_matrix():
    ratings, complete = make_block_ratings(0, density=0.7)
    np.testing.assert_allclose(WeightedLowRank(rank=3, n_iter=300).predict(ratings), complete, atol=1e-3)


def test_biases_equal_ridge_regression_on_indicators():
    ratings = make_random_ratings(0)
    is_observed = ~np.isnan(ratings.ravel())
    X = np.hstack([np.eye(12).repeat(15, axis=0), np.tile(np.eye(15), (12, 1))])
    mean = np.nanmean(ratings)
    ridge = Ridge(2.0, fit_intercept=False).fit(X[is_observed], ratings.ravel()[is_observed] - mean)
    actual = UserItemBiases(penalty=2.0).predict(ratings).ravel()[~is_observed]
    np.testing.assert_allclose(actual, mean + ridge.predict(X[~is_observed]), atol=1e-5)


def test_the_codebook_holds_the_block_means_of_the_source():
    codebook = clone(CODEBOOK).fit(make_block_ratings(0)[1]).codebook_
    np.testing.assert_allclose(np.sort(codebook, axis=None), np.sort(PATTERN, axis=None))


@given(seeds)
def test_no_single_reassignment_lowers_the_squared_error(seed):
    ratings = make_random_ratings(seed)
    users, items = assign_clusters(ratings, PATTERN, 50, np.random.RandomState(seed))
    user_errors = np.nansum((ratings[:, None] - PATTERN[:, items]) ** 2, axis=2)
    item_errors = np.nansum((ratings.T[:, None] - PATTERN[users].T) ** 2, axis=2)
    for errors, clusters in [(user_errors, users), (item_errors, items)]:
        np.testing.assert_allclose(errors[np.arange(len(clusters)), clusters], errors.min(axis=1), atol=1e-4)


def test_codebook_transfer_averages_the_neighbors_in_the_filled_matrix(monkeypatch):
    ratings = make_random_ratings(0)
    ratings[0, :2] = 1, 5
    model = clone(CODEBOOK).set_params(n_neighbors=4).fit(make_block_ratings(0)[1])
    users, items = np.arange(12) % 3, np.arange(15) % 3
    monkeypatch.setattr("otl_bench.ratings.codebook.assign_clusters", lambda *_: (users, items))
    filled = np.where(np.isnan(ratings), model.codebook_[users][:, items], ratings)
    expected = predict_by_definition(filled, filled[:8], np.ones((8, 15)), n_neighbors=4, is_centered=False)
    np.testing.assert_allclose(model.predict(ratings, 8), np.where(np.isnan(ratings), expected, ratings))


def test_a_shared_pattern_transfers_and_a_shuffled_codebook_does_not():
    errors = {False: [], True: []}
    for seed in range(8):
        ratings, complete = make_block_ratings(100 + seed, density=0.3)
        for is_shuffled, seed_errors in errors.items():
            model = clone(CODEBOOK).set_params(n_neighbors=5, shuffle_codebook=is_shuffled, random_state=seed)
            seed_errors.append(abs(model.fit(make_block_ratings(seed)[1]).predict(ratings) - complete).mean())
    assert np.median(errors[False]) < 0.5 * np.median(errors[True])


@pytest.mark.parametrize("predictor", PREDICTORS, ids=str)
def test_sparse_input_with_a_zero_rating_equals_dense_input(predictor):
    ratings = make_random_ratings(1).round() - 3
    ratings[3] = ratings[:, 4] = np.nan
    coordinates = np.nonzero(~np.isnan(ratings))
    model = clone(predictor).fit(make_block_ratings(0)[1])
    predictions = model.predict(sp.csr_array((ratings[coordinates], coordinates), ratings.shape))
    assert np.array_equal(predictions, model.predict(ratings))
    assert np.array_equal(predictions[coordinates], ratings[coordinates])
    assert abs(predictions).max() <= 2


def test_the_codebook_follows_the_rating_scale_of_the_target():
    ratings = make_random_ratings(2)
    model = clone(CODEBOOK).fit(make_block_ratings(0)[1])
    np.testing.assert_allclose(model.predict(20 * ratings + 3), 20 * model.predict(ratings) + 3)


@pytest.mark.parametrize(
    ("ratings", "message"),
    [
        ([[5, 0], [0, 1]], "has zeros but no NaN"),
        ([1, 2], "must be a matrix of users × items"),
        ([[np.inf, 1]], "contains infinity"),
        ([[np.nan]], "has no rating"),
        (sp.coo_array(([1, 2], ([0, 0], [0, 0]))), "more than one rating"),
        (sp.csr_array((10**5, 10**5)), "exceed the limit"),
    ],
)
def test_invalid_ratings_are_refused(ratings, message):
    with pytest.raises(ValueError, match=message):
        UserItemBiases().predict(ratings)


def test_codebook_transfer_requires_a_source():
    with pytest.raises(NotFittedError):
        CodebookTransfer().predict([[1, 2]])
    with pytest.raises(ValueError, match="at least 2 distinct ratings"):
        CodebookTransfer().fit([[3, 3]])


@given(seeds, st.integers(1, 5))
def test_a_split_reveals_the_given_ratings_and_holds_out_the_rest(seed, n_given):
    ratings = make_random_ratings(seed)
    split, larger = (split_ratings(ratings, 5, 4, n, np.random.RandomState(seed)) for n in (n_given, n_given + 1))
    expected = np.vstack([ratings[:5], ratings[-4:]])
    assert np.isnan(split.observed[split.is_held_out]).all()
    assert not split.is_held_out[:5].any()
    assert not (larger.is_held_out & ~split.is_held_out).any()
    revealed_counts = (~np.isnan(split.observed[5:])).sum(axis=1)
    assert np.array_equal(revealed_counts, (~np.isnan(ratings[-4:])).sum(axis=1).clip(max=n_given))
    split.observed[split.is_held_out] = split.held_out_ratings
    np.testing.assert_array_equal(split.observed, expected)
