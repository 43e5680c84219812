"""Two Unix users each type `pbslife web` on a login node, and neither finds anything of the other's.

It knows no page: it follows links, sends the forms that it meets, and reads the app's URL map.
"""

import re
import time
from collections import defaultdict
from contextlib import ExitStack
from difflib import unified_diff
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit
from uuid import uuid4

import pytest
import requests

from pbslife.web.app import build_app
from pbslife.web.guard import FORM_FIELD, LOOPBACK, Guard
from tests.support.crawling import COLLEAGUE, SIDES, Side, crawl, fill_two_sides
from tests.support.login_node import running_login_node
from tests.support.people import Person

ROUTES = build_app(None, Guard(LOOPBACK, None)).url_map.bind("localhost")
KEY_FIELD = "key"
USUAL_PARAMETERS = ("user", "account", "id", "job", "name", "queue", "q", "search")


class Portal(requests.Session):
    """One person's browser, on their own `pbslife web`."""

    def __init__(self, link, log):
        super().__init__()
        self.trust_env, self.link, self.log = False, link, log
        self.origin = link.partition("/?")[0]
        super().request("GET", link, timeout=60).raise_for_status()
        self.replies, self.forms = crawl(self.get, "/")

    def request(self, method, url, **options):
        """An event stream has no end, so only its head is read."""
        options |= {"allow_redirects": False, "timeout": 60, "stream": True}
        reply = super().request(method, self.origin + url, **options)
        if reply.headers.get("Content-Type", "").startswith("text/event-stream"):
            reply.close()
        return reply

    def ask(self, method, address, fields=()):
        if method == "GET":
            return self.get(address)
        key = f"{int(time.time())}-{uuid4().hex}"
        return self.post(address, data=dict(fields) | {FORM_FIELD: self._form_token(), KEY_FIELD: key})

    def _form_token(self):
        if "pbslife-form" not in self.cookies:
            self.cookies.set("pbslife-form", "any")
        return self.cookies["pbslife-form"]


@pytest.fixture(scope="module")
def location(tmp_path_factory):
    location = tmp_path_factory.mktemp("site") / "pbslife.db"
    fill_two_sides(location)
    return location


@pytest.fixture(scope="module")
def portals(location):
    with ExitStack() as stack:
        node, found = stack.enter_context(running_login_node(location)), {}
        for user in ("root", *(side.user for side in SIDES)):
            log = location.with_name(f"{user}.log")
            errors = stack.enter_context(log.open("w"))
            link = stack.enter_context(node.portal(user, errors, PYTHONPROFILEIMPORTTIME="1"))
            found[user] = stack.enter_context(Portal(link, log))
        yield found


class Search:
    """Asks as one user about the other, and again about someone who has never existed."""

    def __init__(self, portal, own, other):
        self.portal, self.own, self.other, self.faults = portal, own, other, []
        stranger = Side(other.user[:-1] + "q", "phantom", "8999000")
        self._twins = dict(zip(other, stranger, strict=True))
        self._twins |= {COLLEAGUE.word: "wisteria", COLLEAGUE.number: "8777000"}
        self._twins |= {word.upper(): twin.upper() for word, twin in self._twins.items()}
        self.foreign = re.compile("|".join(self._twins))

    def twin(self, text):
        return self.foreign.sub(lambda found: self._twins[found[0]], text)

    def read(self, request, reply):
        """A reply may repeat what the request said, and name nothing else that is foreign."""
        text = _whole(reply)
        found = {word for word in self.foreign.findall(text) if word.lower() not in request.lower()}
        if found or reply.status_code >= 500:
            self.faults.append(f"{request}: {reply.status_code} {sorted(found)}")
        return text

    def compare(self, method, address, fields=()):
        request = f"{method} {address} {dict(fields) or ''}"
        real = self.read(request, self.portal.ask(method, address, fields))
        if self.twin(request) == request:
            return
        # A page also changes with the clock, but not between every two requests.
        for _ in range(4):
            twins = [(name, self.twin(value)) for name, value in fields]
            unreal = _whole(self.portal.ask(method, self.twin(address), twins))
            lines = [_steady(self.twin(text)).splitlines() for text in (real, unreal)]
            if lines[0] == lines[1]:
                return
            real = _whole(self.portal.ask(method, address, fields))
        difference = "\n".join(list(unified_diff(*lines, n=0))[2:8])
        self.faults.append(f"{request} differs from what does not exist:\n{difference}")

    @property
    def things(self):
        other, place = self.other, SIDES.index(self.own)
        return [
            *(other.user, other.word, f"{other.word}-sub", other.word.upper(), f"{other.word}-job"),
            *(other.id(last) for last in (2, 3, 4, "5[]", "5[1]")),
            *(f"{other.number}2", other.id(7, "R"), f"R{other.number}7"),
            *(COLLEAGUE.id(f"{place}{last}") for last in (2, 4, "5[]")),
            COLLEAGUE.id(f"{place}7", "R"),
        ]


def _whole(reply):
    headers = (f"{name}: {reply.headers.get(name)}" for name in ("Location", "Content-Disposition"))
    is_stream = reply.headers.get("Content-Type", "").startswith("text/event-stream")
    return "\n".join((str(reply.status_code), *headers, "" if is_stream else reply.text))


def _steady(text):
    """A running job's seconds are in its page, and change between any two requests of a busy machine."""
    text = re.sub(r'<data value="\d+">(?=[\d.]+ h</data>)', "<data>", text)
    return re.sub(f'<span id="refreshed">.*?</span>|name="{KEY_FIELD}" value=".*?"', "", text)


@pytest.fixture(params=[0, 1], ids=[side.user for side in SIDES])
def search(request, portals):
    own, other = SIDES[request.param], SIDES[1 - request.param]
    return Search(portals[own.user], own, other)


one_side = pytest.mark.parametrize("search", [0], indirect=True)
"""The two sides are alike, so one of them will do for a long search."""


def route_of(address):
    return ROUTES.match(unquote(urlsplit(address).path))


def test_each_reaches_their_own_and_nothing_foreign(search, portals):
    for address, reply in search.portal.replies.items():
        search.read(address, reply)
    assert search.faults == []
    assert not search.foreign.search(" ".join(search.portal.replies))
    own, admins = (
        "".join(reply.text for reply in portal.replies.values())
        for portal in (search.portal, portals["root"])
    )
    assert all(word in own for word in search.own)
    assert all(word in admins for word in (*search.other, *COLLEAGUE))


@one_side
def test_nothing_is_at_the_addresses_that_the_others_reached(search, portals):
    for address in sorted({*portals["root"].replies, *portals[search.other.user].replies}):
        if address not in search.portal.replies:
            search.compare("GET", address)
    assert search.faults == []


def paths_of(rule, search, portals):
    """A path of this rule, the user's own if possible, and it with each foreign thing in each place."""
    addresses = (*search.portal.replies, *portals[search.other.user].replies, *portals["root"].replies)
    usual = next(
        (values for endpoint, values in map(route_of, addresses) if endpoint == rule.endpoint),
        dict.fromkeys(rule.arguments, search.own.word),
    )
    changes = [{}, *({name: thing} for name in sorted(rule.arguments) for thing in search.things)]
    return [ROUTES.build(rule.endpoint, usual | change) for change in changes]


def test_no_route_answers_to_the_others_ids_and_names(search, portals):
    parameters = defaultdict(set)
    for portal in portals.values():
        for address in portal.replies:
            parameters[route_of(address)[0]].update(dict(parse_qsl(urlsplit(address).query)))
        for form in portal.forms:
            if form.method == "GET":
                parameters[route_of(form.action)[0]].update(dict(form.fields))
    other, addresses = search.other, []
    for rule in ROUTES.map.iter_rules():
        if "GET" not in rule.methods or rule.rule.startswith("/static/"):
            continue
        path, *foreign = paths_of(rule, search, portals)
        is_open = search.portal.get(path).status_code != 403
        addresses += foreign if is_open else foreign[:2]
        for value in (other.user, other.word, other.id(2)) if is_open else (other.word,):
            addresses.append(f"{path}?{urlencode(dict.fromkeys(USUAL_PARAMETERS, value))}")
            addresses += (f"{path}?{urlencode({name: value})}" for name in sorted(parameters[rule.endpoint]))
    # The two sides are alike, so each can try half.
    for address in addresses[SIDES.index(other) :: 2]:
        search.compare("GET", address)
    assert search.faults == []


@one_side
def test_no_form_tells_of_the_others_accounts_or_changes_them(search, portals, location):
    admin, other = Person(PBSLIFE_STORE=str(location)), search.other

    def state():
        accounts = (other.word, f"{other.word}-sub", f"{other.word}-club")
        return [admin.rows(f"{line} -a {name}") for line in ("changes", "transactions") for name in accounts]

    before, posts = state(), set()
    forms = {form for portal in portals.values() for form in portal.forms if form.method == "POST"}
    for form in forms:
        # 1 will do as an amount, and as a name.
        fields = {name: value or "1" for name, value in form.fields if name not in (FORM_FIELD, KEY_FIELD)}
        path = urlsplit(form.action).path
        if other.word in f"{path}{fields}":
            posts.add((path, *fields.items()))
        elif form in search.portal.forms:
            own = (name for name, value in fields.items() if search.own.word in value)
            posts.update((path, *(fields | {name: other.word}).items()) for name in own if "user" not in name)
    names = sorted({name for form in forms for name, _ in form.fields} - {FORM_FIELD, KEY_FIELD})
    for rule in ROUTES.map.iter_rules():
        for path in paths_of(rule, search, portals) if "POST" in rule.methods else ():
            posts.add((path, *((name, other.word) for name in names)))
    assert posts
    for path, *fields in sorted(posts):
        search.compare("POST", path, fields)
        if other.word in path + str(fields) and path in {urlsplit(form.action).path for form in forms}:
            search.compare("POST", path, [*fields, ("confirmed", "yes")])
    assert search.faults == []
    assert state() == before
    moved = {
        "from": f"{search.own.word}-lab",
        "to": f"{search.own.word}-sub",
        "hours": "1",
        "confirmed": "yes",
    }
    assert search.portal.ask("POST", f"/accounts/{search.own.word}/transfer", moved.items()).ok


def test_neither_can_use_the_others_port(search, portals):
    theirs, secret = portals[search.other.user], search.portal.link.partition("token=")[2]
    cookies = {f"pbslife-{urlsplit(theirs.origin).port}": secret, **search.portal.cookies.get_dict()}
    with requests.Session() as session:
        session.trust_env = False
        for address in theirs.replies:
            for method, query in (("GET", {}), ("GET", {"token": secret}), ("POST", {})):
                reply = session.request(method, theirs.origin + address, query, cookies=cookies, timeout=60)
                assert (reply.status_code, "Open the whole link" in reply.text) == (403, True), address


def test_a_portal_that_asks_the_server_loads_no_sqlalchemy(portals):
    for portal in portals.values():
        imported = set(re.findall(r"(?m)^import time:.*\| +(\w+)", portal.log.read_text()))
        assert "flask" in imported
        assert not imported & {"sqlalchemy", "alembic", "fastapi"}
