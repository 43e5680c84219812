"""Keeps messages in the store until a mail server has taken them. `collector.mail` writes them."""
