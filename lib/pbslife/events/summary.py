"""Says in one line what an event means. The text can hold users' text, control characters included."""

from datetime import UTC, datetime

from pbslife.events import reasons, types
from pbslife.events.cloudevent import event_data
from pbslife.events.model import Event, Json
from pbslife.events.values import DURATIONS, SIZES
from pbslife.rules.names import RESOURCE_PREFIX
from pbslife.rules.values import duration_text

_SUBMISSIONS = (types.JOB_SUBMIT_REQUESTED, types.JOB_QUEUED)
_PLACEMENTS = (types.JOB_STARTED, types.JOB_PRUNED, types.JOB_PHASE_BEGAN)
_MOMENTS = ("reserve_start", "reserve_end", "Execution_Time")
_HOSTS_SHOWN = 3
_CAUSES = {
    reasons.SUBMISSION: "at submission",
    reasons.DEPENDENCY: "for a dependency",
    reasons.BANK: "by the bank",
}


def summary(event: Event) -> str:
    data = event_data(event)
    if event.type.startswith(types.SITE_PREFIX):
        parts = [f"{key}={data[key]}" for key in data if not key.startswith(("cluster", "requestor"))]
    elif event.type.startswith(types.ACCOUNT_PREFIX):
        parts = [
            f"{data['available_hours']:,} of {data['limit_hours']:,} {data.get('unit', 'hours')} available"
        ]
    elif event.type == types.HOOK_FAILED:
        fault = ": ".join(filter(None, (data["exception"], data["message"])))
        parts = [f"{data['hook']} in {data['hook_event']}", data["place"], fault]
    elif event.type == types.HOOK_REJECTED:
        parts = [f"{data['hook']} in {data['hook_event']}: {data['reason'] or 'no reason given'}"]
    elif describe := {types.JOB_HELD: _hold, types.JOB_RELEASED: _hold, types.NODE_CHANGED: _node}.get(
        event.type
    ):
        parts = describe(data)
    elif event.type == types.JOB_WAITING:
        parts = [
            data["reason"],
            _labelled("expected to start", _value("reserve_start", data.get("estimated_start_at"))),
        ]
    elif "reason" in data or "text" in data:
        parts = [str(data.get("reason", data.get("text")))]
    elif "changes" in data:
        parts = [_change(name, change) for name, change in data["changes"].items()]
    elif event.type.startswith(types.RESERVATION_PREFIX):
        parts = _reservation(data)
    else:
        parts = _job(event.type, data)
    if data.get("reconfirmed"):
        parts.insert(0, "again")
    requestor = data.get("altered_by") or data.get("requestor")
    is_routine = event.type.endswith((".observed", ".ended", ".denied")) or requestor == "Scheduler"
    if requestor and not is_routine and "reason" not in data:
        parts.append(f"by {requestor}")
    return ", ".join(filter(None, parts))


def _hold(data: Json) -> list[str]:
    names = [reasons.HOLD_NAMES[letter] for letter in data["holds"]]
    cause = _CAUSES.get(data.get("cause", ""), "") + (f": {data['reason']}" if "reason" in data else "")
    return [f"{' and '.join(names)} hold{'s' * (len(names) > 1)}", cause]


def _node(data: Json) -> list[str]:
    parts = [data["change"]]
    if data["change"] in ("added", "resized"):
        parts += [f"{data[unit]} {unit}" for unit in ("cpus", "gpus") if data.get(unit)]
        parts += [data["state"]] * (data["state"] != "up")
    return [*parts, data.get("comment", "")]


def _job(kind: str, data: Json) -> list[str]:
    resources = data.get("resources", {})
    if kind in _SUBMISSIONS:
        return [
            data.get("name", ""),
            _labelled("queue", data.get("queue")),
            _labelled("account", data.get("account")),
            _labelled("indices", data.get("array_indices")),
            resources.get("select", ""),
            _labelled("walltime", _value("walltime", resources.get("walltime"))),
        ]
    hosts = _labelled("on", _some(data.get("hosts", [])))
    if kind in _PLACEMENTS:
        cpus = (resources | data.get("resources_assigned", {})).get("ncpus")
        return [hosts, f"{cpus} cpu{'s' * (cpus != 1)}" if cpus else ""]
    if kind == types.JOB_PHASE_ENDED:
        return [hosts]  # The record's walltime is seldom that of the phase, so it is not shown.
    used = _value("walltime", data.get("run_seconds", data.get("resources_used", {}).get("walltime")))
    return [
        _labelled("exit", data.get("exit_status")),
        _labelled("after", used),
        _labelled("to", data.get("destination")),
    ]


def _reservation(data: Json) -> list[str]:
    occurrence = f"{data['occurrence']} of {data.get('occurrences', '?')}" if "occurrence" in data else None
    return [
        data.get("name", ""),
        _labelled("occurrence", occurrence),
        _labelled("from", _value("reserve_start", data.get("start"))),
        _labelled("for", _value("walltime", data.get("duration_seconds"))),
        _labelled("on", _some(data.get("nodes", []))),
    ]


def _change(name: str, change: Json) -> str:
    name = name.removeprefix(RESOURCE_PREFIX)
    old = _value(name, change["old"], "unset") + " " if "old" in change else ""
    default = " (default)" if change.get("default") else ""
    return f"{name} {old}-> {_value(name, change['new'], 'unset')}{default}"


def _value(name: str, value: object, absent: str = "") -> str:
    if value is None:
        return absent
    if isinstance(value, list):
        return " ".join(":".join([part["type"], *part["jobs"]]) for part in value)
    if isinstance(value, int) and (name in DURATIONS or name == "reserve_duration"):
        return duration_text(value)
    if isinstance(value, int) and name in SIZES:
        power = next(power for power in range(4, -1, -1) if value % 1024**power == 0)
        return f"{value // 1024**power}{' kmgt'[power].strip()}b"
    if isinstance(value, int) and name in _MOMENTS and 0 <= value < 2**36:
        return f"{datetime.fromtimestamp(value, UTC):%Y-%m-%d %H:%M:%S} UTC"
    return str(value)


def _labelled(label: str, value: object) -> str:
    return "" if value in (None, "") else f"{label} {value}"


def _some(names: list[str]) -> str:
    more = len(names) - _HOSTS_SHOWN
    return " ".join(names[:_HOSTS_SHOWN]) + (f" and {more} more" if more > 0 else "")
