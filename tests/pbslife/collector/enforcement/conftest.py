from tests.support.gate import hook_faults, site  # noqa: F401
