"""Sends events to other systems."""
