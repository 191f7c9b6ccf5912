"""The estimators. Each algorithm is experts, which score rows, and a combiner over them."""
