"""Queries on the history. `model` has the interface, and `sql_history` answers from a store."""
