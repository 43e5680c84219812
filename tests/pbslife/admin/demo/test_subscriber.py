import requests

from pbslife.admin.demo.centre.settings import settings_file, write_settings
from pbslife.admin.demo.centre.subscriber import subscriber
from tests.support.cli import run


def test_it_takes_only_what_is_signed_with_its_secret(tmp_path, monkeypatch):
    folder = tmp_path / 'a "földer" \\'
    secret, other = settings_file(folder).with_name("secret"), tmp_path / "other"
    monkeypatch.setenv("PBSLIFE_CONFIG", str(settings_file(folder)))
    with subscriber(secret) as url, requests.Session() as session:
        write_settings(folder, url=url, secret_file=secret)
        assert run("pbslife", "webhooks", "test", "help-desk").returncode == 0

        run("pbslife", "webhooks", "new-secret", other)
        write_settings(folder, url=url, secret_file=other)
        reply = run("pbslife", "webhooks", "test", "help-desk")
        assert (reply.returncode, "401" in reply.stdout + reply.stderr) == (1, True)
        session.trust_env = False
        assert session.post(url, timeout=10).status_code == 401
