"""Removes old events and the detail of old jobs. docs/pruning.md says what goes and what stays."""
