"""Runs one hook on one host, with the stand-ins of `fakepbs.api.hosts` in place."""

import builtins
import os
import sys
import sysconfig
import zoneinfo
from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock

from fakepbs.api import streams
from fakepbs.api.contract import OnHost
from fakepbs.api.hosts import (
    backstop,
    child_calls,
    database_calls,
    faults,
    file_calls,
    fork_calls,
    job_files,
    name_calls,
    process_calls,
    python_process,
    server_file_calls,
    thread_calls,
    tools,
)
from fakepbs.api.hosts.model import Hosts
from fakepbs.api.hosts.visit import Identity, Visit, inside
from fakepbs.api.running import Context
from fakepbs.api.stand_ins import StandIns

_KEEP_FILE_FUNCTIONS = ("bz2", "dbm.gnu", "dbm.ndbm", "glob", "lzma", "sqlite3.dbapi2", "tarfile", "tempfile")
_ON_ANY_HOST = StandIns(
    server_file_calls.STAND_INS
    | child_calls.STAND_INS
    | fork_calls.STAND_INS
    | name_calls.STAND_INS
    | faults.STAND_INS
    | thread_calls.STAND_INS
    | database_calls.ON_ANY_HOST,
    _KEEP_FILE_FUNCTIONS,
)
_ON_NODES = StandIns(
    file_calls.STAND_INS | database_calls.ON_NODES | process_calls.STAND_INS, _KEEP_FILE_FUNCTIONS
)
_PYTHONS_DATA = (sysconfig.get_path("stdlib"), *zoneinfo.TZPATH)


@contextmanager
def entered(context: Context, hosts: Hosts, is_isolated: bool) -> Iterator[None]:
    node = context.request.host
    visit = Visit(context, hosts.named(context.host_name), node is not None, context.pbs_conf, is_isolated)
    surroundings = _on_node(visit, node) if node else _on_server(visit)
    with faults.collected(visit), _ON_ANY_HOST.placed(), surroundings, visit.at_end, inside(visit):
        try:
            yield
        except BaseException as error:
            if visit.end_child:
                faults.note(visit, error)
                visit.end_child(
                    error.code if isinstance(error, SystemExit) and isinstance(error.code, int) else 1
                )
            raise
        finally:
            if visit.end_child:
                visit.end_child(0)
            visit.stamp_files()


@contextmanager
def _on_server(visit: Visit) -> Iterator[None]:
    try:
        with streams.absent():
            yield
    finally:
        visit.is_over = True


@contextmanager
def _on_node(visit: Visit, node: OnHost) -> Iterator[None]:
    visit.host.install(node.pbs_conf, tools.ON_NODES)
    visit.host.make_homes()
    job_files.bring_up_to_date(visit, node)
    visit.identity = Identity.of(visit.host, node.user)
    visit.real_uid, visit.real_gid = visit.identity.uid, visit.identity.gid
    folder = "mom_priv/hooks/tmp" if node.user == "root" else "spool"
    visit.cwd = f"{os.path.realpath(node.pbs_conf['PBS_HOME'])}/{folder}"
    visit.umask = 0o077 if visit.context.request.event in ("execjob_prologue", "execjob_launch") else 0o022
    visit.lent = (
        visit.context.hook.path,
        *_PYTHONS_DATA,
        *(entry for entry in sys.path if entry.count("/") > 1),
    )
    backstop.install()
    with (
        _ON_NODES.placed(),
        python_process.fresh(visit),
        mock.patch.object(builtins, backstop.MARK, visit, create=True),
    ):
        try:
            yield
        finally:
            visit.stamp_files()
            visit.is_over = True
