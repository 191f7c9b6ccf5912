"""Numerical groundwork for features and learners: checked rows, compiled primitives, kernel matrices."""
