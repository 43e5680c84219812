"""Lifecycle events, job history and an allocation bank for OpenPBS and PBS Professional."""

__version__ = "0.2.0"
