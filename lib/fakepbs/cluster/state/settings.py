"""The attributes that qmgr sets on the server, the scheduler, queues and nodes.

A table lists an object's attributes in PBS's order, each with its kind. An attribute of the kind
`unmodelled` exists in PBS and would change what hooks or users see, so setting it raises NotModelledError.
Those in STEERING only guide a scheduler that is richer than this one: they are kept, and have no effect.
"""

import re
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from fakepbs.api.contract import ManagedAttribute, NotModelledError
from fakepbs.cluster.errors import Code, PbsError
from fakepbs.rules import chunks, formats, values
from fakepbs.rules.resources import Resource, find_resource

Table = Mapping[str, str]


def _table(text: str) -> Table:
    return {name: kind or "unmodelled" for name, _, kind in (word.partition(":") for word in text.split())}


_LIMITS = "max_run:limit max_run_res:limits max_run_soft:limit max_run_res_soft:limits"
_OLD_LIMITS = """max_user_res:resources max_group_res:resources max_user_run_soft:integer
    max_group_run_soft:integer max_user_res_soft:resources max_group_res_soft:resources"""
SERVER = _table(f"""
    server_state:status server_host:status scheduling:boolean max_running:integer max_queued:limit
    max_queued_res:limits {_LIMITS} max_user_run:integer max_group_run:integer {_OLD_LIMITS} pnames:list
    total_jobs:status state_count:status acl_host_enable:boolean acl_hosts:acl acl_host_moms_enable:boolean
    acl_resv_host_enable:boolean acl_resv_hosts:acl acl_resv_group_enable:boolean acl_resv_groups:acl
    acl_user_enable:boolean acl_users:acl acl_resv_user_enable:boolean acl_resv_users:acl acl_roots:acl
    managers:list operators:list default_queue:text log_events:integer mailer:text mail_from:text
    query_other_jobs:boolean resources_available:resources resources_default:resources
    default_chunk:resources resources_max:resources resources_assigned:status scheduler_iteration:integer
    comment:text default_node:text node_pack:boolean flatuid:boolean resv_enable:boolean
    node_fail_requeue:integer max_array_size:integer resend_term_delay:integer node_group_enable:boolean
    node_group_key:list default_qdel_arguments:text default_qsub_arguments:text rpp_retry:integer
    rpp_highwater:integer pbs_license_info:text pbs_license_min:integer pbs_license_max:integer
    pbs_license_linger_time:integer license_count:status pbs_version:status job_sort_formula:text
    eligible_time_enable:boolean reserve_retry_time:integer reserve_retry_init:integer
    job_history_enable:boolean job_history_duration:duration max_concurrent_provision:integer
    resv_post_processing_time:duration backfill_depth:integer
    clear_topjob_estimates_enable:boolean job_requeue_timeout:duration python_restart_max_hooks:integer
    python_restart_max_objects:integer python_restart_min_interval:duration queued_jobs_threshold:limit
    queued_jobs_threshold_res:limits jobscript_max_size:size restrict_res_to_release_on_suspend:list
    power_provisioning:status show_hidden_attribs sync_mom_hookfiles_timeout:integer
    rpp_max_pkt_check:integer max_job_sequence_id:integer acl_krb_realm_enable acl_krb_realms:acl
    acl_krb_submit_realms:acl cred_renew_enable:boolean cred_renew_tool:text cred_renew_period:duration
    cred_renew_cache_period:duration
""")
QUEUE = _table(f"""
    queue_type:text Priority:integer max_queuable:integer total_jobs:status state_count:status
    max_running:integer max_queued:limit max_queued_res:limits acl_host_enable:boolean acl_hosts:acl
    acl_user_enable:boolean acl_users:acl from_route_only:boolean resources_max:resources
    resources_min:resources resources_default:resources max_array_size:integer comment:text
    acl_group_enable:boolean acl_groups:acl checkpoint_min:integer default_chunk:resources
    resources_available:resources resources_assigned:status kill_delay:integer max_user_run:integer
    max_group_run:integer {_LIMITS} hasnodes:status {_OLD_LIMITS} node_group_key:list backfill_depth:integer
    route_destinations:list alt_router route_held_jobs:boolean route_waiting_jobs:boolean
    route_retry_time:integer route_lifetime enabled:boolean started:boolean queued_jobs_threshold:limit
    queued_jobs_threshold_res:limits partition:text
""")
NODE = _table("""
    Mom:text Port:integer pbs_version:status ntype:status state:list pcpus:status Priority:integer
    jobs:status max_running:integer max_user_run:integer max_group_run:integer no_tasks:boolean pnames:list
    resv:status resources_available:resources resources_assigned:status queue:text comment:text
    resv_enable:boolean no_multinode_jobs:boolean sharing:status provision_enable:boolean current_aoe:text
    in_multivnode_host:integer maintenance_jobs:status license:status license_info:status
    topology_info:status vnode_pool:integer power_provisioning:boolean current_eoe:text partition:text
    poweroff_eligible:boolean last_state_change_time:status last_used_time:status
""")
SCHEDULER = _table("""
    sched_host:text pbs_version:status sched_cycle_length:duration do_not_span_psets:boolean
    only_explicit_psets:boolean sched_preempt_enforce_resumption:boolean job_sort_formula_threshold:text
    throughput_mode:boolean job_run_wait:text opt_backfill_fuzzy:text partition:text sched_priv:text
    sched_log:text scheduling:boolean scheduler_iteration:integer comment:text state:status
    preempt_queue_prio:integer preempt_prio:text preempt_order:text preempt_sort:text log_events:integer
    job_sort_formula:text server_dyn_res_alarm:integer attr_update_period:integer
""")
TABLES = {"server": SERVER, "queue": QUEUE, "node": NODE, "sched": SCHEDULER}

_FOR_QUEUES_TOO = """node_group_key backfill_depth max_run_soft max_run_res_soft max_user_run_soft
    max_group_run_soft max_user_res_soft max_group_res_soft"""
STEERING = {
    "server": _table(f"""{_FOR_QUEUES_TOO} node_group_enable job_sort_formula default_node node_pack
        restrict_res_to_release_on_suspend reserve_retry_init resv_post_processing_time"""),
    "queue": _table(f"{_FOR_QUEUES_TOO} partition"),
    "node": _table("""Priority max_running max_user_run max_group_run no_tasks no_multinode_jobs sharing
        provision_enable power_provisioning poweroff_eligible partition"""),
    "sched": _table("""do_not_span_psets only_explicit_psets sched_preempt_enforce_resumption
        job_sort_formula job_sort_formula_threshold job_run_wait opt_backfill_fuzzy preempt_prio
        preempt_order preempt_sort"""),
}
NEUTRAL = {
    "sharing": "default_shared",
    "job_run_wait": "runjob_hook",
    "preempt_prio": "express_queue, normal_jobs",
    "preempt_order": "SCR",
    "preempt_sort": "min_time_since_start",
}
"""The value with which an attribute asks for nothing special, where that is not False or 0."""


class NoEffectWarning(UserWarning):
    """A setting was kept, but the simulated scheduler does not follow it."""


def is_neutral(name: str, value: str) -> bool:
    return value in values.FALSE_WORDS or value == NEUTRAL.get(name)


def only_steers(kind: str, change: ManagedAttribute) -> str | None:
    """The attribute's name, if this change asks the scheduler for what the simulated one does not do."""
    name = spelling(TABLES[kind], change.name) or ""
    is_asked = change.op in ("SET", "INCR") and not is_neutral(name, change.value)
    return name if is_asked and name in STEERING[kind] else None


def warn_of_no_effect(names: Iterable[str]) -> None:
    text = f"fakepbs keeps these settings, but its scheduler does not follow them: {', '.join(names)}"
    warnings.warn(text, NoEffectWarning, stacklevel=2)


_LIMIT = re.compile(r"\[\s*([ugpo])\s*:\s*([^=\]\s]+)\s*(?:=\s*([^\]\s]+)\s*)?\]")


def spelling(table: Table, name: str) -> str | None:
    """An attribute's name as PBS spells it; qmgr takes any case."""
    if name in table:
        return name
    return next((known for known in table if known.lower() == name.lower()), None)


def parse_limits(text: str) -> dict[tuple[str, str], str]:
    """`[u:alice=2],[o:PBS_ALL=9]` as {("u", "alice"): "2", ("o", "PBS_ALL"): "9"}."""
    if _LIMIT.sub("", text).strip(", "):
        raise ValueError(text)
    found = _LIMIT.findall(text)
    limits = {(kind, name): value for kind, name, value in found}
    if len(limits) < len(found):
        raise ValueError(text)
    return limits


@dataclass(slots=True)
class Settings:
    """One object's attributes. Those with a value for each resource are in `groups`."""

    table: Table
    plain: dict[str, str] = field(default_factory=dict)
    groups: dict[str, dict[str, str]] = field(default_factory=dict)

    def is_on(self, name: str) -> bool:
        return self.plain.get(name) == "True"

    def integer(self, name: str, default: int = 0) -> int:
        return int(self.plain.get(name, default))

    def as_list(self, name: str) -> list[str]:
        return values.split_list(self.plain.get(name, ""))

    def group(self, name: str) -> Mapping[str, str]:
        return self.groups.get(name, {})

    def names(self) -> list[str]:
        """The attributes that are set, in PBS's order."""
        return [name for name in self.table if name in self.plain or self.groups.get(name)]

    def copy(self) -> "Settings":
        return Settings(self.table, dict(self.plain), {name: dict(one) for name, one in self.groups.items()})

    def flat(self, status: Mapping[str, str], assigned: Mapping[str, str]) -> dict[str, str]:
        """All attributes in PBS's order, with those that the server works out."""
        plain = self.plain | dict(status)
        groups = {**self.groups, "resources_assigned": assigned}
        result = {}
        for name in self.table:
            if name in plain:
                result[name] = plain[name]
            for resource, value in sorted(groups.get(name, {}).items(), key=lambda item: item[0].lower()):
                result[f"{name}.{resource}"] = value
        return result

    def apply(self, change: ManagedAttribute, resources: Mapping[str, Resource]) -> None:
        name = spelling(self.table, change.name)
        if name is None:
            raise Code.UNKNOWN_ATTRIBUTE.error()
        kind = self.table[name]
        if kind == "status":
            raise Code.READ_ONLY.error(f" {name}")
        if kind == "unmodelled" and change.op != "UNSET" and not is_neutral(name, change.value):
            raise NotModelledError(f"fakepbs does not model the attribute {name}")
        if kind in ("resources", "limits"):
            self._apply_to_group(name, change, resources)
        elif change.op == "UNSET":
            self.plain.pop(name, None)
        else:
            try:
                _store(self.plain, name, _combine(kind, self.plain.get(name, ""), change))
                for limit in parse_limits(self.plain.get(name, "")).values() if kind == "limit" else ():
                    values.parse_integer(limit)
            except ValueError:
                raise Code.BAD_VALUE.error(f" {name}" if kind == "limit" else "") from None
            self._check(name, resources)

    def _check(self, name: str, resources: Mapping[str, Resource]) -> None:
        if name == "Priority" and not formats.is_priority(self.plain[name]):
            raise Code.BAD_VALUE.error()
        if name in ("managers", "operators") and not all("@" in entry for entry in self.as_list(name)):
            raise Code.BAD_HOST.error()
        for key in self.as_list(name) if name == "node_group_key" else ():
            if key not in resources:
                raise Code.UNKNOWN_RESOURCE.error()
            if not resources[key].type.startswith("string"):
                raise Code.NOT_A_STRING.error()

    def _apply_to_group(self, name: str, change: ManagedAttribute, resources: Mapping[str, Resource]) -> None:
        if change.resource is None and change.op == "UNSET":
            self.groups.pop(name, None)
            return
        resource = find_resource(resources, change.resource or "")
        if resource is None:
            raise Code.UNKNOWN_RESOURCE.error(f" {name}.{change.resource or ''}".rstrip("."))
        if self.table[name] == "limits" and not resource.is_numeric:
            raise PbsError(Code.ONLY_IN_SELECT.number, f"{Code.ONLY_IN_SELECT.text} {name}.{resource.name}")
        group = self.groups.setdefault(name, {})
        old = group.get(resource.name, "")
        try:
            if change.op == "UNSET":
                new = ""
            elif self.table[name] == "limits":
                new = _combine("limit", old, change)
                for limit in parse_limits(new).values():
                    resource.check(limit)
            else:
                new = _combine_resource(resource, old, change)
        except ValueError:
            raise Code.BAD_VALUE.error(f" {name}.{resource.name}") from None
        _store(group, resource.name, new)


def _store(target: dict[str, str], name: str, value: str) -> None:
    if value:
        target[name] = value
    else:
        target.pop(name, None)


def _combine(kind: str, old: str, change: ManagedAttribute) -> str:
    """The value after `=`, `+=` or `-=`."""
    old = "" if change.op == "SET" else old
    sign = -1 if change.op == "DECR" else 1
    match kind:
        case "boolean":
            return str(values.parse_boolean(change.value))
        case "integer":
            return str(int(old or 0) + sign * values.parse_integer(change.value))
        case "size":
            return str(values.parse_size(change.value))
        case "duration":
            seconds = values.parse_duration(old or "0") + sign * values.parse_duration(change.value)
            return values.format_duration(seconds)
        case "list" | "acl":
            given = values.split_list(change.value)
            listed = values.split_list(old) + given
            if kind == "acl" and sign > 0 and len(set(listed)) < len(listed):
                raise Code.DUPLICATE.error(f" {change.name}")
            kept = [item for item in values.split_list(old) if item not in given]
            return ",".join(kept if sign < 0 else kept + given)
        case "limit":
            limits = parse_limits(change.value)
            if sign > 0 and not all(limits.values()):  # Only `-=` can leave the value out.
                raise ValueError(change.value)
            merged = parse_limits(old) | limits
            names = [key for key in merged if sign > 0 or key not in limits]
            return ",".join(f"[{key[0]}:{key[1]}={merged[key]}]" for key in names)
    return old + change.value


def _combine_resource(resource: Resource, old: str, change: ManagedAttribute) -> str:
    if resource.type == "string_array":
        return _combine("list", old, change)
    if change.value.startswith("@"):
        raise NotModelledError("fakepbs does not model indirect resources")
    if resource.name == "select":
        chunks.parse_select(change.value)
    elif resource.name == "place":
        chunks.parse_place(change.value)
    resource.check(change.value)
    value = resource.canonical(change.value)
    if change.op == "SET" or not old or not resource.is_numeric:
        return value
    return resource.total([(1, old), (-1 if change.op == "DECR" else 1, value)])
