import re
import subprocess
import sys

import pytest

from pbslife.config import Config, load_config, parse_config
from pbslife.errors import PbslifeError
from tests.support.cli import run


@pytest.fixture
def config_file(tmp_path, monkeypatch):
    monkeypatch.setenv("PBSLIFE_CONFIG", str(tmp_path / "pbslife.toml"))
    return tmp_path / "pbslife.toml"


def test_options_win_over_the_environment_and_that_over_the_file(config_file, monkeypatch):
    config_file.write_bytes(b'\xef\xbb\xbfstore = "file"\r\n')
    assert load_config().store == "file"
    monkeypatch.setenv("PBSLIFE_STORE", "environment")
    assert load_config().store == "environment"
    assert load_config(store="option").store == "option"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'stor = "x"', "stor is not a setting"),
        (b"store = 5", "store must be text in quotes"),
        (b"store = /var/db", "line 1"),
        ('store = "x"'.encode("utf-16"), "save it as UTF-8"),
        (b'timezone = "CEST"', "unknown time zone 'CEST'"),
        (b"hooks = 1", r"pbslife.toml: hooks must be a table: \[hooks\]"),
        (b"[hooks]\nalarm_seconds = true", r"toml \[hooks\]: alarm_seconds must be a whole number"),
        (b"[webhooks]\nurl = 'http://a/'", "url belongs in a subscriber's own table"),
        (b"[webhooks.a]\nsecret_file = 'x'", r"toml \[webhooks.a\]: url is missing"),
        (b"[webhooks.a]\nname = 'b'", "name is not a setting"),
        (b"[serve]\nkey_file = 'x'", r"toml \[serve\]: key_file needs cert_file"),
        (b"[client]\nca_file = 'x'", r"toml \[client\]: url is missing"),
        (b"[client]\nurl = 'https://a b/'", "url must be an address"),
        (b"[client]\nurl = 'https://a:70000/'", "url must be an address"),
        (b"[client]\nurl = 'https://me@a/'", "url must have only a host and port"),
        (b"path = 'x'", "path is not a setting"),
        (b"store = 5\n[serve]\nport = -1", "store must be text in quotes\n.*port must be from 0 to 65535"),
    ],
)
def test_mistakes_are_named(config_file, content, message):
    config_file.write_bytes(content)
    with pytest.raises(PbslifeError, match=message):
        load_config()


def test_a_named_file_must_exist(config_file):
    with pytest.raises(PbslifeError, match="No such file"):
        load_config()


@pytest.fixture
def example(config_file, request):
    """The shipped example, with every setting uncommented."""
    text = (request.config.rootpath / "deploy/pbslife.toml").read_text()
    config_file.write_text(re.sub(r"(?m)^# (\[|\w+ = )", r"\1", text))


def test_the_example_gives_the_defaults_and_needs_none_of_the_files_that_it_names(example):
    config = load_config()
    assert (config.bank, config.hooks.alarm_seconds) == (Config().bank, Config().hooks.alarm_seconds)
    assert config.serve.writes is Config().serve.writes is False
    assert config.webhooks["portal"].secret_file.path == "/etc/pbslife/portal.secret"
    assert config.webhooks["portal"].types == ("pbs.job.*",)
    assert "pbs-events" not in repr(config)


def test_parsing_imports_no_heavy_library(example):
    script = "import sys, pbslife.config as c; c.load_config(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "pbslife.config.tables" in modules
    assert not {"requests", "urllib3", "ssl", "sqlalchemy"} & set(modules)


@pytest.mark.parametrize("command", ["pbslife jobs", "pbslife token list", "sbank balance statement -A"])
def test_a_command_names_a_mistake_in_a_table_that_it_does_not_use(config_file, command):
    config_file.write_text("[serve]\nprot = 80")
    reply = run(*command.split())
    assert reply.returncode == 1
    assert f"{config_file} [serve]: prot is not a setting" in reply.stderr


@pytest.mark.parametrize("table", ["hooks", "serve", "client"])
def test_the_collector_goes_on_after_a_mistake_in_a_table_that_it_does_not_use(site, caplog, table):
    site.configure(f"[{table}]\nprot = 80")
    site.run("qsub -h -- /bin/true")
    assert "Stored 4 new events" in site.command("pbslife", "collect", "--once").stdout
    assert f"[{table}]: prot is not a setting" in caplog.text


def test_serve_passes_a_mistake_in_another_table_and_checks_its_options(config_file, caplog):
    config_file.write_text("[bank]\ntresholds = [50]")
    assert "needs TLS" in run("pbslife", "serve", "--host", "pbs.example.org").stderr
    assert "tresholds is not a setting" in caplog.text


def test_mail_beyond_loopback_has_tls_unless_it_is_turned_off_and_has_no_login():
    def parsed(**keys):
        return parse_config({"mail": {"sender": "a@b.example", "domain": "b.example", **keys}})

    for keys, expected in (
        ({}, ("none", 25)),
        ({"host": "mx.example"}, ("starttls", 25)),
        ({"host": "mx.example", "port": 465}, ("tls", 465)),
        ({"host": "mx.example", "tls": "tls"}, ("tls", 465)),
        ({"host": "mx.example", "tls": "none"}, ("none", 25)),
    ):
        assert (parsed(**keys).mail.tls, parsed(**keys).mail.port) == expected
    in_the_clear = parsed(host="mx.example", tls="none", user="a", password_file="b")
    assert "a login needs TLS" in in_the_clear.mistakes["mail"]
    assert "domain is missing" in parse_config({"mail": {"sender": "a@b.example"}}).mistakes["mail"]
