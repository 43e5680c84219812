"""What admins ask of the service itself: its load, its hooks, its collectors and its subscribers."""
