"""No command may drop an option in silence. These tests walk them all, and so any that is added."""

import ast
import inspect
import subprocess
import sys
import textwrap

import pytest
import typer
from typer.core import TyperOption

from fakepbs import cli as fakepbs_cli
from pbslife.cli import main as pbslife_main
from pbslife.cli.sbank import main as sbank_main
from tests.support.cli import run


def commands(command, *words):
    if not hasattr(command, "commands"):
        yield words, command
    for name, part in getattr(command, "commands", {}).items():
        yield from commands(part, *words, name)


APPS = {
    "pbslife": pbslife_main.MENU.whole_app(),
    "sbank": sbank_main.MENU.whole_app(),
    "fakepbs": fakepbs_cli.app,
}
COMMANDS = dict(found for name, app in APPS.items() for found in commands(typer.main.get_command(app), name))
every_command = pytest.mark.parametrize("words", COMMANDS, ids=" ".join)


def complaint(*words):
    if words[0] == "fakepbs":
        program = [sys.executable, "-c", "from fakepbs.cli import main; main()"]
        reply = subprocess.run([*program, *words[1:]], capture_output=True, text=True)
    else:
        reply = run(*words)
    assert (reply.returncode, reply.stdout) == (2, ""), words
    return " ".join(reply.stderr.replace("│", "").split())


def valued_options(words):
    return [one for one in COMMANDS[words].params if isinstance(one, TyperOption) and not one.is_flag]


@every_command
def test_an_option_with_one_value_cannot_be_repeated(words):
    for option in valued_options(words):
        if not option.multiple:
            assert "takes one value" in complaint(*words, option.opts[0], "1", option.opts[-1], "2")


@pytest.mark.parametrize("words", [words for words in COMMANDS if words[0] != "fakepbs"], ids=" ".join)
def test_an_empty_value_does_not_pass_for_none(words):
    for option in valued_options(words):
        if not option.required and option.default != "":
            assert "is empty" in complaint(*words, option.opts[0], "")


@every_command
def test_a_command_reads_every_option_that_it_takes(words):
    [function] = ast.parse(textwrap.dedent(inspect.getsource(COMMANDS[words].callback))).body
    read = {node.id for line in function.body for node in ast.walk(line) if isinstance(node, ast.Name)}
    declared = {one.arg for one in (*function.args.args, *function.args.kwonlyargs)}
    # An option that the function does not declare by name arrives in its `**` parameter.
    arrives_in = {
        one.name if one.name in declared else function.args.kwarg.arg for one in COMMANDS[words].params
    }
    assert arrives_in <= read


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sbank balance statement -a chem -A", "give one of them"),
        ("sbank balance statement -a chem -b bio", "give one of them"),
        ("sbank balance statement -b chem -U", "give one of them"),
        ("sbank time estimate -n 4 -N 2 -t 1", "give one or the other"),
        ("sbank refund job -j 2 -j 3 -t 1", "give one -j"),
        ("sbank project useradd -a chem -u bob -s --setdefault", "takes one value"),
        ("pbslife events --schema --user bob", "give it alone"),
        ("pbslife jobs --columns ,", "holds no value"),
        ("pbslife webhooks replay portal --from 1 --timezone UTC", "leave it out"),
        (f"pbslife replay --qmgr {__file__} --hook-config {__file__}", "name one"),
    ],
)
def test_options_of_which_one_would_be_ignored_are_refused(line, message, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    reply = run(*line.split())
    assert reply.returncode and message in " ".join(reply.stderr.replace("│", "").split())
