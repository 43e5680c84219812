"""A site's own hooks: from a manifest to the server, and from a fault back to a test."""
