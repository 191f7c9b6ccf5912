import numpy as np

from otl_bench._numeric.elementary import apply_exp_inplace, apply_log_inplace


def test_exp_is_accurate_down_to_subnormal_results():
    values = np.append(-np.geomspace(1e-12, 800, 5000), [0, -np.inf])
    actual = values.copy()
    apply_exp_inplace(actual)
    np.testing.assert_allclose(actual, np.exp(values), rtol=5e-16, atol=1e-323)


def test_log_is_accurate_over_the_range_of_floats():
    values = np.geomspace(1e-300, 1e300, 5001)
    actual = values.copy()
    apply_log_inplace(actual, len(actual))
    np.testing.assert_allclose(actual, np.log(values), rtol=0, atol=1e-10)
