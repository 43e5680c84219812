"""Examines the hooks, the spool, the store and the collector of one server. It changes nothing.

A failure counts as wrong for a day, or until the next `pbslife deploy`, which is how an admin says that it
has been dealt with. Older losses are still mentioned.
"""

from pbslife.admin.deployment import last_deployment
from pbslife.admin.doctor import collector, configuration, hooks, mail, site_hooks
from pbslife.admin.doctor.findings import CheckResult, Installation, Status
from pbslife.config import Config
from pbslife.errors import PbslifeError
from pbslife.server.pbs_server import PbsServer

_CHECKS = {
    "configuration": configuration.check_configuration,
    "hooks": hooks.check_hooks,
    "library": hooks.check_library,
    "spool": hooks.check_spool,
    "server log": hooks.check_server_log,
    "site's hooks": site_hooks.check_site_hooks,
    "store": collector.check_store,
    "collector": collector.check_collector,
    "watcher": collector.check_watcher,
    "subscribers": collector.check_subscribers,
    "losses": collector.check_losses,
    "bank": collector.check_bank,
    "mail": mail.check_mail,
}


def examine(server: PbsServer, config: Config, now: int) -> list[CheckResult]:
    """Give a finding or more for each part, except mail that is off. One that cannot be examined is wrong."""
    try:
        deployed = last_deployment(server.folder)
    except PermissionError:
        raise PbslifeError(f"cannot read {server.folder}. Run this as root.") from None
    installation = Installation(
        server, config, cluster=config.cluster or server.cluster, deployed=deployed, now=now
    )
    findings = []
    for part, check in _CHECKS.items():
        try:
            for status, message in check(installation):
                findings.append(CheckResult(part, status, message))
        except (PbslifeError, OSError) as error:
            findings.append(CheckResult(part, Status.WRONG, str(error)))
    return findings
