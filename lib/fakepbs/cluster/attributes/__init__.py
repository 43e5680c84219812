"""Checks the attributes that clients send, and lists those that the server shows."""
