"""Fills the store from the server's logs and its present state, and enforces the bank's decisions."""
