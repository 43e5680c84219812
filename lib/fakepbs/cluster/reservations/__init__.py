"""A reservation's life, from pbs_rsub to the end of its last occurrence."""
