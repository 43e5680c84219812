"""What the site's hooks share. The server's Python can be as old as 3.6, with only the standard library."""

MAX_HOURS = 24
