"""The attributes of PBS's objects, with the types that hooks see.

Each table is in the server's own order, which shows in `keys()` and `attributes`. A type is named as
the `pbs` module names it; `pbs_resource` is a list of resources, and `_queue` and its like are links.
"""


def _table(text: str) -> dict[str, str]:
    """Read `name:type` words. A bare name is a `pbs_str`."""
    words = (word.partition(":") for word in text.split())
    return {name: kind or "pbs_str" for name, _, kind in words}


JOB = _table("""
    id:str failed_mom_list:list succeeded_mom_list:list _connect_server:str Job_Name:name Job_Owner
    resources_used:pbs_resource resources_used_acct:pbs_resource resources_used_update:pbs_resource
    job_state:job_state resv:_resv queue:_queue server:_server Account_Name Checkpoint:checkpoint
    ctime:pbs_int depend:depend Error_Path:path exec_host:exec_host exec_host2 exec_host_acct exec_host_orig
    exec_vnode:exec_vnode exec_vnode_acct exec_vnode_deallocated exec_vnode_orig Execution_Time:pbs_int
    group_list:group_list Hold_Types:hold_types interactive:pbs_int Join_Path:join_path
    Keep_Files:keep_files Mail_Points:mail_points Mail_Users:email_list mtime:pbs_int
    no_stdio_sockets:pbs_bool Output_Path:path Priority:priority qtime:pbs_int Remove_Files
    Rerunable:pbs_bool Resource_List:pbs_resource Resource_List_orig:pbs_resource
    Resource_List_acct:pbs_resource schedselect:select schedselect_orig stime:pbs_int obittime:pbs_int
    session_id:pbs_int Shell_Path_List:path_list sandbox:sandbox jobdir stagein:staging_list
    stageout:staging_list substate:pbs_int User_List:user_list Variable_List:pbs_env euser egroup hashname
    hop_count:pbs_int queue_rank:_generic_attr queue_type:queue_type sched_hint:pbs_int security comment
    cookie alt_id alt_id2 etime:pbs_int reserve_ID last_context_refresh:pbs_int gridname umask:pbs_int
    block:pbs_int cred run_count:pbs_int accounting_id eligible_time:duration accrue_type:pbs_int
    sample_starttime:pbs_int job_kill_delay:pbs_int Stageout_status:pbs_int Exit_status:pbs_int
    Submit_arguments executable argument_list prov_vnode array:pbs_bool array_id array_index:pbs_int
    array_state_count:state_count array_indices_submitted:range array_indices_remaining
    estimated:pbs_resource node_set history_timestamp:pbs_int project:project forward_x11_cookie
    forward_x11_port:pbs_int ptime:pbs_int run_version:pbs_int gui:pbs_bool topjob:pbs_bool
    topjob_ineligible:pbs_bool resources_released resource_released_list:pbs_resource
    release_nodes_on_stageout:pbs_bool tolerate_node_failures Submit_Host credential_id
    credential_validity:pbs_int create_resv_from_job:pbs_bool max_run_subjobs:pbs_int _other_:_generic_attr
""")

RESV = _table("""
    resvid:str _connect_server:str Reserve_Name:name Reserve_Owner reserve_state:pbs_int
    reserve_substate:pbs_int reservation_Tag:pbs_int reserve_ID reserve_start:pbs_int reserve_end:pbs_int
    reserve_duration:duration queue:_queue Resource_List:pbs_resource schedselect:select
    resources_used:pbs_resource resv_nodes User_List:user_list group_list:group_list Authorized_Users:acl
    Authorized_Groups:acl Authorized_Hosts:acl server:_server Account_Name ctime:pbs_int
    Mail_Points:mail_points Mail_Users:email_list mtime:pbs_int hashname hop_count:pbs_int Priority:priority
    interactive:pbs_int Variable_List:pbs_env euser egroup qmove reserve_standing:pbs_int reserve_rrule
    reserve_index:pbs_int reserve_count:pbs_int reserve_execvnodes reserve_timezone reserve_retry:pbs_int
    delete_idle_time:duration reserve_job schedselect_orig Submit_Host credential_id node_set partition
    reserve_alter_revert:pbs_resource reserve_standing_revert:pbs_resource _other_:_generic_attr
""")

QUEUE = _table("""
    name:str _connect_server:str queue_type:queue_type Priority:priority max_queuable:pbs_int
    total_jobs:pbs_int state_count:state_count max_running:pbs_int max_queued:str
    max_queued_res:pbs_resource acl_host_enable:pbs_bool acl_hosts:acl acl_user_enable:pbs_bool
    acl_users:acl from_route_only:pbs_bool resources_max:pbs_resource resources_min:pbs_resource
    resources_default:pbs_resource require_cred_enable:pbs_bool require_cred max_array_size:pbs_int comment
    acl_group_enable:pbs_bool acl_groups:acl checkpoint_min:pbs_int rendezvous_retry:pbs_int
    reserved_expedite:pbs_int reserved_sync:pbs_int default_chunk:pbs_resource
    resources_available:pbs_resource resources_assigned:pbs_resource kill_delay:pbs_int max_user_run:pbs_int
    max_group_run:pbs_int max_run:str max_run_res:pbs_resource max_run_soft:str
    max_run_res_soft:pbs_resource hasnodes:pbs_bool max_user_res:pbs_resource max_group_res:pbs_resource
    max_user_run_soft:pbs_int max_group_run_soft:pbs_int max_user_res_soft:pbs_resource
    max_group_res_soft:pbs_resource node_group_key:node_group_key backfill_depth:pbs_int
    route_destinations:route_destinations alt_router:pbs_bool route_held_jobs:pbs_bool
    route_waiting_jobs:pbs_bool route_retry_time:pbs_int route_lifetime:pbs_int enabled:pbs_bool
    started:pbs_bool queued_jobs_threshold:str queued_jobs_threshold_res:pbs_resource partition
""")

SERVER = _table("""
    name:str _connect_server:str server_state:server_state server_host scheduling:pbs_bool
    max_running:pbs_int max_queued:str max_queued_res:pbs_resource max_run:str max_run_res:pbs_resource
    max_run_soft:str max_run_res_soft:pbs_resource max_user_run:pbs_int max_group_run:pbs_int
    max_user_res:pbs_resource max_group_res:pbs_resource max_user_run_soft:pbs_int
    max_group_run_soft:pbs_int max_user_res_soft:pbs_resource max_group_res_soft:pbs_resource pnames
    total_jobs:pbs_int state_count:state_count acl_host_enable:pbs_bool acl_hosts:acl
    acl_host_moms_enable:pbs_bool acl_resv_host_enable:pbs_bool acl_resv_hosts:acl
    acl_resv_group_enable:pbs_bool acl_resv_groups:acl acl_user_enable:pbs_bool acl_users:acl
    acl_resv_user_enable:pbs_bool acl_resv_users:acl acl_roots:acl managers:acl operators:acl
    default_queue:_queue log_events:pbs_int mailer mail_from query_other_jobs:pbs_bool
    resources_available:pbs_resource resources_default:pbs_resource default_chunk:pbs_resource
    resources_max:pbs_resource resources_assigned:pbs_resource resources_cost:pbs_resource
    system_cost:pbs_int scheduler_iteration:duration comment default_node node_pack:pbs_bool
    flatuid:pbs_bool resv_enable:pbs_bool node_fail_requeue:pbs_int max_array_size:pbs_int
    resend_term_delay:pbs_int require_cred_enable:pbs_bool require_cred node_group_enable:pbs_bool
    node_group_key:node_group_key default_qdel_arguments:args default_qsub_arguments:args rpp_retry:pbs_int
    rpp_highwater:pbs_int pbs_license_info pbs_license_min:pbs_int pbs_license_max:pbs_int
    pbs_license_linger_time:pbs_int license_count:license_count pbs_version:version
    job_sort_formula:job_sort_formula eligible_time_enable:pbs_bool reserve_retry_time:pbs_int
    reserve_retry_init:pbs_int job_history_enable:pbs_bool job_history_duration:duration
    provision_enable:pbs_bool max_concurrent_provision:pbs_int provision_timeout:duration
    resv_post_processing_time:duration backfill_depth:pbs_int clear_topjob_estimates_enable:pbs_bool
    job_requeue_timeout:duration python_restart_max_hooks:pbs_int python_restart_max_objects:pbs_int
    python_restart_min_interval:duration queued_jobs_threshold:str queued_jobs_threshold_res:pbs_resource
    jobscript_max_size:size restrict_res_to_release_on_suspend power_provisioning:pbs_bool
    show_hidden_attribs:pbs_bool sync_mom_hookfiles_timeout:pbs_int rpp_max_pkt_check:pbs_int
    max_job_sequence_id:_generic_attr has_runjob_hook:pbs_bool acl_krb_realm_enable:pbs_bool
    acl_krb_realms:acl acl_krb_submit_realms:acl cred_renew_enable:pbs_bool cred_renew_tool
    cred_renew_period:duration cred_renew_cache_period:duration
""")

VNODE = _table("""
    name:str _connect_server:str Mom Port:pbs_int pbs_version:version ntype:vnode_ntype state:vnode_state
    pcpus:pbs_int Priority:pbs_int jobs max_running:pbs_int max_user_run:pbs_int max_group_run:pbs_int
    no_tasks:pbs_bool pnames resv:_resv resources_available:pbs_resource resources_assigned:pbs_resource
    queue:_queue comment resv_enable:pbs_bool no_multinode_jobs:pbs_bool sharing:vnode_sharing
    provision_enable:pbs_bool current_aoe in_multivnode_host:pbs_int maintenance_jobs license
    license_info:pbs_int topology_info vnode_pool:pbs_int power_provisioning:pbs_bool current_eoe partition
    poweroff_eligible:pbs_bool last_state_change_time:pbs_int last_used_time:pbs_int
""")

ENTITY_LIMITS = frozenset(
    name + suffix
    for name in ("max_queued", "max_run", "queued_jobs_threshold")
    for suffix in ("", "_soft", "_res", "_res_soft")
)
"""Limits by user, group or project, such as `[u:alice=3]`. Hooks see them as text."""
