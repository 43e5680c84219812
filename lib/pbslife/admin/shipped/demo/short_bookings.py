"""A resvsub hook of the demo's centre: a user may reserve nodes for at most a day."""

import pbs

from pbslife.hook import effective_resources

event = pbs.event()
if event.requestor != "root" and (effective_resources().walltime_seconds or 0) > 86400:
    event.reject("A reservation can last at most 24 hours. Ask the help desk for a longer one.")
