"""The types and roles of a table's columns, and its classes."""
