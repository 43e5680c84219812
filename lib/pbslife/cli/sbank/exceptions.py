"""Commands that are still to be written."""

from pbslife.cli.common import new_app

credit = new_app("Not yet there.")
allow = new_app("Not yet there.")
passes = new_app("Not yet there.")
