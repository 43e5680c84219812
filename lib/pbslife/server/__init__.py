"""Talks to the running PBS server: bulk reads and holds, over one connection."""
