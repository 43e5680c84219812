"""The portal. It has no authority of its own: it asks what the commands ask, as the user who runs it."""
