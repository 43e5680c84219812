"""qmgr, with one directive after -c or several on standard input."""

import base64
import binascii
import itertools
import re
from collections.abc import Iterator

from fakepbs.api.contract import Management
from fakepbs.cluster.errors import Code, PbsError
from fakepbs.cluster.management import operations
from fakepbs.commands import qmgr_listing, qmgr_syntax
from fakepbs.commands.invocation import Exit, Invocation
from fakepbs.commands.qmgr_syntax import Directive
from fakepbs.rules import values

_USAGE = "Usage: qmgr [-a] [-c command] [-e] [-n] [-z] [server...]\n       qmgr --version"


def qmgr(call: Invocation) -> int:
    options = call.options("ac:enz", _USAGE)
    call.require_own_server(*options.operands)
    if not call.server.is_up:
        raise Exit(3, "Connection refused\nqmgr: cannot connect to server ")
    lines = iter(call.stdin.splitlines(keepends=True))
    if "c" not in options:
        call.print("Max open servers: 49")
    status = 0
    for text in [options.get("c")] if "c" in options else _directives(lines):
        if "e" in options:
            call.print(text)
        try:
            directive = qmgr_syntax.parse(text)
            if directive.verb == "quit":
                break
            status = 0 if "n" in options else _execute(call, directive, lines)
        except Exit as failure:
            call.print_error(failure.text)
            status = failure.status
        if status and "a" in options:
            break
    if "z" in options:
        call.stderr.clear()
    return status if "c" in options or "a" in options else 0


def _directives(lines: Iterator[str]) -> Iterator[str]:
    for line in lines:
        while line.endswith("\\\n"):
            line = line[:-2] + next(lines, "")
        if line.lstrip().startswith("#"):
            continue
        try:
            parts = values.split_unquoted(values.split_unquoted(line, "#")[0], ";")
        except ValueError:
            parts = [line]
        yield from filter(None, map(str.strip, parts))


def _execute(call: Invocation, directive: Directive, lines: Iterator[str]) -> int:
    """Act on each object that the directive names, and return the exit status for the last one."""
    server, kind = call.server, directive.kind
    reading = directive.verb in ("list", "print")
    if kind == "hook" and reading and call.user != "root":
        raise Exit(
            0, f"{server.at_host(call.user)} is unauthorized to access hooks data from server {server.name}"
        )
    if not directive.names and kind in ("queue", "node"):
        raise Exit(0, f"No Active {kind.title()}s, nothing done.")
    names = list(directive.names) or [""]
    if kind == "server" or (names == [""] and (directive.names or reading or kind == "sched")):
        names = qmgr_listing.all_names(server, kind)
    wanted = [".".join(filter(None, (one.name, one.resource))).lower() for one in directive.attributes]
    status = 0
    for name in names[:1] if directive.verb == "print" else names:
        try:
            if directive.verb == "list":
                qmgr_listing.list_object(call, kind, name, wanted)
            elif directive.verb == "print":
                qmgr_listing.print_objects(call, kind, names, wanted)
            elif directive.verb in ("import", "export"):
                _transfer(call, directive, name, lines)
            else:
                object_type = "RSC" if kind == "resource" else kind.upper()
                operations.perform(
                    server,
                    Management(directive.verb.upper(), object_type, name, directive.attributes),
                    call.user,
                )
            status = 0
        except PbsError as error:
            if error.text:
                call.print_error(f"qmgr obj={name} svr=default: {error.text}")
            what = "hook error" if error.matches(Code.HOOK) else f"Error ({error.number})"
            call.print_error(f"qmgr: {what} returned from server")
            status = 1 if reading else error.exit_status
    return status


def _transfer(call: Invocation, directive: Directive, name: str, lines: Iterator[str]) -> None:
    importing = directive.verb == "import"
    if directive.kind != "hook" or len(directive.words) not in ((3,) if importing else (2, 3)):
        raise Exit(4, "qmgr: Syntax error")
    content_type, encoding, file = (*directive.words, "-")[:3]
    if encoding not in ("default", "base64"):
        raise Exit(1, "<content-encoding> must be 'default' or 'base64'")
    try:
        if importing:
            _import(call, name, content_type, encoding, values.unquote(file), lines)
        else:
            _export(call, name, content_type, encoding, values.unquote(file))
    except OSError as error:
        raise Exit(1, f"{file} - {error.strerror}") from None
    except binascii.Error:
        raise Exit(1, f"{file} - not valid base64") from None


def _import(
    call: Invocation, name: str, content_type: str, encoding: str, file: str, lines: Iterator[str]
) -> None:
    origin = None
    if file == "-":
        text = "".join(itertools.takewhile(str.strip, lines) if encoding == "base64" else lines)
        content = text.encode(errors="surrogateescape")
    else:
        content, origin = call.path(file).read_bytes(), str(call.path(file).resolve())
    if encoding == "base64":
        # `print hook` pads each of a long script's lines.
        content, origin = b"".join(map(base64.b64decode, re.split(rb"(?<==)\n", content))), None
    hook = call.server.hooks.all.get(name)
    replaces = hook and (hook.config if content_type == operations.CONFIG else hook.source) is not None
    operations.import_content(call.server, name, content_type, content, origin, call.user)
    if replaces:
        call.print_error(f"hook '{name}' contents overwritten")


def _export(call: Invocation, name: str, content_type: str, encoding: str, file: str) -> None:
    operations.require_root(call.server, call.user)
    hook = call.server.hooks.get(name)
    if content_type not in (operations.SCRIPT, operations.CONFIG):
        raise PbsError(Code.HOOK.number, f"<content-type> must be {operations.SCRIPT}")
    content = (hook.config if content_type == operations.CONFIG else hook.source) or b""
    if encoding == "base64" and content:
        content = base64.b64encode(content) + b"\n"
    if file == "-":
        call.stdout.append(content.decode(errors="surrogateescape"))
    else:
        call.path(file).write_bytes(content)
