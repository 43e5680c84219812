"""What qmgr does to the server, its queues, nodes, resources and hooks."""
