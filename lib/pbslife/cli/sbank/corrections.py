"""Commands that are still to be written."""

from pbslife.cli.common import new_app

amend = new_app("Not yet there.")
void = new_app("Not yet there.")
move = new_app("Not yet there.")
reprice = new_app("Not yet there.")
