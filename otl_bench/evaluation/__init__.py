"""Prequential evaluation, metrics, statistics and hyperparameter search."""
