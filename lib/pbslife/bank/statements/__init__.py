"""Statements of a month, a quarter or a year. `rows.period_statements` is the way in."""
