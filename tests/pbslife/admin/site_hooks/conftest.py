from tests.support.site_hooks import repository  # noqa: F401
