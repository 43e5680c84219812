"""Follows a portal's links without knowing its pages, on a site where each user has their own words."""

import time
from collections import Counter, deque
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from bs4 import BeautifulSoup

from pbslife.store.database import Store
from tests.support.bank import DAY, HOUR, Bank, began, confirmed, ended, queued, record, started, whole_job
from tests.support.login_node import USERS
from tests.support.people import Person


class Side(NamedTuple):
    """All that is a user's has `word` in its name, or an id that begins with `number`."""

    user: str
    word: str
    number: str

    def id(self, last, kind=""):
        return f"{kind}{self.number}{last}.mars"


SIDES = (Side(USERS[0], "kestrel", "8111000"), Side(USERS[1], "narwhal", "8222000"))
COLLEAGUE = Side("colleague", "pangolin", "8333000")
"""Works in an account of each side. They may see that, but not the jobs."""


def fill_two_sides(location):
    """Each user is the PI of WORD and the accounts below it, and only a member of WORD-club."""
    now = int(time.time())
    admin = Person(PBSLIFE_STORE=str(location))
    with Store(location, create=True) as store:
        bank = Bank(store, now - 40 * DAY)
        for place, side in enumerate(SIDES):
            word, club = side.word, f"{side.word}-club"
            bank.create(word, 5000, members=[side.user])
            bank.create(f"{word}-sub", 300, parent=word, members=[side.user, f"{word}-student"])
            bank.create(f"{word}-lab", 200, parent=word, members=[])
            bank.create(club, 900, members=[side.user, COLLEAGUE.user])
            admin(f"project modify -a {word} --pi {side.user}")
            admin(f"cap -a {word}-sub -u {word}-student -t 50")
            admin(f"deposit -a {word} -t 7 -r {word}-grant")
            events = _doings(side, word, now)
            events += _doings(COLLEAGUE._replace(number=f"{COLLEAGUE.number}{place}"), club, now)
            events += whole_job(side.id(8), now - 2 * DAY, 1, user=side.user, account=club)
            bank.feed(*sorted(events, key=lambda event: event.time))


def _doings(side, account, now):
    own = {"user": side.user, "account": account, "more": f"jobname={side.word}-job"}
    array = own | {"more": f"{own['more']} array_indices=1-3"}
    failed = ended(side.id(2), now - DAY, 1, **own)
    held, start = side.id(7, "R"), now - 3 * HOUR
    begin = began(held, start, start + HOUR, 9, account=account, more=f"name={side.word}-course")
    return [
        *whole_job(side.id(1), now - 35 * DAY, 2, cpus=4, **own),
        *whole_job(side.id(2), now - DAY, 1, **own)[:2],
        record(failed.time, "E", side.id(2), failed.body.replace("Exit_status=0", "Exit_status=1")),
        queued(side.id(3), start, walltime=9, **own),
        started(side.id(3), start, walltime=9, **own),
        queued(side.id(4), now - HOUR, **own),
        queued(side.id("5[]"), start, **array),
        *whole_job(side.id("5[1]"), start + 9, 1, **own)[1:],
        record(start, "U", held, f"requestor={side.user}@login1"),
        confirmed(held, start + 1, start + HOUR, 9),
        record(begin.time, "B", held, begin.body.replace("owner=alice", f"owner={side.user}")),
    ]


class Form(NamedTuple):
    method: str
    action: str
    fields: tuple[tuple[str, str], ...]
    """As they come, with the first choice of each menu and the first button."""


def forms_in(html, address):
    for form in html.select("form"):
        fields = {}
        for one in form.select("[name]"):
            chosen = (one.find("option", selected=True) or one.option or one) if one.name == "select" else one
            fields.setdefault(one["name"], chosen.get("value", ""))
        action = form.get("action") or urlsplit(address).path
        yield Form(form.get("method", "get").upper(), action.partition("#")[0], tuple(fields.items()))


def parsed(reply):
    is_html = reply.headers.get("Content-Type", "").startswith("text/html")
    return BeautifulSoup(reply.text if is_html else "", "html.parser")


def crawl(get, *starts):
    """The reply at each address, and all forms. Of links that differ only in values, two are followed."""
    replies, forms, kinds, waiting = {}, set(), Counter(), deque(starts)
    while waiting:
        address = waiting.popleft()
        parts = urlsplit(address)
        names = frozenset(name for name, _ in parse_qsl(parts.query))
        # Filters combine without end, so a link must bring a new path or a parameter that is new there.
        wanted = [(parts.path, name) for name in names or [None] if kinds[parts.path, name] < 2]
        if address in replies or not wanted:
            continue
        kinds.update(wanted)
        reply = replies[address] = get(address)
        html = parsed(reply)
        forms.update(forms_in(html, address))
        found = [one.get("href") or one.get("src") for one in html.select("[href], [src]")]
        for link in filter(None, (*found, reply.headers.get("Location"))):
            if not link.startswith(("#", "mailto:")):
                assert link.startswith(("/", "?")) and not link.startswith("//"), f"{address} links to {link}"
                waiting.append((parts.path * link.startswith("?") + link).partition("#")[0])
    return replies, forms
