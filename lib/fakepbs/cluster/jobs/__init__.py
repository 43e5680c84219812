"""A job's life, from qsub to the history."""
