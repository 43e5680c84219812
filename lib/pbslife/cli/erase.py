"""`pbslife store erase`."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Annotated

import typer

from pbslife.cli.common import StoreOption
from pbslife.cli.sbank.confirming import DryRun, Yes, is_confirmed, say
from pbslife.config import load_config
from pbslife.errors import PbslifeError
from pbslife.outputs.listing import Format
from pbslife.outputs.progress import progress_bar
from pbslife.outputs.words import counted
from pbslife.server.pbs_server import local_server
from pbslife.store.compaction import refuse_lack_of_room
from pbslife.store.erasures import FINISHED, all_erasures
from pbslife.upkeep.erasure import erasing, leftovers, planning
from pbslife.upkeep.erasure.planning import Plan
from pbslife.upkeep.upgrade import open_store

MOST_WORDS_SHOWN = 20


def erase(
    user: Annotated[
        str, typer.Option("--user", "-u", metavar="NAME", help="The login of the person who left.")
    ],
    yes: Yes = False,
    dry_run: DryRun = False,
    store: StoreOption = None,
) -> None:
    """Replace a user's name and free text with a pseudonym, in every cluster. No total changes."""
    config, server = load_config(store=store), None
    with suppress(PbslifeError):  # A store on PostgreSQL can be reached from any host.
        server = local_server()
    with open_store(config.store_location) as opened:
        with opened.read() as connection:
            unfinished = [one.pseudonym for one in all_erasures(connection) if one.stage != FINISHED]
        if user in unfinished:
            if is_confirmed("Finish that erasure?", Format.TABLE, yes=yes, dry_run=dry_run):
                with progress_bar("Erasing"):
                    erasing.erase_again(opened, [])
                print(f"Finished the erasure of {', '.join(unfinished)}.")
            return
        with opened.read() as connection:
            plan = planning.plan_erasure(connection, user, int(time.time()))
            planning.refuse_live(connection, plan)
            planning.refuse_officer(connection, plan)
            planning.refuse_undelivered(connection, user)
            planning.refuse_copies(connection, [Path.home(), *([server.folder] if server else [])])
        refuse_lack_of_room(opened)
        if server:
            planning.refuse_unseen(server, opened.location, user)
        for line in _preview(plan, config.zone):
            say(line, Format.TABLE)
        if not is_confirmed(f"Erase {user}? It cannot be undone.", Format.TABLE, yes=yes, dry_run=dry_run):
            return
        erasure = plan.erasure._replace(erased_at=max(int(time.time()), plan.erasure.erased_at))
        with progress_bar("Erasing") as show:
            erasing.erase_rows(opened, plan._replace(erasure=erasure), show)
        with progress_bar("Compacting"):
            waiting = erasing.await_collectors(opened, erasure)
            erasing.finish(opened)
        with opened.read() as connection:
            planning.refuse_live(connection, plan, "All that came before is erased.")
            print(f"Erased {user}, who is now {erasure.pseudonym}.")
            with progress_bar("Checking"):
                left = leftovers.words_with(connection, user)
    print(*_what_stayed(user, left), sep="\n")
    for cluster in waiting:
        print(f"The spool and the gate's files of {cluster} keep the name until its collector has caught up.")
    print("PBS's own logs, your backups and archives, and subscribers still have the name.")


def _what_stayed(name: str, tables_by_word: dict[str, list[str]]) -> Iterator[str]:
    if not tables_by_word:
        yield "The name is nowhere in the store now."
        return
    yield f"The store still has {name} in these words, which may mean somebody or something else:"
    apart = re.compile(f"(?<![a-z]){re.escape(name)}(?![a-z])", re.IGNORECASE)
    words = sorted(tables_by_word, key=lambda word: (not apart.search(word), word))
    for word in words[:MOST_WORDS_SHOWN]:
        yield f"  {word} (in {', '.join(sorted(tables_by_word[word]))})"
    if more := words[MOST_WORDS_SHOWN:]:
        yield f"  and {len(more):,} more"


def _preview(plan: Plan, zone: tzinfo) -> Iterator[str]:
    name = plan.name
    if plan.is_repeat:
        yield f"This goes on with the erasure of {name}, who is {plan.erasure.pseudonym}."
    times = filter(None, (plan.first_job_at, plan.last_job_at))
    period = " to ".join(f"{datetime.fromtimestamp(one, zone):%Y-%m-%d}" for one in times)
    jobs = counted(plan.jobs, "job") + (f" ({period})" if period else "")
    if plan.pruned_runs:
        jobs += f", {counted(plan.pruned_runs, 'run')} of pruned jobs"
    yield f"{name} has {jobs} and {counted(plan.reservations, 'reservation')} in the store."
    yield "Their name and free text will be replaced in the events, the history, the bank and the spool."
    if plan.member_of:
        yield f"They will no longer be a member of {', '.join(plan.member_of)}."
    if plan.manager_of:
        yield f"They will no longer manage {', '.join(plan.manager_of)}."
    if plan.tokens:
        yield f"{counted(plan.tokens, 'token')} will be revoked."
    if plan.has_own_account:
        yield f"The account {name} is theirs alone, and will get the pseudonym too."
    for thing in plan.staying:
        yield f"Others depend on {thing}, so it keeps its name."
    if plan.erasure.is_ambiguous:
        yield f"{name} means something else too, so others' text loses it only where it is clearly the user."
