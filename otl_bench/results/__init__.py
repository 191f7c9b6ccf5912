"""Typed run records, and the store that persists them."""
