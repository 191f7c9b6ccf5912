"""Parsers: a user's file to a DataFrame or a matrix. They decide nothing about what a column means."""
