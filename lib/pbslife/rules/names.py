"""Names that PBS uses both in hook events and in its logs."""

RESOURCE_PREFIX = "Resource_List."
SERVER_DAEMONS = ("Server", "PBS_Server", "Scheduler")
"""The requestors of what the server and the scheduler do on their own account."""
