"""Looks after a store over the years: upgrading it, restoring it, and retiring a cluster."""
