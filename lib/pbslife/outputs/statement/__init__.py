"""Writes statements as text, CSV and a page to print. `documents` is the way in."""
