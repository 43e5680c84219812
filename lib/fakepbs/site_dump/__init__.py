"""A real site's configuration, read from what its PBS commands print."""

from fakepbs.site_dump.site import Site

__all__ = ["Site"]
