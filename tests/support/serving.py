"""A real server on loopback, and a small site with two users whose doings are entangled."""

import threading
import time
from contextlib import contextmanager
from uuid import uuid4

import requests

from pbslife.api import tokens
from pbslife.api.server import Server
from pbslife.config import parse_config
from pbslife.events import types
from pbslife.events.model import HookData, hook_event
from tests.support.bank import DAY, HOUR, START, Bank, began, confirmed, queued, record, whole_job
from tests.support.receiver import wait_for


class Api:
    def __init__(self, store, server):
        self.store, self.server, self.url = store, server, server.url

    def token(self, role, user=None, name=None, **fields):
        token = tokens.Token(name or uuid4().hex, role, user, int(time.time()), **fields)
        with self.store.write() as connection:
            return tokens.create_token(connection, token)

    def request(self, target, authorization=None, method="GET", headers=(), **options):
        with requests.Session() as session:
            session.trust_env = False
            headers = {"Authorization": authorization, **dict(headers)}
            return session.request(method, self.url + target, headers=headers, timeout=30, **options)

    def caller(self, role, user=None, **fields):
        """A function that gets a target, with a new token."""
        token = self.token(role, user, **fields)
        return lambda target, **options: self.request(target, f"Bearer {token}", **options)


@contextmanager
def serving(store, **settings):
    config = parse_config({"timezone": "UTC", "serve": {"port": 0, **settings}})
    config.require("serve")
    server = Server(store, config)
    thread = threading.Thread(target=server.serve_forever, daemon=True)
    thread.start()
    try:
        wait_for(lambda: server.started)
        yield Api(store, server)
    finally:
        server.stop()
        thread.join()


def asked(kind, subject, at, requestor, attributes, previous=()):
    data = HookData(requestor, "login1", attributes, dict(previous))
    unique = repr((kind, subject, data)).encode()
    return hook_event(
        cluster="mars", type=kind, subject=subject, time=at, position=at, data=data, unique=unique
    )


def reservation(subject, at, user, account):
    begin = began(subject, at, at + HOUR, 2, cpus=4, account=account)
    return [
        record(at, "U", subject, f"requestor={user}@login1"),
        confirmed(subject, at + 1, at + HOUR, 2, cpus=4),
        record(begin.time, "B", subject, begin.body.replace("owner=alice", f"owner={user}")),
    ]


def fill_site(store, first="alice", second="bob"):
    """`first` works in the account chem, and `second`, unless None, in `classified`.

    Whatever belongs to `second` has the word classified in it.
    """
    bank = Bank(store)
    bank.create("chem", 1000, members=[first])
    own = {"user": first, "account": "chem"}
    bank.feed(
        asked(types.JOB_SUBMIT_REQUESTED, None, START, first, {"Job_Name": "plain"}),
        *whole_job("1.mars", START, 1, cpus=2, more="jobname=plain", **own),
        queued("2[].mars", START + 5, more="array_indices=1-3", **own),
        *whole_job("2[1].mars", START + 9, 1, **own)[1:],
        *reservation("R3.mars", START + 20, first, "chem"),
    )
    if second is not None:
        bank.create("classified", 777, members=[second])
        other = {"user": second, "account": "classified", "more": "jobname=classified"}
        theirs = {"euser": second, "Job_Name": "classified", "Account_Name": "classified"}
        bank.feed(
            asked(types.JOB_SUBMIT_REQUESTED, None, START + 30, second, {"Job_Name": "classified"}),
            *whole_job("4.mars", START + 30, 3, cpus=7, **other),
            # PBS runs the hook before it checks that the job is the requestor's.
            asked(types.JOB_ALTER_REQUESTED, "4.mars", START + 31, first, {"Job_Name": "mine"}, theirs),
            record(START + 32, "D", "4.mars", f"requestor={first}@login1"),
            queued("5[].mars", START + 40, **other | {"more": "jobname=classified array_indices=1-2"}),
            *reservation("R6.mars", START + 50, second, "classified"),
            *whole_job("7.mars", START + 2 * HOUR, 0.5, queue="R6", **other),
            asked("site.classified", "1.mars", START + 60, first, {"note": "classified"}),
            *whole_job("1.mars", START + 9 * DAY, 1, **other),
        )
    bank.feed(*whole_job("8.mars", START + 10 * DAY, 2, **own))
    return bank
