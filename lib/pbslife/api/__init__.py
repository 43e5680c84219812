"""The read-only HTTP API, and its client for login nodes."""
