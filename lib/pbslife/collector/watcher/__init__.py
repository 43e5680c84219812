"""Compares the history with what the server has, and turns each difference into an event.

The logs tell what happened, but not all of it: PBS writes no record of qorder, of deleting a range of queued
subjobs or, with job history off, of a move to another server. A fault can lose any other record.
"""
