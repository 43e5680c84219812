"""Reads the output of qmgr's `print` and of `pbsnodes -av` as one kind of statement."""

import base64
import json
import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from fakepbs.api.contract import ManagedAttribute, NotModelledError
from fakepbs.cluster.errors import PbsError
from fakepbs.commands import qmgr_syntax
from fakepbs.commands.invocation import Exit
from fakepbs.rules import values

_Lines = deque[tuple[int, str]]
_CHATTER = ("#", "Max open servers:", "Qmgr:")
_PRINTED = re.compile(
    r"""set\s+(?:(server|sched)|(queue|node|sched|hook|resource)\s+([^\s,@]+))\s+(\w+)(?:\.([\w-]+))?
    \s+(\+?=)\s+("[^"]*"|'[^']*'|(?:(?!,\s*[\w.]+\s*[+-]?=)[^"'\#;])+)""",
    re.VERBOSE,
)
"""One value, as `print` writes it. It can be what qmgr would not take back, or an attribute unknown here."""


class Statement(NamedTuple):
    place: str
    """The file and the line, for messages."""
    verb: str
    """create, set or import. An import's one change has the content type as its name."""
    kind: str
    name: str
    changes: tuple[ManagedAttribute, ...] = ()
    content: bytes = b""


@contextmanager
def blaming(place: str, advice: str = "") -> Iterator[None]:
    """Name the place in any error."""
    try:
        yield
    except (PbsError, Exit, ValueError) as error:
        reason = str(error).partition("\n")[0].strip()
        raise ValueError(f"{place}: {reason}{advice}") from None
    except NotModelledError as error:
        raise NotModelledError(f"{place}: {error}{advice}") from None


def read(file: str, text: str) -> Iterator[Statement]:
    if text.lstrip().startswith("{"):
        with blaming(file):
            yield from _from_json(file, text)
        return
    lines = deque(enumerate(map(str.strip, text.split("\n")), start=1))
    node = heading = None
    while lines:
        number, line = lines.popleft()
        if not line or line.startswith(_CHATTER):
            continue
        place = f"{file}:{number}"
        words = line.split(None, 2)
        if len(words) == 1 and not heading:
            node, heading = line, place
        elif node and words[1:2] == ["="]:
            if heading:
                yield Statement(heading, "create", "node", node)
                heading = None
            name, _, resource = words[0].partition(".")
            change = ManagedAttribute(name, resource or None, "".join(words[2:]))
            yield Statement(place, "set", "node", node, (change,))
        elif heading:
            break
        elif match := _PRINTED.fullmatch(line):
            node, op = None, "SET" if match[6] == "=" else "INCR"
            change = ManagedAttribute(match[4], match[5], values.unquote(match[7]), op)
            yield Statement(place, "set", match[1] or match[2], match[3] or "", (change,))
        else:
            node = None
            with blaming(f"{place}: `{line[:80]}` is not what qmgr's print or pbsnodes -av writes"):
                yield from _from_directive(place, line, lines)
    if heading:
        raise ValueError(f"{heading}: `{str(node)[:80]}` is neither a directive nor a node with attributes")


def _from_directive(place: str, line: str, lines: _Lines) -> Iterator[Statement]:
    directive = qmgr_syntax.parse(line)
    changes, content = directive.attributes, b""
    if directive.verb == "import" and directive.words[1:] == ("base64", "-"):
        changes = (ManagedAttribute(directive.words[0], None, ""),)
        # Each line of a long text is padded, and no blank line need follow the last.
        while lines and re.fullmatch(r"[^\s#]+", lines[0][1]):
            content += base64.b64decode(lines.popleft()[1], validate=True)
    elif directive.verb not in ("create", "set"):
        raise ValueError("only create, set and an import of base64 text are read")
    for name in directive.names or [""]:
        yield Statement(place, directive.verb, directive.kind, name, changes, content)


def _from_json(file: str, text: str) -> Iterator[Statement]:
    nodes = json.loads(text).get("nodes")
    if not isinstance(nodes, dict):
        raise ValueError("this is not the output of pbsnodes -av -F json")
    for node, attributes in nodes.items():
        changes = tuple(
            ManagedAttribute(name, resource, str(one))
            for name, value in attributes.items()
            for resource, one in (value.items() if isinstance(value, dict) else [(None, value)])
        )
        yield Statement(f"{file}, node {node}", "create", "node", node, changes)
