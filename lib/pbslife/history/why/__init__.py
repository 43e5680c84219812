"""Says in plain sentences why a job waits or how it ended, what it used, and what to do next."""
