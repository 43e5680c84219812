"""What `pbslife doctor` says about the gate."""

from pbslife.bank import clusters
from pbslife.bank.model import ENFORCE, OFF
from pbslife.collector.enforcement.hold_register import UNSURE, HoldMarkers, read_holds
from pbslife.collector.enforcement.pending_requests import retired_serial
from pbslife.collector.enforcement.publisher import MARKERS
from pbslife.config import Config
from pbslife.hook.gate import tally
from pbslife.hook.gate.snapshot import Snapshot
from pbslife.server.pbs_server import PbsServer
from pbslife.store.database import Store

LATE_SECONDS = 120


def problems(server: PbsServer, config: Config, store: Store, now: int) -> list[str]:
    cluster = config.cluster or server.cluster
    with store.read() as connection:
        mode = clusters.settings(connection, cluster).mode
        serial = retired_serial(connection, cluster)
        holds = read_holds(connection, cluster).values()
    applied = next((name for name, marker in MARKERS.items() if (server.folder / marker).exists()), OFF)
    found = []
    if applied != mode:
        found.append(f"the bank's mode is {mode}, but the hooks still have {applied}. Start the collector.")
    if applied != OFF:
        found += _snapshot_problems(server, applied, serial, now)
    markers = HoldMarkers(server.folder)
    if stuck := [hold.job_id for hold in holds if hold.state == UNSURE and markers.has_refusal(hold.job_id)]:
        found.append(f"the collector could not hold or release {len(stuck):,} jobs, such as {stuck[0]}")
    return found


def _snapshot_problems(server: PbsServer, mode: str, serial: int, now: int) -> list[str]:
    folder = str(server.folder)
    try:
        Snapshot(folder).refresh()
    except tally.UnavailableError as error:
        effect = "new jobs are being held" if mode == ENFORCE else "jobs get no default account"
        return [f"{error}, so {effect}. Start the collector."]
    unread = [
        entry for entry in tally.TallyReader(folder).take(tally.file_names(folder)) if entry.serial > serial
    ]
    if unread and now - unread[0].time > LATE_SECONDS:
        return [
            f"the gate has let in {len(unread):,} requests that the collector has not read, the first "
            f"{(now - unread[0].time) // 60:,} minutes ago. Start it, or no time is freed."
        ]
    return []
