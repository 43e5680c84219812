"""The scheduler, which chooses nodes for jobs and reservations."""
