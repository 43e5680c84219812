import grp
import logging
import os
import pwd
import time

import pytest

from pbslife.api import munge
from tests.support.cli import listing, run
from tests.support.munge import credential, running_munged
from tests.support.serving import serving

ME = pwd.getpwuid(os.geteuid())


@pytest.fixture(scope="module")
def server(site_store, munge_socket):
    with serving(site_store, munge_socket=munge_socket, admins=[]) as api:
        yield api


def refusal(reply):
    assert (reply.status_code, reply.headers["WWW-Authenticate"]) == (401, "MUNGE, Bearer")
    return reply.json()["detail"]


def test_nothing_is_anonymous(site):
    for path in [*site.server.app.openapi()["paths"], "/openapi.json", "/docs", "/"]:
        for authorization in (None, "Bearer", "Bearer pbslife_wrong", "Basic cm9vdDo=", "Bearer \xe9"):
            assert refusal(site.request(path, authorization))


def test_a_credential_names_its_maker_once(server, munge_socket):
    proof = credential(munge_socket, "/v1/whoami")
    assert server.request("/v1/whoami", proof).json() == {
        "name": ME.pw_name,
        "role": "user",
        "restricted_to": ME.pw_name,
        "may_write": False,
    }
    assert "was used before" in refusal(server.request("/v1/whoami", proof))


def test_an_expired_credential_is_refused(server, munge_socket):
    proof = credential(munge_socket, "/v1/whoami", "--ttl=1")
    time.sleep(2.1)
    assert "has expired" in refusal(server.request("/v1/whoami", proof))


@pytest.mark.parametrize("made_for", ["/v1/usage?users=a", "/v1/jobs?users=b", "/v1/jobs", ""])
def test_a_credential_serves_only_its_own_request(server, munge_socket, made_for):
    assert "another request" in refusal(
        server.request("/v1/jobs?users=a", credential(munge_socket, made_for))
    )


def test_a_credential_of_another_realm_or_none_is_refused(server):
    with running_munged() as other:
        foreign = credential(other, "/v1/whoami")
    for proof in (foreign, foreign[:40], "MUNGE", "MUNGE \xe9"):
        assert "is not valid here" in refusal(server.request("/v1/whoami", proof))


def test_only_the_named_user_can_decode_our_credential(munge_socket):
    for_another = munge.encode(b"/v1/jobs", ME.pw_uid + 1, munge_socket)
    with pytest.raises(munge.CredentialError, match="made for another user"):
        munge.decode(for_another.encode(), munge_socket)
    for_me = munge.encode(b"/v1/jobs", ME.pw_uid, munge_socket)
    assert munge.decode(for_me.encode(), munge_socket) == (ME.pw_uid, b"/v1/jobs")


@pytest.mark.parametrize(
    "settings",
    [
        {"admins": [ME.pw_name]},
        {"admins": [], "admin_groups": ["no such", grp.getgrgid(ME.pw_gid).gr_name]},
    ],
)
def test_admins_are_named_or_in_a_named_group(site_store, munge_socket, settings):
    with serving(site_store, munge_socket=munge_socket, **settings) as api:
        assert api.request("/v1/whoami", credential(munge_socket, "/v1/whoami")).json()["role"] == "admin"


def test_without_munged_nobody_gets_in_but_by_token(site_store, munge_socket, tmp_path):
    with serving(site_store, munge_socket=str(tmp_path / "absent")) as api:
        assert api.request("/v1/whoami", credential(munge_socket, "/v1/whoami")).status_code == 503
        assert api.caller("admin")("/v1/whoami").ok


def test_a_token_works_until_revoked_and_is_never_shown_again(api, store_location, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    monkeypatch.setenv("PBSLIFE_STORE", store_location)
    token = run("pbslife", "token", "create", "portal", "--user", "alice", "--days", 30).stdout.strip()
    assert api.request(f"/v1/whoami?token={token}", f"Bearer {token}").status_code == 400
    assert api.request("/v1/whoami", f"Bearer {token}").json()["restricted_to"] == "alice"
    assert "already a token named portal" in run("pbslife", "token", "create", "portal", "--admin").stderr
    run("pbslife", "token", "revoke", "portal")
    assert refusal(api.request("/v1/whoami", f"Bearer {token}")) == "the token is revoked"
    [row] = listing("pbslife", "token", "list")
    assert (row["state"], row["expires_at"] - row["created_at"]) == ("revoked", 30 * 86400)
    assert "token:portal /v1/whoami 200" in caplog.text
    assert token not in caplog.text + run("pbslife", "token", "list").stdout
    assert run("pbslife", "token", "create", "portal", "--admin").returncode == 0
    assert refusal(api.request("/v1/whoami", f"Bearer {token}")) == "the token is unknown"


def test_a_token_expires(site):
    assert refusal(site.caller("admin", expires_at=int(time.time()))("/v1/jobs")) == "the token is expired"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["create", "a"], "say what it may read"),
        (["create", "a", "--admin", "--user", "bob"], "say what it may read"),
        (["create", "a", "--user", "a\nb"], "is not a user's name"),
        (["create", "a b", "--admin"], "a token's name has"),
        (["revoke", "absent"], "no token of that name"),
    ],
)
def test_token_mistakes_are_explained(site_store, arguments, message):
    assert message in run("pbslife", "token", *arguments, "--store", site_store.location).stderr


def test_monitors_read_only_monitoring_and_users_none_of_it(site):
    monitor, user = site.caller("monitor"), site.caller("user", "alice")
    for path in (path for path, item in site.server.app.openapi()["paths"].items() if "get" in item):
        if path in ("/metrics", "/health"):
            assert (monitor(path).status_code, user(path).status_code) == (200, 403)
        elif not path.startswith(("/v1/whoami", "/v1/pages")):
            assert monitor(path).status_code == 403, path
