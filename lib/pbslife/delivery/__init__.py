"""Sends events to other systems, and mail to people."""
