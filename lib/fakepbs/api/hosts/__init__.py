"""The machines that hooks run on.

An execution host is simulated: its files are in a folder of the cluster, and its programs are replies
that the test gave. The server's host is the tester's machine, but for users, file times and PBS's commands.

`model` holds the hosts, and `furniture` is what a test sees of one. `visit` is one run of one hook. The
modules `*_calls` have the stand-ins that the hook calls, and `api.host` puts them in place.
"""
