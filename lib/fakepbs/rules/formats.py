"""Which texts PBS takes for a job's attributes. The commands and the `pbs` module make the same checks."""

import re
from collections.abc import Callable, Mapping

from fakepbs.rules import chunks
from fakepbs.rules.resources import Resource

LONGEST_JOB_NAME = 230
_DEPENDENCY = re.compile(r"(?:(?:after|before)(?:ok|notok|any)?|runone)((?::[^:]+)+)|(?:on|synccount):.+")
_JOB_ID = re.compile(r"[0-9]+(?:\[\])?(?:\.([^@]+))?(?:@.+)?")


def is_place(text: str, resources: Mapping[str, Resource]) -> bool:
    try:
        groups = chunks.parse_place(text).groups
    except ValueError:
        return False
    return all(name in resources and resources[name].type.startswith("string") for name in groups)


def is_depend(text: str, is_server: Callable[[str], bool]) -> bool:
    for clause in text.split(","):
        match = _DEPENDENCY.fullmatch(clause)
        if not match:
            return False
        for job_id in (match[1] or "").split(":")[1:]:
            job = _JOB_ID.fullmatch(job_id.rstrip())
            if not job or (job[1] and not is_server(job[1])):
                return False
    return True


def is_range(text: str) -> bool:
    match = re.fullmatch(r"([0-9]+)-([0-9]+)(?::([0-9]+))?", text)
    return match is not None and int(match[1]) < int(match[2]) and int(match[3] or 1) > 0


def is_priority(text: str) -> bool:
    return re.fullmatch(r"[-+]?[0-9]+", text) is not None and -1024 <= int(text) <= 1023


def _matches(pattern: str) -> Callable[[str], bool]:
    compiled = re.compile(pattern, re.ASCII)
    return lambda text: compiled.fullmatch(text) is not None


def _one_for_each_host(item: str) -> Callable[[str], bool]:
    """Check a list of ITEM[@HOST]. No host may come twice, and at most one entry may lack a host."""
    well_formed = _matches(rf"{item}(?:@[^\s#]+)?")

    def check(text: str) -> bool:
        entries = text.split(",")
        hosts = {entry.partition("@")[2] for entry in entries}
        return len(hosts) == len(entries) and all(map(well_formed, entries))

    return check


is_select = _matches(chunks.SELECT_PATTERN)
is_name = _matches(rf"[\w+.-]{{1,{LONGEST_JOB_NAME}}}")
is_project = _matches(r"""[^"*+,/:;<>?\[\]|]*""")
is_hold_types = _matches(r"n+|[uosp]+")
is_join_path = _matches(r"oe|eo|n")
is_keep_files = _matches(r"n|d*[oe][oed]*")
is_remove_files = _matches(r"o|e|oe|eo")
is_mail_points = _matches(r"n|j*[abe][abej]*")
is_checkpoint = _matches(r"[unscw]|[cw]=[0-9]+")
is_sandbox = _matches(r"(?i:HOME|PRIVATE|O_WORKDIR)")
is_path = _matches(r"(?=.)(?:[\w.-]+:)?[^:]{0,1025}")  # PBS also looks the host up.
is_staging_list = _matches(r"[^@,]+@[^:,]+:[^,]+(?:,[^@,]+@[^:,]+:[^,]+)*")
is_address_list = _matches(r"[^\s#,]+(?:, *[^\s#,]+)*")
is_user_list = _one_for_each_host(r"[^\s#@]{1,1024}")
is_path_list = _one_for_each_host(r"/[^\s#@]*")
