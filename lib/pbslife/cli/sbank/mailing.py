"""Commands that are still to be written."""

from pbslife.cli.common import new_app

mail = new_app("Not yet there.")
