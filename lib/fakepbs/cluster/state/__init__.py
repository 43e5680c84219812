"""What a simulated server keeps. `server.Server` holds all of it."""
