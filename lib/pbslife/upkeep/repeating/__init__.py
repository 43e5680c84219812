"""Finds what admins did between a backup and the store that it replaces, and does that again."""
