"""How the API takes a write: who may send one, how it is proved, its bounds, and its repeats."""

import json
import os
import pwd
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from urllib.parse import urlsplit

import pytest

from pbslife.api import client, guard, tokens
from pbslife.bank import desk, repeats
from pbslife.errors import TemporaryError
from tests.support.bank import START, whole_job
from tests.support.munge import running_munged
from tests.support.people import running_centre
from tests.support.serving import serving

MOVE = {"account": "chem", "to": "bio", "hours": 10}
ME = pwd.getpwuid(os.getuid()).pw_name


@pytest.fixture(scope="module")
def munge_socket():
    with running_munged() as path:
        yield path


def poster(api, role=tokens.USER_WRITER, user="pia"):
    get = api.caller(role, user)

    def post(fields, key="k1", path="/v1/transfers"):
        body = fields if isinstance(fields, bytes) else json.dumps(fields)
        headers = {"Idempotency-Key": key, "Content-Type": "application/json"}
        return get(path, method="POST", data=body, headers=headers)

    return post


def transfers_made(centre):
    return sum(kind == "transfer" for kind, _ in centre.bank.entries()) // 2


def test_the_api_is_read_only_unless_the_site_turns_writes_on(store, store_location, tmp_path):
    with running_centre(store, store_location, tmp_path, writes=False) as centre:
        assert "the API is read-only here" in centre.user("pia").refusal("cap -a chem -u bob -t 1")
        assert poster(centre.api, tokens.ADMIN_WRITER, None)(MOVE).status_code == 405
        assert centre.user("pia").rows("project show -a chem", "caps") == [[]]


def test_only_a_token_made_for_it_writes(centre, admin):
    for role, user in (("admin", None), ("user", "pia"), ("monitor", None)):
        post = poster(centre.api, role, user)
        assert {post(MOVE, path=kind.path).status_code for kind in desk.ORDERS} == {403}
    assert "this token only reads" in centre.user("pia", "user").refusal("cap -a chem -u bob -t 1")
    assert "--write needs" in admin.refusal("pbslife token create m --monitor --write")
    secret = admin("pbslife token create portal --admin --write").strip()
    assert centre.api.request("/v1/whoami", f"Bearer {secret}").json()["may_write"]
    fields = MOVE | {"to": "classified"}
    sent = {"method": "POST", "json": fields, "headers": {"Idempotency-Key": "1"}}
    assert centre.api.request("/v1/transfers", f"Bearer {secret}", **sent).ok
    assert admin.rows("changes --limit 1", "author") == ["token:portal"]
    assert ("portal", "admin-write") in admin.rows("pbslife token list", "name", "role")
    assert transfers_made(centre) == 1


def test_a_repeated_request_gets_the_first_reply_and_does_nothing(centre, admin):
    post = poster(centre.api)
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: post(MOVE), range(4)))
    assert {(reply.status_code, reply.text) for reply in replies} == {(200, replies[0].text)}
    assert "used for another request" in post(MOVE | {"hours": 11}).text
    assert "manages no account" in poster(centre.api, user="bob")(MOVE).text
    assert transfers_made(centre) == 1
    add = {"account": "bio", "users": ["eve"]}, "k2", "/v1/members/add"
    assert post(*add).ok
    admin("project userdel -a bio -u eve")
    assert post(*add).ok
    assert admin.rows("project show -a bio", "members") == [[]]


def test_a_refused_request_does_not_use_up_its_key(centre, admin):
    post, fields = poster(centre.api), MOVE | {"hours": 400}
    assert post(fields).status_code == 400
    admin("deposit -a chem -t 100")
    assert post(fields).ok


@pytest.mark.parametrize("lost", [2, 3])
def test_the_client_sends_again_when_a_reply_is_lost(centre, pia, monkeypatch, lost):
    send, left = client.Client._send, [lost]

    def losing(self, request, payload):
        body = send(self, request, payload)
        if request.method == "POST" and left[0]:
            left[0] -= 1
            raise TemporaryError("the connection broke")
        return body

    monkeypatch.setattr(client.Client, "_send", losing)
    monkeypatch.setattr(client, "RETRY_SECONDS", (0, 0))
    reply = pia.run("transfer --from chem --to bio -t 10")
    assert ("Moved 10" if lost == 2 else "`sbank changes` shows whether") in reply.stdout + reply.stderr
    assert transfers_made(centre) == 1


def test_a_user_cannot_flood_the_record(centre, monkeypatch):
    monkeypatch.setattr(repeats, "MAX_DAILY_WRITES", 2)
    for post, last in ((poster(centre.api), 400), (poster(centre.api, tokens.ADMIN_WRITER, None), 200)):
        replies = [post(MOVE | {"reason": f"{last} {number}"}, str(number)) for number in range(3)]
        assert [reply.status_code for reply in replies] == [200, 200, last]


def test_a_bad_body_is_refused_and_changes_nothing(centre, admin):
    post, before = poster(centre.api), admin("changes")
    bodies = [b"", b"{", b"[]", b"null", b"\xff", b"[" * 50_000, {}, MOVE | {"end": 1}]
    bodies += [
        MOVE | {"hours": hours} for hours in (-1, "x", None, True, 10**400, float("nan"), float("inf"))
    ]
    bodies += [
        MOVE | {name: text}
        for name in ("account", "to", "unit", "reason", "cluster")
        for text in ("\0", "\ud800", "x" * 2000, 1)
    ]
    for body in bodies:
        assert post(body).status_code == 400, repr(body)[:80]
    for users in ([], [""], ["a\0"], ["\ud800"], "bob", [1]):
        for path in ("/v1/members/add", "/v1/members/remove"):
            assert post({"account": "chem", "users": users}, path=path).status_code == 400, users
    assert post({"account": "chem", "users": ["bob"]}, path="/v1/caps").status_code == 400
    assert {post(MOVE, key).status_code for key in (None, "a b", "x" * 101)} == {400}
    assert post(MOVE, path="/v1/transfers?hours=1").status_code == 400
    assert admin("changes") == before


def test_bodies_are_bounded(centre, monkeypatch):
    padded = json.dumps(MOVE).encode().ljust(guard.MAX_BODY_BYTES + 1)
    assert poster(centre.api)(padded).status_code == 413
    assert poster(centre.api, tokens.ADMIN_WRITER, None)(padded).ok
    secret = centre.api.token(tokens.ADMIN_WRITER)
    monkeypatch.setattr(guard, "BODY_SECONDS", 0.1)
    for header, status in (
        ("Content-Length: 9", b"408"),
        (f"Content-Length: {client.MAX_ADMIN_BODY_BYTES + 1}", b"413"),
        ("Transfer-Encoding: chunked", b"413"),
    ):
        with socket.create_connection(("127.0.0.1", urlsplit(centre.api.url).port), timeout=20) as connection:
            head = f"POST /v1/transfers HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {secret}"
            connection.sendall(f"{head}\r\n{header}\r\n\r\n".encode())
            assert connection.recv(99).split()[1] == status


def test_a_credential_serves_only_its_own_method_key_and_body(centre, munge_socket):
    body = json.dumps(MOVE).encode()
    digest = sha256(body).hexdigest()
    with serving(centre.api.store, writes=True, munge_socket=munge_socket, admins=[ME]) as api:

        def status(payload):
            command = ["munge", "--socket", munge_socket, "--string", payload]
            proof = "MUNGE " + subprocess.check_output(command, text=True).strip()
            headers = {"Idempotency-Key": "k1", "Content-Type": "application/json"}
            return api.request("/v1/transfers", proof, "POST", headers, data=body).status_code

        for payload in (
            "pbslife GET /v1/transfers",
            f"pbslife GET /v1/transfers k1 {digest}",
            f"pbslife POST /v1/caps k1 {digest}",
            f"pbslife POST /v1/transfers k2 {digest}",
            f"pbslife POST /v1/transfers k1 {sha256(b'{}').hexdigest()}",
            "pbslife POST /v1/transfers k1 ",
        ):
            assert status(payload) == 401, payload
        assert transfers_made(centre) == 0
        assert status(f"pbslife POST /v1/transfers k1 {digest}") == 200


# A first pass as root, who is no admin here, loads code that the user may be unable to read.
AS_USER = """
import json, os, pwd, sys
from tests.support.cli import run
user, commands = pwd.getpwnam(sys.argv[1]), [line.split() for line in sys.argv[2:]]
for command in commands:
    run(*command)
os.setgroups([]), os.setgid(user.pw_gid), os.setuid(user.pw_uid)
os.environ.update(USER="root", LOGNAME="root", SUDO_USER="root")
print(json.dumps([reply.stdout + reply.stderr for reply in (run(*command) for command in commands)]))
"""


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two Unix users")
def test_two_unix_users_on_a_login_node(store, store_location, tmp_path, munge_socket, request):
    with running_centre(store, store_location, tmp_path, munge_socket=munge_socket, admins=[]) as centre:
        centre.admin("project modify -a science --pi daemon")
        centre.admin("project useradd -a classified -u nobody")
        centre.bank.feed(
            *whole_job("1.mars", START, 1, user="nobody"),
            *whole_job("2.mars", START + 1, 1, user="nobody", account="classified"),
        )
        settings = os.path.join(os.path.dirname(munge_socket), "login-node.toml")
        with open(settings, "w") as file:
            file.write(
                f'[client]\nurl = "{centre.api.url}"\nmunge_socket = "{munge_socket}"\nserver_user = "root"\n'
            )
        os.chmod(settings, 0o644)

        def session(user, *lines):
            environment = os.environ | {"PBSLIFE_CONFIG": settings}
            command = [sys.executable, "-c", AS_USER, user, *lines]
            return json.loads(subprocess.check_output(command, env=environment, cwd=request.config.rootpath))

        move = "sbank transfer --from chem --to bio -t 10"
        add, cap = "sbank project useradd -a chem -u nobody", "sbank cap -a chem -u nobody"
        *_, jobs = session("daemon", add, f"{cap} -t 5", move, "pbslife jobs")
        _, lifted, moved = session(
            "nobody", "sbank user default -a chem", f"{cap} --remove", f"{move} -r mine"
        )
        assert "1.mars" in jobs and "2.mars" not in jobs
        assert "nobody manages no account" in lifted and "nobody manages no account" in moved
        assert centre.admin.rows("changes --limit 4", "author", "action") == [
            ("daemon", "member-added"),
            ("daemon", "cap"),
            ("daemon", "transfer"),
            ("nobody", "default"),
        ]
