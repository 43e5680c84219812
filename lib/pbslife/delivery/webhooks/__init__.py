"""Delivers events to subscribers over HTTP: signed, in order and at least once."""
