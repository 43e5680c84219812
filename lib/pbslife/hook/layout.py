"""The names of the files that the hooks share with the collector and `pbslife deploy`, below PBS_HOME."""

FOLDER = "/server_priv/pbslife"

# Inside FOLDER.
LIBRARY = "lib"
SETTINGS = "settings"
SPOOL = "spool"
LOSSES = "losses"
ENFORCING = "enforcing"
CHARGING = "charging"
WATCHED = "watched"
"""It has a folder for each watched hook, with the files of `watch.counts`."""

# Inside SPOOL: the one file that hooks append to.
CURRENT = "current.jsonl"

LOG_PREFIX = "pbslife: "
"""Begins each line that the hooks write to the server's log. All of them report something wrong."""

WATCHED_HEADING = "# pbslife: a watched hook.\n"
"""The first line of the script that PBS has for such a hook."""
