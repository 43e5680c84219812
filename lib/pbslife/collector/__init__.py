"""Stores what the server writes and has: the loop, import, the watcher and enforcement."""
