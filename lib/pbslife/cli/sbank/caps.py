"""Commands that are still to be written."""

from pbslife.cli.common import new_app

cap = new_app("Not yet there.")
