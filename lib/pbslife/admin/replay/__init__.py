"""Puts past requests to a site's hooks on a simulated server, and notes what becomes of each."""
