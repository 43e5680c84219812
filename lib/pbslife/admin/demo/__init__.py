"""Simulated clusters, played through the real hooks, bank and collector: a small `day`, and a `centre`."""

from pbslife.admin.demo.day import run_demo
from pbslife.admin.demo.folder import STORE

__all__ = ["STORE", "run_demo"]
