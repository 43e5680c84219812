"""Checks the configuration, the files that it names, and the hooks' copy of it."""

from pbslife.admin.doctor.findings import REDEPLOY, Installation, Remarks, Status
from pbslife.delivery.webhooks.endpoint import Endpoint
from pbslife.hook import layout, settings
from pbslife.http_client import check_server_certificate


def check_configuration(installation: Installation) -> Remarks:
    config, path = installation.config, installation.server.folder / layout.SETTINGS
    config.require(*config.mistakes)
    try:
        if path.exists() and not path.is_file():
            raise ValueError("not a file")
        in_force = settings.load(str(installation.server.folder))["refuse_unsafe_text"]
    except ValueError as error:
        yield Status.WRONG, f"{path} is broken: {error}. {REDEPLOY}"
        return
    # The collector or the API would meet a fault in these files only at its next start, and stay down.
    for subscriber in config.webhooks.values():
        Endpoint(subscriber).client.close()
    check_server_certificate(config.serve)
    if in_force != config.hooks.refuse_unsafe_text:
        yield Status.WRONG, f"refuse_unsafe_text has changed since the hooks were deployed. {REDEPLOY}"
    else:
        yield Status.OK, "read, and in force"
