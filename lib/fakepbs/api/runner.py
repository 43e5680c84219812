"""Runs the hooks of one event as a PBS server does, and reports what they decided.

Hooks run in order on one event object, each in a fresh namespace. The last call of accept() or
reject() in a hook is its verdict, and no call means accept. A rejection, an escaped exception or the
alarm ends the chain and refuses the request.
"""

import bdb
import dataclasses
import dis
import functools
import linecache
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import decode_source
from types import CodeType, TracebackType

from fakepbs.api import applied_changes, clock, host, mom_event, running
from fakepbs.api.contract import (
    Changes,
    EventName,
    Hook,
    HookRequest,
    NotModelledError,
    OnHost,
    Outcome,
    ServerView,
)
from fakepbs.api.event import _event, take_changes
from fakepbs.api.hosts import launched
from fakepbs.api.hosts.model import Hosts
from fakepbs.api.interpreter import Interpreter, compile_as_server, server_builtins
from fakepbs.api.module import configuration, pbs
from fakepbs.api.running import DEBUG2, DEBUG3, Context

_LONGEST_MESSAGE_BYTES = 3170
_PYTEST_OUTCOMES = ("Exit", "Failed", "Skipped", "XFailed")
_FAKEPBS = os.path.dirname(os.path.dirname(__file__)) + os.sep
_CONFIG_VARIABLE = "PBS_HOOK_CONFIG_FILE"
_one_at_a_time = threading.RLock()  # A running hook takes over the process's `pbs`, clock and sys.path.


@functools.lru_cache(maxsize=256)
def _compiled(source: bytes, path: str) -> CodeType:
    return compile_as_server(source, path)


@functools.lru_cache(maxsize=256)
def _lines(source: bytes) -> list[str]:
    return decode_source(source).splitlines(keepends=True)


def _is_from_raise(error: BaseException) -> bool:
    last = _entries(error)[-1]
    return dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"


def _is_for_the_test(error: BaseException) -> bool:
    """Whether an exception is meant to stop the test, and so is not a failure of the hook."""
    if isinstance(error, KeyboardInterrupt):
        # The alarm comes from a raise statement; a user's Ctrl-C does not.
        return not _is_from_raise(error)
    return isinstance(error, NotModelledError | bdb.BdbQuit) or type(error).__name__ in _PYTEST_OUTCOMES


class HookRunner:
    """One server's hook interpreter. With `isolated`, it imitates the server's Python in full."""

    def __init__(self, server: ServerView, hosts: Hosts, isolated: bool = False) -> None:
        self.watchers: list[Callable[[Outcome], None]] = []
        """Functions that are called with the outcome of every event."""
        self.run_watchers: list[Callable[[Outcome], None]] = []
        """Functions that are called after each run of each hook, with that hook's own outcome."""
        self._hook_watchers: dict[str, Callable[[Outcome], None]] = {}
        self._server = server
        self._hosts = hosts
        self._interpreter = Interpreter(isolated)

    @staticmethod
    def check(source: bytes, path: str) -> str | None:
        """Return why `qmgr import hook` refuses this script, if it does."""
        try:
            _compiled(source, path)
        except (SyntaxError, ValueError) as error:
            return f"Failed to compile script: {error}"
        return None

    def restart(self) -> None:
        """Forget what hooks have imported, as a restarted server does."""
        self._interpreter.restart()

    @contextmanager
    def watching(self, hook_name: str, watcher: Callable[[Outcome], None]) -> Iterator[None]:
        """Inside the block, report each run of one hook, with only its own verdict, changes and log."""
        self._hook_watchers[hook_name] = watcher
        try:
            yield
        finally:
            del self._hook_watchers[hook_name]

    @contextmanager
    def showing(self, server: ServerView) -> Iterator[None]:
        """Inside the block, hooks see this server in place of their own."""
        own, self._server = self._server, server
        try:
            yield
        finally:
            self._server = own

    def run(self, request: HookRequest, hooks: Sequence[Hook]) -> Outcome:
        if not hooks:
            return Outcome(request, accepted=True)
        context = Context(self._server, request, hooks[0])
        # MoM starts a process for each run of each hook, so it hands them over one at a time.
        interpreter = Interpreter(self._interpreter.isolated) if request.host else self._interpreter
        with _one_at_a_time, interpreter.entered(context):
            outer, running.active = running.active, context
            try:
                outcome = self._run_chain(context, hooks)
            finally:
                running.active = outer
        for watcher in self.watchers:
            watcher(outcome)
        return outcome

    def _run_chain(self, context: Context, hooks: Sequence[Hook]) -> Outcome:
        context.event = event = _event(context)
        vars(pbs)["pbs_conf"] = configuration(context.pbs_conf)
        runs = []
        on_host = context.request.host
        for hook in hooks:
            last = (
                self._run_on_host(context, on_host, event)
                if on_host
                else self._run_hook(context, hook, event)
            )
            runs.append(last)
            for watcher in self.run_watchers:
                watcher(last)
            if hook.name in self._hook_watchers:
                self._hook_watchers[hook.name](last)
            if not last.accepted:
                break
        if len(runs) == 1:
            return last
        earlier_changes_stay = last.accepted or context.request.event in ("runjob", "postqueuejob")
        return dataclasses.replace(
            last,
            hooks_run=tuple(hook.name for hook in hooks[: len(runs)]),
            changes={
                name: text for run in runs if earlier_changes_stay for name, text in run.changes.items()
            },
            log=tuple(context.log),
        )

    def _run_hook(self, context: Context, hook: Hook, event: _event) -> Outcome:
        context.hook, context.decided, context.rejection = hook, False, None
        logged = len(context.log)
        changes: Changes = {}
        vnode_changes = {}
        refusal: str | None
        error = self._execute(context)
        if context.unmodelled:
            raise context.unmodelled
        if error:
            refusal = _report_failure(context, error)
        else:
            try:
                changes = applied_changes.applied(context, take_changes(event))
                refusal = _report_rejection(context)
            except applied_changes.Refusal as reason:
                refusal = str(reason)
            event_name, rejected = context.request.event, context.rejection is not None
            vnode_changes = applied_changes.vnodes_take_effect(event_name, rejected, context.vnode_changes)
        is_new = context.request.event in ("queuejob", "resvsub")
        withdrawn = frozenset(() if is_new else context.withdrawn)
        return Outcome(
            context.request,
            accepted=refusal is None,
            message=refusal or "",
            hooks_run=(hook.name,),
            changes={name: text for name, text in changes.items() if name not in withdrawn},
            withdrawn=withdrawn,
            vnode_changes=vnode_changes,
            log=tuple(context.log[logged:]),
            error=error,
        )

    def _run_on_host(self, context: Context, on_host: OnHost, event: _event) -> Outcome:
        """MoM applies a hook's changes whatever its verdict, but none of a hook that failed."""
        request, hook = context.request, context.hook.name
        error = self._execute(context)
        if context.unmodelled:
            raise context.unmodelled
        if context.is_killed and not isinstance(error, KeyboardInterrupt):
            error = KeyboardInterrupt()  # The script caught the alarm, which a killed process cannot.
        if error:
            message = _report_failure(context, error)
            log, seconds = tuple(context.log), context.ahead_seconds
            return Outcome(request, False, message, (hook,), log=log, error=error, seconds=seconds)
        mom_event.collect(context, on_host, event._param)
        if (launch := context.acts.launch) and on_host.launch and launch.progname != on_host.launch.progname:
            is_runnable = launched.is_runnable(self._hosts.named(on_host.name), launch.progname)
            context.acts.launch = dataclasses.replace(launch, is_runnable=is_runnable)
        reason, own = context.rejection, on_host.jobs[0].id if "job" in event._param else ""
        return Outcome(
            request,
            accepted=reason is None,
            message="" if reason is None else rejection_message(request.event, hook, reason),
            hooks_run=(hook,),
            changes=context.acts.job_changes.get(own, {}),
            vnode_changes=applied_changes.vnodes_take_effect(request.event, False, context.vnode_changes),
            log=tuple(context.log),
            acts=context.acts,
            seconds=context.ahead_seconds,
        )

    def _execute(self, context: Context) -> BaseException | None:
        """Run one script, and return the exception that it let escape."""
        hook = context.hook
        context.note(DEBUG3, "started")
        code = self._load(context)
        vars(pbs)["hook_config_filename"] = hook.config_path
        if hook.config_path:
            os.environ[_CONFIG_VARIABLE] = hook.config_path
        try:
            with clock.hook_time(context), host.entered(context, self._hosts, self._interpreter.isolated):
                exec(code, {"__builtins__": server_builtins()})
        except SystemExit:
            pass
        except BaseException as error:
            if _is_for_the_test(error):
                raise
            _log_failure(context, error)
            return _with_own_traceback(error)
        finally:
            if hook.config_path:
                os.environ.pop(_CONFIG_VARIABLE, None)
            context.note(DEBUG3, "finished")
        return None

    def _load(self, context: Context) -> CodeType:
        hook = context.hook
        if not context.request.host and (hook.name, hook.source) not in self._interpreter.announced:
            self._interpreter.announced.add((hook.name, hook.source))
            copy = f"{self._server.pbs_conf['PBS_HOME']}/server_priv/hooks/{hook.name}.PY"
            context.write(0x0086, "Svr", context.daemon, f"Compiling script file: <{copy}>")
        # Tracebacks must show the script as it was imported, even if its file has changed or gone.
        linecache.cache[hook.path] = (len(hook.source), None, _lines(hook.source), hook.path)
        return _compiled(hook.source, hook.path)


def _entries(error: BaseException) -> list[TracebackType]:
    entries = []
    entry = error.__traceback__
    while entry:
        entries.append(entry)
        entry = entry.tb_next
    return entries


def _with_own_traceback(error: BaseException) -> BaseException:
    """Cut fakepbs from both ends, so that a traceback ends, and pdb starts, in the hook's own code."""
    own = [entry for entry in _entries(error) if not entry.tb_frame.f_code.co_filename.startswith(_FAKEPBS)]
    if own:
        own[-1].tb_next = None
    return error.with_traceback(own[0] if own else None)


def _log_failure(context: Context, error: BaseException) -> None:
    if context.request.host and type(error) is KeyError and not _is_from_raise(error):
        # MoM's Python logs the arguments of a dictionary's KeyError, and not its text.
        error = KeyError(error.args)
    if not isinstance(error, KeyboardInterrupt):
        context.log_error("Error evaluating Python script", error)
        return
    where = "Python script received a KeyboardInterrupt"
    context.log_error(where, error)
    if not str(error):
        context.log_internal_error(where, "<could not figure out the exception value>")


def failure_message(hook_name: str, is_alarm: bool) -> str:
    what = "got an alarm call" if is_alarm else "encountered an exception"
    return f"request rejected as filter hook '{hook_name}' {what}. Please inform Admin"


def rejection_message(event: EventName, hook_name: str, reason: str) -> str:
    shortened = reason.encode(errors="surrogateescape")[:_LONGEST_MESSAGE_BYTES].decode(errors="replace")
    return shortened or f"{event} request rejected by '{hook_name}'"


def _report_failure(context: Context, error: BaseException) -> str:
    event, hook = context.request.event, context.hook.name
    if is_alarm := isinstance(error, KeyboardInterrupt):
        context.note(DEBUG2, f"alarm call while running {event} hook '{hook}', request rejected")
    else:
        context.note(DEBUG2, f"{event} hook '{hook}' encountered an exception, request rejected")
    return failure_message(hook, is_alarm)


def _report_rejection(context: Context) -> str | None:
    if context.rejection is None:
        return None
    context.note(DEBUG3, rejection_message(context.request.event, context.hook.name, ""))
    message = rejection_message(context.request.event, context.hook.name, context.rejection)
    if context.rejection:
        context.note(DEBUG3, message)
    return message
