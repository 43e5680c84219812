"""A centre whose admin types commands on the store, and whose users type them on a login node."""

import json
import os
import shlex
from contextlib import contextmanager
from unittest import mock

from pbslife.api import tokens
from tests.support import cli
from tests.support.bank import Bank
from tests.support.serving import serving


class Person:
    """A call must succeed, and gives what was printed. A line is sbank's unless it begins with pbslife."""

    def __init__(self, **environment):
        self.environment = {"PBS_CONF_FILE": "/nonexistent", "TZ": "UTC", **environment}

    def run(self, line):
        words = shlex.split(line)
        with mock.patch.dict(os.environ, self.environment):
            return cli.run(*words) if words[0] == "pbslife" else cli.run("sbank", *words)

    def __call__(self, line):
        reply = self.run(line)
        assert reply.returncode == 0, reply.stderr
        return reply.stdout

    def rows(self, line, *columns):
        rows = json.loads(self(line + " --format json"))
        if len(columns) == 1:
            return [row[columns[0]] for row in rows]
        return [tuple(row[name] for name in columns) for row in rows] if columns else rows

    def refusal(self, line):
        reply = self.run(line)
        assert (reply.returncode != 0, reply.stdout) == (True, "")
        return reply.stderr


class Centre:
    def __init__(self, api, bank, location, folder):
        self.api, self.bank, self._folder = api, bank, folder
        self.admin = Person(PBSLIFE_STORE=location, SUDO_USER="ada")

    def user(self, name, role=tokens.USER_WRITER):
        secret, settings = (self._folder / f"{name}.{role}.{suffix}" for suffix in ("token", "toml"))
        if not secret.exists():
            secret.write_text(self.api.token(role, name, name=f"{name}.{role}"))
            settings.write_text(f'[client]\nurl = "{self.api.url}"\ntoken_file = "{secret}"\n')
        return Person(PBSLIFE_CONFIG=str(settings))


@contextmanager
def running_centre(store, location, folder, **settings):
    """pia manages science, with chem and bio below it. bob is a member of chem, and of `classified`."""
    bank = Bank(store)
    bank.create("science", 1000, members=[])
    bank.create("chem", 300, parent="science", members=["alice"])
    bank.create("bio", 200, parent="science", members=[])
    bank.create("classified", 777, members=["bob"])
    with serving(store, **{"writes": True} | settings) as api:
        centre = Centre(api, bank, location, folder)
        centre.admin("project useradd -a chem -u bob --nosetdefault")
        centre.admin("project modify -a science --pi pia")
        yield centre
