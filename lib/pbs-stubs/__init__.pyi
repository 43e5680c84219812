"""Types of the `pbs` module that PBS gives to hooks.

An attribute that is not set reads as None. One that a request or an earlier hook has unset reads as
"", which these types leave out: test with `if value:` where that can happen.
"""

from collections.abc import Iterator, Mapping
from typing import Any, Generic, Literal, NoReturn, Self, TypeAlias, TypeVar, overload

_Read = TypeVar("_Read")
_Write = TypeVar("_Write")

class _Writable(Generic[_Read, _Write]):
    """An attribute that some event lets a hook assign. None unsets it."""

    def __get__(self, owner: object, kind: object) -> _Read | None: ...
    def __set__(self, owner: object, value: _Read | _Write | None) -> None: ...

class _Fixed(Generic[_Read]):
    """An attribute that no hook can assign."""

    def __get__(self, owner: object, kind: object) -> _Read: ...
    def __set__(self, owner: object, value: NoReturn) -> None: ...

pbs_conf: dict[str, str]
hook_config_filename: str | None

def event() -> _event: ...
def server() -> _server: ...
def logmsg(loglevel: int, message: str | bytes) -> None: ...
def logjobmsg(jobid: str, message: str | bytes) -> None: ...
def reboot(reboot_cmd: str = "") -> None: ...
def scheduler_restart_cycle(name: str = ...) -> None: ...
def get_local_nodename() -> str: ...
def get_local_host_name() -> str: ...
def get_pbs_server_name() -> str: ...
def get_python_daemon_name() -> str: ...
def get_pbs_conf() -> dict[str, str]: ...
def in_site_hook() -> bool: ...
def in_python_mode() -> bool: ...
def use_static_data() -> bool: ...
def duration_to_secs(text: str, /) -> int: ...
def size_to_kbytes(value: size, /) -> int: ...
def to_bytes(value: size | str | int, /) -> int: ...
def wordsize() -> int: ...
def vnode_state_to_str(number: int, /) -> str: ...
def vnode_sharing_to_str(number: int, /) -> str: ...
def vnode_ntype_to_str(number: int, /) -> str: ...
def str_to_vnode_state(text: str, /) -> str: ...
def str_to_vnode_sharing(text: str, /) -> str: ...
def str_to_vnode_ntype(text: str, /) -> str: ...

class EventIncompatibleError(AttributeError): ...
class UnsetAttributeNameError(Exception): ...
class UnsetResourceNameError(Exception): ...
class BadAttributeValueError(Exception): ...
class BadAttributeValueTypeError(Exception): ...
class BadResourceValueError(Exception): ...
class BadResourceValueTypeError(Exception): ...
class BackendError(Exception): ...
class InternalError(Exception): ...

class _generic_attr:
    """Wraps a text, but is none: compare and search `str(value)`."""

    def __init__(self, value: str) -> None: ...

class acl(_generic_attr): ...
class args(_generic_attr): ...
class checkpoint(_generic_attr): ...
class depend(_generic_attr): ...
class email_list(_generic_attr): ...
class exec_host(_generic_attr): ...
class group_list(_generic_attr): ...
class job_sort_formula(_generic_attr): ...
class join_path(_generic_attr): ...
class keep_files(_generic_attr): ...
class license_count(_generic_attr): ...
class mail_points(_generic_attr): ...
class name(_generic_attr): ...
class node_group_key(_generic_attr): ...
class path(_generic_attr): ...
class path_list(_generic_attr): ...
class pbs_list(_generic_attr): ...
class place(_generic_attr): ...
class project(_generic_attr): ...
class range(_generic_attr): ...
class route_destinations(_generic_attr): ...
class sandbox(_generic_attr): ...
class software(_generic_attr): ...
class staging_list(_generic_attr): ...
class state_count(_generic_attr): ...
class user_list(_generic_attr): ...
class version(_generic_attr): ...

class select(_generic_attr):
    def increment_chunks(self, increment_spec: int | str | Mapping[int, int | str]) -> select: ...

class hold_types(_generic_attr):
    def __add__(self, other: hold_types | str) -> hold_types: ...
    def __sub__(self, other: hold_types | str) -> hold_types: ...

class priority(_generic_attr):
    def __init__(self, value: int | str) -> None: ...

class pbs_bool(_generic_attr):
    """True or false in an `if`, but equal to neither True nor False."""

    def __init__(self, value: bool | int | str) -> None: ...
    def __bool__(self) -> bool: ...
    def __int__(self) -> int: ...

class vchunk:
    vnode_name: str
    chunk_resources: pbs_resource
    def __init__(self, achunk: str) -> None: ...

class exec_vnode(_generic_attr):
    chunks: list[vchunk]

class size:
    """No number: `to_bytes` and `size_to_kbytes` give one."""

    def __init__(self, value: size | str | int) -> None: ...
    def __add__(self, other: size | int) -> size: ...
    def __sub__(self, other: size | int) -> size: ...
    def __lt__(self, other: size | int) -> bool: ...
    def __le__(self, other: size | int) -> bool: ...
    def __gt__(self, other: size | int) -> bool: ...
    def __ge__(self, other: size | int) -> bool: ...

class duration(int):
    duration_str: str
    def __new__(cls, value: str | float) -> Self: ...

class pbs_int(int): ...
class pbs_float(float): ...
class pbs_str(str): ...
class vnode_state(int): ...
class vnode_sharing(int): ...
class vnode_ntype(int): ...

class pbs_env(dict[str, Any]):
    def __init__(self, value: str | Mapping[str, object], generic: bool = False) -> None: ...

class pbs_iter(Iterator[_Read]):
    def __next__(self) -> _Read: ...

class pbs_resource:
    """No dict. `keys()` of one that the server filled in is empty until an item has been read."""

    attributes: dict[str, None]
    def __init__(self, name: str) -> None: ...
    def keys(self) -> list[str]: ...
    def __contains__(self, name: str) -> bool: ...
    def __setitem__(self, name: str, value: object) -> None: ...
    @overload
    def __getitem__(
        self, name: Literal["cput", "walltime", "soft_walltime", "min_walltime", "max_walltime", "pcput"]
    ) -> duration | None: ...
    @overload
    def __getitem__(
        self, name: Literal["mem", "file", "pmem", "vmem", "pvmem", "accelerator_memory", "hbmem"]
    ) -> size | None: ...
    @overload
    def __getitem__(
        self,
        name: Literal[
            "ncpus",
            "naccelerators",
            "nodect",
            "nchunk",
            "mpiprocs",
            "ompthreads",
            "cpupercent",
            "nice",
            "hpm",
            "ssinodes",
            "start_time",
            "pcap_node",
            "pcap_accelerator",
        ],
    ) -> pbs_int | None: ...
    @overload
    def __getitem__(self, name: Literal["select"]) -> select | None: ...
    @overload
    def __getitem__(self, name: Literal["place"]) -> place | None: ...
    @overload
    def __getitem__(self, name: str) -> Any: ...

# For attributes that are named like their types.
_depend_type: TypeAlias = depend
_exec_host_type: TypeAlias = exec_host
_exec_vnode_type: TypeAlias = exec_vnode
_group_list_type: TypeAlias = group_list
_job_sort_formula_type: TypeAlias = job_sort_formula
_license_count_type: TypeAlias = license_count
_node_group_key_type: TypeAlias = node_group_key
_project_type: TypeAlias = project
_route_destinations_type: TypeAlias = route_destinations
_sandbox_type: TypeAlias = sandbox
_state_count_type: TypeAlias = state_count

class _job:
    attributes: dict[str, None]
    id: _Fixed[str]
    Job_Name: _Writable[name, str]
    Job_Owner: _Fixed[pbs_str | None]
    resources_used: _Fixed[pbs_resource]
    resources_used_acct: _Fixed[pbs_resource]
    resources_used_update: _Fixed[pbs_resource]
    job_state: _Fixed[int | None]
    resv: _Fixed[_resv | None]
    queue: _Writable[_queue | Literal[""], _queue]
    server: _Fixed[_server | None]
    Account_Name: _Writable[pbs_str, str]
    Checkpoint: _Writable[checkpoint, checkpoint]
    ctime: _Fixed[pbs_int | None]
    depend: _Writable[_depend_type, _depend_type]
    Error_Path: _Writable[path, str]
    exec_host: _Fixed[_exec_host_type | None]
    exec_host2: _Fixed[pbs_str | None]
    exec_host_acct: _Fixed[pbs_str | None]
    exec_host_orig: _Fixed[pbs_str | None]
    exec_vnode: _Fixed[_exec_vnode_type | None]
    exec_vnode_acct: _Fixed[pbs_str | None]
    exec_vnode_deallocated: _Fixed[pbs_str | None]
    exec_vnode_orig: _Fixed[pbs_str | None]
    Execution_Time: _Writable[pbs_int, float]
    group_list: _Writable[_group_list_type, _group_list_type]
    Hold_Types: _Writable[hold_types, hold_types]
    interactive: _Fixed[pbs_int | None]
    Join_Path: _Writable[join_path, join_path]
    Keep_Files: _Writable[keep_files, keep_files]
    Mail_Points: _Writable[mail_points, mail_points]
    Mail_Users: _Writable[email_list, email_list]
    mtime: _Fixed[pbs_int | None]
    no_stdio_sockets: _Writable[pbs_bool, bool]
    Output_Path: _Writable[path, str]
    Priority: _Writable[priority, int]
    qtime: _Fixed[pbs_int | None]
    Remove_Files: _Writable[pbs_str, str]
    Rerunable: _Writable[pbs_bool, bool]
    Resource_List: _Fixed[pbs_resource]
    Resource_List_orig: _Fixed[pbs_resource]
    Resource_List_acct: _Fixed[pbs_resource]
    schedselect: _Fixed[select | None]
    schedselect_orig: _Fixed[pbs_str | None]
    stime: _Fixed[pbs_int | None]
    obittime: _Fixed[pbs_int | None]
    session_id: _Fixed[pbs_int | None]
    Shell_Path_List: _Writable[path_list, path_list]
    sandbox: _Writable[_sandbox_type, str]
    jobdir: _Fixed[pbs_str | None]
    stagein: _Writable[staging_list, staging_list]
    stageout: _Writable[staging_list, staging_list]
    substate: _Fixed[pbs_int | None]
    User_List: _Writable[user_list, user_list]
    Variable_List: _Fixed[pbs_env | None]
    euser: _Fixed[pbs_str | None]
    egroup: _Fixed[pbs_str | None]
    hashname: _Fixed[pbs_str | None]
    hop_count: _Fixed[pbs_int | None]
    queue_rank: _Fixed[_generic_attr | None]
    queue_type: _Fixed[int | None]
    sched_hint: _Writable[pbs_int, float]
    security: _Fixed[pbs_str | None]
    comment: _Writable[pbs_str, str]
    cookie: _Fixed[pbs_str | None]
    alt_id: _Fixed[pbs_str | None]
    alt_id2: _Fixed[pbs_str | None]
    etime: _Fixed[pbs_int | None]
    reserve_ID: _Fixed[pbs_str | None]
    last_context_refresh: _Fixed[pbs_int | None]
    gridname: _Writable[pbs_str, str]
    umask: _Writable[pbs_int, float]
    block: _Fixed[pbs_int | None]
    cred: _Writable[pbs_str, str]
    run_count: _Writable[pbs_int, float]
    accounting_id: _Fixed[pbs_str | None]
    eligible_time: _Writable[duration, int]
    accrue_type: _Fixed[pbs_int | None]
    sample_starttime: _Fixed[pbs_int | None]
    job_kill_delay: _Fixed[pbs_int | None]
    Stageout_status: _Fixed[pbs_int | None]
    Exit_status: _Fixed[pbs_int | None]
    Submit_arguments: _Writable[pbs_str, str]
    executable: _Writable[pbs_str, str]
    argument_list: _Writable[pbs_str, str]
    prov_vnode: _Fixed[pbs_str | None]
    array: _Fixed[pbs_bool | None]
    array_id: _Fixed[pbs_str | None]
    array_index: _Fixed[pbs_int | None]
    array_state_count: _Fixed[state_count | None]
    array_indices_submitted: _Writable[range, range]
    array_indices_remaining: _Fixed[pbs_str | None]
    estimated: _Fixed[pbs_resource]
    node_set: _Writable[pbs_str, str]
    history_timestamp: _Fixed[pbs_int | None]
    project: _Writable[_project_type, str]
    forward_x11_cookie: _Writable[pbs_str, str]
    forward_x11_port: _Fixed[pbs_int | None]
    ptime: _Writable[pbs_int, float]
    run_version: _Fixed[pbs_int | None]
    gui: _Fixed[pbs_bool | None]
    topjob: _Fixed[pbs_bool | None]
    topjob_ineligible: _Writable[pbs_bool, bool]
    resources_released: _Fixed[pbs_str | None]
    resource_released_list: _Fixed[pbs_resource]
    release_nodes_on_stageout: _Writable[pbs_bool, bool]
    tolerate_node_failures: _Writable[pbs_str, str]
    Submit_Host: _Writable[pbs_str, str]
    credential_id: _Writable[pbs_str, str]
    credential_validity: _Fixed[pbs_int | None]
    create_resv_from_job: _Writable[pbs_bool, bool]
    max_run_subjobs: _Writable[pbs_int, float]
    failed_mom_list: _Fixed[list[str] | None]
    succeeded_mom_list: _Fixed[list[str] | None]
    def rerun(self) -> None: ...
    def delete(self) -> None: ...
    def is_checkpointed(self) -> bool: ...
    def in_ms_mom(self) -> Literal["True", False]: ...
    def stdout_file(self) -> str | None: ...
    def stderr_file(self) -> str | None: ...
    def release_nodes(self, *, keep_select: select | str) -> _job | None: ...

class _resv:
    attributes: dict[str, None]
    resvid: _Fixed[str]
    Reserve_Name: _Writable[name, str]
    Reserve_Owner: _Fixed[pbs_str | None]
    reserve_state: _Fixed[pbs_int | None]
    reserve_substate: _Fixed[pbs_int | None]
    reservation_Tag: _Fixed[pbs_int | None]
    reserve_ID: _Fixed[pbs_str | None]
    reserve_start: _Writable[pbs_int, float]
    reserve_end: _Writable[pbs_int, float]
    reserve_duration: _Writable[duration, int]
    queue: _Fixed[_queue | None]
    Resource_List: _Fixed[pbs_resource]
    schedselect: _Fixed[select | None]
    resources_used: _Fixed[pbs_resource]
    resv_nodes: _Fixed[pbs_str | None]
    User_List: _Writable[user_list, user_list]
    group_list: _Writable[_group_list_type, _group_list_type]
    Authorized_Users: _Writable[acl, acl]
    Authorized_Groups: _Writable[acl, acl]
    Authorized_Hosts: _Writable[acl, acl]
    server: _Fixed[_server | None]
    Account_Name: _Writable[pbs_str, str]
    ctime: _Fixed[pbs_int | None]
    Mail_Points: _Writable[mail_points, mail_points]
    Mail_Users: _Writable[email_list, email_list]
    mtime: _Fixed[pbs_int | None]
    hashname: _Fixed[pbs_str | None]
    hop_count: _Fixed[pbs_int | None]
    Priority: _Writable[priority, int]
    interactive: _Writable[pbs_int, float]
    Variable_List: _Fixed[pbs_env | None]
    euser: _Fixed[pbs_str | None]
    egroup: _Fixed[pbs_str | None]
    qmove: _Writable[pbs_str, str]
    reserve_standing: _Writable[pbs_int, float]
    reserve_rrule: _Writable[pbs_str, str]
    reserve_index: _Writable[pbs_int, float]
    reserve_count: _Writable[pbs_int, float]
    reserve_execvnodes: _Writable[pbs_str, str]
    reserve_timezone: _Writable[pbs_str, str]
    reserve_retry: _Writable[pbs_int, float]
    delete_idle_time: _Writable[duration, int]
    reserve_job: _Writable[pbs_str, str]
    schedselect_orig: _Fixed[pbs_str | None]
    Submit_Host: _Writable[pbs_str, str]
    credential_id: _Writable[pbs_str, str]
    node_set: _Writable[pbs_str, str]
    partition: _Fixed[pbs_str | None]
    reserve_alter_revert: _Fixed[pbs_resource]
    reserve_standing_revert: _Fixed[pbs_resource]

class _queue:
    attributes: dict[str, None]
    name: _Fixed[str]
    queue_type: _Fixed[int | None]
    Priority: _Fixed[priority | None]
    max_queuable: _Fixed[pbs_int | None]
    total_jobs: _Fixed[pbs_int | None]
    state_count: _Fixed[_state_count_type | None]
    max_running: _Fixed[pbs_int | None]
    max_queued: _Fixed[str | None]
    max_queued_res: _Fixed[pbs_resource]
    acl_host_enable: _Fixed[pbs_bool | None]
    acl_hosts: _Fixed[acl | None]
    acl_user_enable: _Fixed[pbs_bool | None]
    acl_users: _Fixed[acl | None]
    from_route_only: _Fixed[pbs_bool | None]
    resources_max: _Fixed[pbs_resource]
    resources_min: _Fixed[pbs_resource]
    resources_default: _Fixed[pbs_resource]
    require_cred_enable: _Fixed[pbs_bool | None]
    require_cred: _Fixed[pbs_str | None]
    max_array_size: _Fixed[pbs_int | None]
    comment: _Fixed[pbs_str | None]
    acl_group_enable: _Fixed[pbs_bool | None]
    acl_groups: _Fixed[acl | None]
    checkpoint_min: _Fixed[pbs_int | None]
    rendezvous_retry: _Fixed[pbs_int | None]
    reserved_expedite: _Fixed[pbs_int | None]
    reserved_sync: _Fixed[pbs_int | None]
    default_chunk: _Fixed[pbs_resource]
    resources_available: _Fixed[pbs_resource]
    resources_assigned: _Fixed[pbs_resource]
    kill_delay: _Fixed[pbs_int | None]
    max_user_run: _Fixed[pbs_int | None]
    max_group_run: _Fixed[pbs_int | None]
    max_run: _Fixed[str | None]
    max_run_res: _Fixed[pbs_resource]
    max_run_soft: _Fixed[str | None]
    max_run_res_soft: _Fixed[pbs_resource]
    hasnodes: _Fixed[pbs_bool | None]
    max_user_res: _Fixed[pbs_resource]
    max_group_res: _Fixed[pbs_resource]
    max_user_run_soft: _Fixed[pbs_int | None]
    max_group_run_soft: _Fixed[pbs_int | None]
    max_user_res_soft: _Fixed[pbs_resource]
    max_group_res_soft: _Fixed[pbs_resource]
    node_group_key: _Fixed[_node_group_key_type | None]
    backfill_depth: _Fixed[pbs_int | None]
    route_destinations: _Fixed[_route_destinations_type | None]
    alt_router: _Fixed[pbs_bool | None]
    route_held_jobs: _Fixed[pbs_bool | None]
    route_waiting_jobs: _Fixed[pbs_bool | None]
    route_retry_time: _Fixed[pbs_int | None]
    route_lifetime: _Fixed[pbs_int | None]
    enabled: _Fixed[pbs_bool | None]
    started: _Fixed[pbs_bool | None]
    queued_jobs_threshold: _Fixed[str | None]
    queued_jobs_threshold_res: _Fixed[pbs_resource]
    partition: _Fixed[pbs_str | None]
    def job(self, jobid: str) -> _job | None: ...
    def jobs(self) -> pbs_iter[_job]: ...

class _vnode:
    attributes: dict[str, None]
    name: _Fixed[str]
    Mom: _Writable[pbs_str, str]
    Port: _Writable[pbs_int, float]
    pbs_version: _Writable[version, version]
    ntype: _Writable[vnode_ntype, int]
    state: _Writable[vnode_state, int]
    pcpus: _Writable[pbs_int, float]
    Priority: _Writable[pbs_int, float]
    jobs: _Writable[pbs_str, str]
    max_running: _Writable[pbs_int, float]
    max_user_run: _Writable[pbs_int, float]
    max_group_run: _Writable[pbs_int, float]
    no_tasks: _Writable[pbs_bool, bool]
    pnames: _Writable[pbs_str, str]
    resv: _Writable[_resv, _resv]
    resources_available: _Fixed[pbs_resource]
    resources_assigned: _Fixed[pbs_resource]
    queue: _Writable[_queue, _queue]
    comment: _Writable[pbs_str, str]
    resv_enable: _Writable[pbs_bool, bool]
    no_multinode_jobs: _Writable[pbs_bool, bool]
    sharing: _Writable[vnode_sharing, int]
    provision_enable: _Writable[pbs_bool, bool]
    current_aoe: _Writable[pbs_str, str]
    in_multivnode_host: _Writable[pbs_int, float]
    maintenance_jobs: _Writable[pbs_str, str]
    license: _Writable[pbs_str, str]
    license_info: _Writable[pbs_int, float]
    topology_info: _Writable[pbs_str, str]
    vnode_pool: _Writable[pbs_int, float]
    power_provisioning: _Writable[pbs_bool, bool]
    current_eoe: _Writable[pbs_str, str]
    partition: _Writable[pbs_str, str]
    poweroff_eligible: _Writable[pbs_bool, bool]
    last_state_change_time: _Writable[pbs_int, float]
    last_used_time: _Writable[pbs_int, float]
    def __init__(self, name: str) -> None: ...
    def extract_state_strs(self) -> list[str]: ...
    def extract_state_ints(self) -> list[int]: ...

class _server:
    attributes: dict[str, None]
    name: _Fixed[str]
    server_state: _Fixed[int | None]
    server_host: _Fixed[pbs_str | None]
    scheduling: _Fixed[pbs_bool | None]
    max_running: _Fixed[pbs_int | None]
    max_queued: _Fixed[str | None]
    max_queued_res: _Fixed[pbs_resource]
    max_run: _Fixed[str | None]
    max_run_res: _Fixed[pbs_resource]
    max_run_soft: _Fixed[str | None]
    max_run_res_soft: _Fixed[pbs_resource]
    max_user_run: _Fixed[pbs_int | None]
    max_group_run: _Fixed[pbs_int | None]
    max_user_res: _Fixed[pbs_resource]
    max_group_res: _Fixed[pbs_resource]
    max_user_run_soft: _Fixed[pbs_int | None]
    max_group_run_soft: _Fixed[pbs_int | None]
    max_user_res_soft: _Fixed[pbs_resource]
    max_group_res_soft: _Fixed[pbs_resource]
    pnames: _Fixed[pbs_str | None]
    total_jobs: _Fixed[pbs_int | None]
    state_count: _Fixed[_state_count_type | None]
    acl_host_enable: _Fixed[pbs_bool | None]
    acl_hosts: _Fixed[acl | None]
    acl_host_moms_enable: _Fixed[pbs_bool | None]
    acl_resv_host_enable: _Fixed[pbs_bool | None]
    acl_resv_hosts: _Fixed[acl | None]
    acl_resv_group_enable: _Fixed[pbs_bool | None]
    acl_resv_groups: _Fixed[acl | None]
    acl_user_enable: _Fixed[pbs_bool | None]
    acl_users: _Fixed[acl | None]
    acl_resv_user_enable: _Fixed[pbs_bool | None]
    acl_resv_users: _Fixed[acl | None]
    acl_roots: _Fixed[acl | None]
    managers: _Fixed[acl | None]
    operators: _Fixed[acl | None]
    default_queue: _Fixed[_queue | None]
    log_events: _Fixed[pbs_int | None]
    mailer: _Fixed[pbs_str | None]
    mail_from: _Fixed[pbs_str | None]
    query_other_jobs: _Fixed[pbs_bool | None]
    resources_available: _Fixed[pbs_resource]
    resources_default: _Fixed[pbs_resource]
    default_chunk: _Fixed[pbs_resource]
    resources_max: _Fixed[pbs_resource]
    resources_assigned: _Fixed[pbs_resource]
    resources_cost: _Fixed[pbs_resource]
    system_cost: _Fixed[pbs_int | None]
    scheduler_iteration: _Fixed[duration | None]
    comment: _Fixed[pbs_str | None]
    default_node: _Fixed[pbs_str | None]
    node_pack: _Fixed[pbs_bool | None]
    flatuid: _Fixed[pbs_bool | None]
    resv_enable: _Fixed[pbs_bool | None]
    node_fail_requeue: _Fixed[pbs_int | None]
    max_array_size: _Fixed[pbs_int | None]
    resend_term_delay: _Fixed[pbs_int | None]
    require_cred_enable: _Fixed[pbs_bool | None]
    require_cred: _Fixed[pbs_str | None]
    node_group_enable: _Fixed[pbs_bool | None]
    node_group_key: _Fixed[_node_group_key_type | None]
    default_qdel_arguments: _Fixed[args | None]
    default_qsub_arguments: _Fixed[args | None]
    rpp_retry: _Fixed[pbs_int | None]
    rpp_highwater: _Fixed[pbs_int | None]
    pbs_license_info: _Fixed[pbs_str | None]
    pbs_license_min: _Fixed[pbs_int | None]
    pbs_license_max: _Fixed[pbs_int | None]
    pbs_license_linger_time: _Fixed[pbs_int | None]
    license_count: _Fixed[_license_count_type | None]
    pbs_version: _Fixed[version | None]
    job_sort_formula: _Fixed[_job_sort_formula_type | None]
    eligible_time_enable: _Fixed[pbs_bool | None]
    reserve_retry_time: _Fixed[pbs_int | None]
    reserve_retry_init: _Fixed[pbs_int | None]
    job_history_enable: _Fixed[pbs_bool | None]
    job_history_duration: _Fixed[duration | None]
    provision_enable: _Fixed[pbs_bool | None]
    max_concurrent_provision: _Fixed[pbs_int | None]
    provision_timeout: _Fixed[duration | None]
    resv_post_processing_time: _Fixed[duration | None]
    backfill_depth: _Fixed[pbs_int | None]
    clear_topjob_estimates_enable: _Fixed[pbs_bool | None]
    job_requeue_timeout: _Fixed[duration | None]
    python_restart_max_hooks: _Fixed[pbs_int | None]
    python_restart_max_objects: _Fixed[pbs_int | None]
    python_restart_min_interval: _Fixed[duration | None]
    queued_jobs_threshold: _Fixed[str | None]
    queued_jobs_threshold_res: _Fixed[pbs_resource]
    jobscript_max_size: _Fixed[size | None]
    restrict_res_to_release_on_suspend: _Fixed[pbs_str | None]
    power_provisioning: _Fixed[pbs_bool | None]
    show_hidden_attribs: _Fixed[pbs_bool | None]
    sync_mom_hookfiles_timeout: _Fixed[pbs_int | None]
    rpp_max_pkt_check: _Fixed[pbs_int | None]
    max_job_sequence_id: _Fixed[_generic_attr | None]
    has_runjob_hook: _Fixed[pbs_bool | None]
    acl_krb_realm_enable: _Fixed[pbs_bool | None]
    acl_krb_realms: _Fixed[acl | None]
    acl_krb_submit_realms: _Fixed[acl | None]
    cred_renew_enable: _Fixed[pbs_bool | None]
    cred_renew_tool: _Fixed[pbs_str | None]
    cred_renew_period: _Fixed[duration | None]
    cred_renew_cache_period: _Fixed[duration | None]
    def queue(self, qname: str) -> _queue | None: ...
    def job(self, jobid: str) -> _job | None: ...
    def resv(self, resvid: str) -> _resv | None: ...
    def vnode(self, vname: str) -> _vnode | None: ...
    def queues(self) -> pbs_iter[_queue]: ...
    def jobs(self) -> pbs_iter[_job]: ...
    def resvs(self) -> pbs_iter[_resv]: ...
    def vnodes(self) -> pbs_iter[_vnode]: ...
    def scheduler_restart_cycle(self) -> None: ...

vnode: TypeAlias = _vnode

class server_attribute:
    name: str
    resource: str | None
    value: str
    op: int
    flags: int
    sisters: list[server_attribute]
    def tup(self) -> tuple[str, str | None, str, int, int, list[server_attribute]]: ...
    def extract_flags_str(self) -> list[str]: ...
    def extract_flags_int(self) -> list[int]: ...

class management:
    cmd: int
    objtype: int
    objname: str
    request_time: int
    reply_code: int
    reply_auxcode: int
    reply_choice: int
    reply_text: str | None
    attribs: list[server_attribute]

_management: TypeAlias = management

class _event:
    """Reading a member that this type of event lacks raises EventIncompatibleError."""

    attributes: dict[str, None]
    type: _Fixed[int]
    hook_name: _Fixed[str]
    hook_type: _Fixed[str]
    requestor: _Fixed[str]
    requestor_host: _Fixed[str]
    freq: _Fixed[int | None]
    job: _Fixed[_job]
    job_o: _Fixed[_job | None]
    src_queue: _Fixed[_queue]
    resv: _Fixed[_resv]
    resv_o: _Fixed[_resv | None]
    vnode: _Fixed[_vnode]
    vnode_o: _Fixed[_vnode]
    vnode_list: _Fixed[dict[str, _vnode]]
    vnode_list_fail: _Fixed[dict[str, _vnode]]
    job_list: _Fixed[dict[str, _job]]
    progname: str
    argv: list[str]
    env: pbs_env
    pid: _Fixed[int]
    resv_list: _Fixed[dict[str, _resv]]
    management: _Fixed[_management]
    def accept(self, ecode: int = 0) -> NoReturn: ...
    def reject(self, emsg: str = "", ecode: int = 255) -> NoReturn: ...

REVERSE_MGR_CMDS: dict[int, str]
REVERSE_MGR_OBJS: dict[int, str]
REVERSE_BRP_CHOICES: dict[int, str]
REVERSE_BATCH_OPS: dict[int, str]
REVERSE_ATR_VFLAGS: dict[int, str]
REVERSE_NODE_STATE: dict[int, str]
REVERSE_JOB_STATE: dict[int, str]
REVERSE_JOB_SUBSTATE: dict[int, str]
REVERSE_RESV_STATE: dict[int, str]
REVERSE_HOOK_EVENT: dict[int, str]

MGR_CMD_NONE: int
MGR_CMD_CREATE: int
MGR_CMD_DELETE: int
MGR_CMD_SET: int
MGR_CMD_UNSET: int
MGR_CMD_LIST: int
MGR_CMD_PRINT: int
MGR_CMD_ACTIVE: int
MGR_CMD_IMPORT: int
MGR_CMD_EXPORT: int
MGR_CMD_LAST: int
MGR_OBJ_NONE: int
MGR_OBJ_SERVER: int
MGR_OBJ_QUEUE: int
MGR_OBJ_JOB: int
MGR_OBJ_NODE: int
MGR_OBJ_RESV: int
MGR_OBJ_RSC: int
MGR_OBJ_SCHED: int
MGR_OBJ_HOST: int
MGR_OBJ_HOOK: int
MGR_OBJ_PBS_HOOK: int
MGR_OBJ_LAST: int
BRP_CHOICE_NULL: int
BRP_CHOICE_Queue: int
BRP_CHOICE_RdytoCom: int
BRP_CHOICE_Commit: int
BRP_CHOICE_Select: int
BRP_CHOICE_Status: int
BRP_CHOICE_Text: int
BRP_CHOICE_Locate: int
BRP_CHOICE_RescQuery: int
BRP_CHOICE_PreemptJobs: int
BATCH_OP_SET: int
BATCH_OP_UNSET: int
BATCH_OP_INCR: int
BATCH_OP_DECR: int
BATCH_OP_EQ: int
BATCH_OP_NE: int
BATCH_OP_GE: int
BATCH_OP_GT: int
BATCH_OP_LE: int
BATCH_OP_LT: int
BATCH_OP_DFLT: int
ATR_VFLAG_SET: int
ATR_VFLAG_MODIFY: int
ATR_VFLAG_DEFLT: int
ATR_VFLAG_MODCACHE: int
ATR_VFLAG_INDIRECT: int
ATR_VFLAG_TARGET: int
ATR_VFLAG_HOOK: int
ND_STATE_FREE: int
ND_STATE_OFFLINE: int
ND_STATE_DOWN: int
ND_STATE_DELETED: int
ND_STATE_STALE: int
ND_STATE_JOBBUSY: int
ND_STATE_JOB_EXCLUSIVE: int
ND_STATE_RESV_EXCLUSIVE: int
ND_STATE_BUSY: int
ND_STATE_UNKNOWN: int
ND_STATE_NEEDS_HELLOSVR: int
ND_STATE_INIT: int
ND_STATE_PROV: int
ND_STATE_WAIT_PROV: int
ND_STATE_UNRESOLVABLE: int
ND_STATE_SLEEP: int
ND_STATE_OFFLINE_BY_MOM: int
ND_STATE_MARKEDDOWN: int
ND_STATE_NEED_ADDRS: int
ND_STATE_MAINTENANCE: int
ND_STATE_NEED_CREDENTIALS: int
ND_STATE_VNODE_UNAVAILABLE: int
JOB_STATE_TRANSIT: int
JOB_STATE_QUEUED: int
JOB_STATE_HELD: int
JOB_STATE_WAITING: int
JOB_STATE_RUNNING: int
JOB_STATE_EXITING: int
JOB_STATE_EXPIRED: int
JOB_STATE_BEGUN: int
JOB_STATE_SUSPEND: int
JOB_STATE_SUSPEND_USERACTIVE: int
JOB_STATE_MOVED: int
JOB_STATE_FINISHED: int
JOB_SUBSTATE_UNKNOWN: int
JOB_SUBSTATE_TRANSIN: int
JOB_SUBSTATE_TRANSICM: int
JOB_SUBSTATE_TRNOUT: int
JOB_SUBSTATE_TRNOUTCM: int
JOB_SUBSTATE_QUEUED: int
JOB_SUBSTATE_PRESTAGEIN: int
JOB_SUBSTATE_SYNCRES: int
JOB_SUBSTATE_STAGEIN: int
JOB_SUBSTATE_STAGEGO: int
JOB_SUBSTATE_STAGECMP: int
JOB_SUBSTATE_HELD: int
JOB_SUBSTATE_SYNCHOLD: int
JOB_SUBSTATE_DEPNHOLD: int
JOB_SUBSTATE_WAITING: int
JOB_SUBSTATE_STAGEFAIL: int
JOB_SUBSTATE_PRERUN: int
JOB_SUBSTATE_RUNNING: int
JOB_SUBSTATE_SUSPEND: int
JOB_SUBSTATE_SCHSUSP: int
JOB_SUBSTATE_EXITING: int
JOB_SUBSTATE_STAGEOUT: int
JOB_SUBSTATE_STAGEDEL: int
JOB_SUBSTATE_EXITED: int
JOB_SUBSTATE_ABORT: int
JOB_SUBSTATE_KILLSIS: int
JOB_SUBSTATE_RUNEPILOG: int
JOB_SUBSTATE_OBIT: int
JOB_SUBSTATE_TERM: int
JOB_SUBSTATE_DELJOB: int
JOB_SUBSTATE_RERUN: int
JOB_SUBSTATE_RERUN1: int
JOB_SUBSTATE_RERUN2: int
JOB_SUBSTATE_RERUN3: int
JOB_SUBSTATE_EXPIRED: int
JOB_SUBSTATE_BEGUN: int
JOB_SUBSTATE_PROVISION: int
JOB_SUBSTATE_WAITING_JOIN_JOB: int
JOB_SUBSTATE_TERMINATED: int
JOB_SUBSTATE_FINISHED: int
JOB_SUBSTATE_FAILED: int
JOB_SUBSTATE_MOVED: int
RESV_STATE_NONE: int
RESV_STATE_UNCONFIRMED: int
RESV_STATE_CONFIRMED: int
RESV_STATE_WAIT: int
RESV_STATE_TIME_TO_RUN: int
RESV_STATE_RUNNING: int
RESV_STATE_FINISHED: int
RESV_STATE_BEING_DELETED: int
RESV_STATE_DELETED: int
RESV_STATE_DELETING_JOBS: int
RESV_STATE_DEGRADED: int
RESV_STATE_BEING_ALTERED: int
RESV_STATE_IN_CONFLICT: int
HOOK_EVENT_QUEUEJOB: int
HOOK_EVENT_POSTQUEUEJOB: int
HOOK_EVENT_MODIFYJOB: int
HOOK_EVENT_RESVSUB: int
HOOK_EVENT_MODIFYRESV: int
HOOK_EVENT_MOVEJOB: int
HOOK_EVENT_RUNJOB: int
HOOK_EVENT_JOBOBIT: int
HOOK_EVENT_MANAGEMENT: int
HOOK_EVENT_MODIFYVNODE: int
HOOK_EVENT_PROVISION: int
HOOK_EVENT_RESV_END: int
HOOK_EVENT_RESV_BEGIN: int
HOOK_EVENT_RESV_CONFIRM: int
HOOK_EVENT_EXECJOB_BEGIN: int
HOOK_EVENT_EXECJOB_PROLOGUE: int
HOOK_EVENT_EXECJOB_EPILOGUE: int
HOOK_EVENT_EXECJOB_PRETERM: int
HOOK_EVENT_EXECJOB_END: int
HOOK_EVENT_EXECJOB_LAUNCH: int
HOOK_EVENT_EXECHOST_PERIODIC: int
HOOK_EVENT_EXECHOST_STARTUP: int
HOOK_EVENT_EXECJOB_ATTACH: int
HOOK_EVENT_EXECJOB_RESIZE: int
HOOK_EVENT_EXECJOB_ABORT: int
HOOK_EVENT_EXECJOB_POSTSUSPEND: int
HOOK_EVENT_EXECJOB_PRERESUME: int
HOOK_EVENT_MOM_EVENTS: int
HOOK_EVENT_PERIODIC: int
QUEUEJOB: int
POSTQUEUEJOB: int
MODIFYJOB: int
RESVSUB: int
MODIFYRESV: int
MOVEJOB: int
RUNJOB: int
JOBOBIT: int
MANAGEMENT: int
MODIFYVNODE: int
PROVISION: int
RESV_END: int
RESV_BEGIN: int
RESV_CONFIRM: int
EXECJOB_BEGIN: int
EXECJOB_PROLOGUE: int
EXECJOB_EPILOGUE: int
EXECJOB_PRETERM: int
EXECJOB_END: int
EXECJOB_LAUNCH: int
EXECHOST_PERIODIC: int
EXECHOST_STARTUP: int
EXECJOB_ATTACH: int
EXECJOB_RESIZE: int
EXECJOB_ABORT: int
EXECJOB_POSTSUSPEND: int
EXECJOB_PRERESUME: int
MOM_EVENTS: int
PERIODIC: int
LOG_DEBUG: int
LOG_WARNING: int
LOG_ERROR: int
EVENT_ERROR: int
EVENT_SYSTEM: int
EVENT_ADMIN: int
EVENT_JOB: int
EVENT_JOB_USAGE: int
EVENT_SECURITY: int
EVENT_SCHED: int
EVENT_DEBUG: int
EVENT_DEBUG2: int
EVENT_RESV: int
EVENT_DEBUG3: int
EVENT_DEBUG4: int
EVENT_FORCE: int
ND_FREE: int
ND_OFFLINE: int
ND_DOWN: int
ND_UNRESOLVABLE: int
ND_JOBBUSY: int
ND_STALE: int
ND_JOB_EXCLUSIVE: int
ND_BUSY: int
ND_PROV: int
ND_WAIT_PROV: int
ND_RESV_EXCLUSIVE: int
ND_SLEEP: int
ND_PBS: int
ND_DEFAULT_SHARED: int
ND_DEFAULT_EXCL: int
ND_IGNORE_EXCL: int
ND_FORCE_EXCL: int
ND_DEFAULT_EXCLHOST: int
ND_FORCE_EXCLHOST: int
QTYPE_EXECUTION: int
QTYPE_ROUTE: int
SV_STATE_IDLE: int
SV_STATE_HOT: int
SV_STATE_ACTIVE: int
SV_STATE_SHUTDEL: int
SV_STATE_SHUTIMM: int
SV_STATE_SHUTSIG: int
NAS_mod: int
