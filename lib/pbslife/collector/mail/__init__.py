"""Finds what the bank has to tell the managers of accounts, and writes it to them."""
