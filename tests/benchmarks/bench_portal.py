"""Times every page of the portal, for five readers, on the store of `generated_centre`.

    python -m tests.benchmarks.bench_portal STORE [--reader NAME] [--way store|serve] [--pages REGEX]

STORE is a SQLite path or a database URL. It is filled on the first run. Pages are found by following links
and trying each choice of each filter, one at a time. A time is that of a whole request to a real server.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import time
from collections import Counter, deque
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import parse_qsl, urlencode, urljoin, urlsplit
from uuid import uuid4

import requests
from bs4 import BeautifulSoup
from sqlalchemy import select

from pbslife.api import tokens
from pbslife.bank import clusters
from pbslife.bank.kept_claims import keep_claims
from pbslife.config import Config
from pbslife.outputs.shortcuts import collect_garbage_rarely
from pbslife.store.database import Store
from pbslife.store.tables.history import jobs
from pbslife.web.addresses import Name
from pbslife.web.app import build_app
from pbslife.web.backends import on_store
from pbslife.web.guard import LOOPBACK, Guard
from pbslife.web.server import Server
from tests.benchmarks import generated_centre
from tests.support.collecting import PBSLIFE
from tests.support.receiver import wait_for

READERS = generated_centre.READERS | {"the admin": None}
MOST_ALIKE = 3
"""How many addresses are timed that differ only in their names, such as a job's or a user's."""
NAMES = {"user", "account", "queue", "node", "id", "name", "indices", "submitted_at", "page", "after"}
ROUTES = build_app(None, Guard(LOOPBACK, None)).url_map.bind("localhost")
AS_A_USER = "import sys; from tests.benchmarks.bench_portal import serve_as; serve_as(*sys.argv[1:])"


def serve_as(location, user):
    """`pbslife web` on a store is an admin's. This is the same server, narrowed as in the demo."""
    collect_garbage_rarely()
    with Store(location) as store:
        keep_claims(store)
        server = Server(lambda: nullcontext(on_store(store, Config(), user)))
        server.serve_forever()


@contextmanager
def started(command, folder, settings=""):
    """A server's process, and the first address that it prints."""
    config, log = folder / f"{uuid4()}.toml", folder / f"{uuid4()}.log"
    config.write_text(settings)
    environment = {name: value for name, value in os.environ.items() if name != "PBSLIFE_STORE"}
    environment["PBSLIFE_CONFIG"] = str(config)
    with log.open("w") as out, subprocess.Popen(command, env=environment, stdout=out, stderr=out) as process:
        try:
            yield process, wait_for(lambda: re.findall(r"(http://\S+)\s", log.read_text()), 60)[0]
        finally:
            process.terminate()


@contextmanager
def portal(store, location, way, user):
    """Its link, and the processes that answer."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        if way == "store":
            own = [sys.executable, "-c", AS_A_USER, location, user]
            command = own if user else [*PBSLIFE, "web", "--store", location]
            web, link = stack.enter_context(started(command, folder))
            yield link, [web]
            return
        token = tokens.Token(uuid4().hex, tokens.USER if user else tokens.ADMIN, user, int(time.time()))
        with store.write() as connection:
            (folder / "token").write_text(tokens.create_token(connection, token))
        (folder / "token").chmod(0o600)
        command = [*PBSLIFE, "serve", "--store", location]
        api, url = stack.enter_context(started(command, folder, "[serve]\nport = 0\n"))
        client = f'[client]\nurl = "{url}"\ntoken_file = "{folder}/token"\n'
        web, link = stack.enter_context(started([*PBSLIFE, "web"], folder, client))
        yield link, [web, api]


def largest_things(store):
    """The addresses that a few links might not lead to. A reader who may not see one gets a 404."""
    with store.read() as connection:
        arrays = list(connection.scalars(select(jobs.c.id).where(jobs.c.subjobs > 0)))
    names = {"jobs": arrays, "accounts": ["big", "dept0", "centre"]}
    return [f"/{kind}/{Name(ROUTES.map).to_url(name)}" for kind, own in names.items() for name in own]


def addresses_in(page, html):
    soup = BeautifulSoup(html, "html.parser")
    yield from (urljoin(page, link["href"]) for link in soup.select("a[href]"))
    for form in soup.select("form:not([method=post i])"):
        choices = [
            (field["name"], option.get("value", option.text))
            for field in form.select("select[name]")
            for option in field.select("option")
        ]
        choices += [(field["name"], "nowhere") for field in form.select("input[type=search][name]")]
        target = urljoin(page, form.get("action") or urlsplit(page).path)
        yield from (f"{target}?{urlencode([choice])}" for choice in choices if choice[1])


def kind_of(address, largest):
    parts = urlsplit(address)
    asked = tuple(
        (name, None if name in NAMES or value[:4].isdigit() else value)  # The digits begin a date or a time.
        for name, value in parse_qsl(parts.query)
    )
    return parts.path if parts.path in largest else ROUTES.match(parts.path)[0], asked


def crawl(session, site, largest, wanted):
    """Yields each address that answers. Links from a filtered page are followed only to unfiltered ones."""
    waiting, seen, alike = deque(["/", *filter(wanted.search, largest)]), {"/", *largest}, Counter()
    while waiting:
        page = waiting.popleft()
        is_filtered = "?" in page and "submitted_at" not in page
        if is_filtered and not wanted.search(page):
            continue
        reply = session.get(site + page)
        if reply.status_code == 404 and page in largest:
            continue
        if wanted.search(page):
            yield page, reply
        for address in addresses_in(page, reply.text) if "html" in reply.headers["Content-Type"] else ():
            address = address.partition("#")[0]
            if address in seen or not address.startswith("/") or (is_filtered and "?" in address):
                continue
            seen.add(address)
            kind = kind_of(address, largest)
            alike[kind] += 1
            if alike[kind] <= (1 if kind[1] and "submitted_at" not in address else MOST_ALIKE):
                waiting.append(address)


def cpu_seconds(pid):
    """With that of threads that have ended, but without a database server's."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def timed(session, url, processes):
    wall, cpu = time.perf_counter(), sum(cpu_seconds(one.pid) for one in processes)
    session.get(url)
    return time.perf_counter() - wall, sum(cpu_seconds(one.pid) for one in processes) - cpu


def measure(store, given, way, reader):
    target, medians = 0.3 if READERS[reader] else 1, {}
    print(f"\n{reader}, {'on the store' if way == 'store' else 'through serve'}\n  first median    CPU")
    with portal(store, given.store, way, READERS[reader]) as (link, processes), requests.Session() as session:
        session.trust_env = False
        session.get(link).raise_for_status()
        site = link.partition("/?")[0]
        for page, reply in crawl(session, site, largest_things(store), re.compile(given.pages)):
            times = [timed(session, site + page, processes) for _ in range(given.rounds)]
            wall, cpu = map(statistics.median, zip(*times, strict=True))
            if not page.startswith("/jobs.csv"):  # A download is as long as what was asked for.
                medians[page] = cpu if given.cpu else wall
            is_slow = medians.get(page, 0) >= target
            remark = f"  STATUS {reply.status_code}" if not reply.ok else "  SLOW" * is_slow
            print(f"{reply.elapsed.total_seconds():7.3f}{wall:7.3f}{cpu:7.2f}  {page}{remark}", flush=True)
    if not medians:
        return f"{reader}, {way}: no such page"
    slowest, slow = max(medians, key=medians.get), sum(seconds >= target for seconds in medians.values())
    return (
        f"{reader}, {way}: {len(medians)} pages, median {statistics.median(medians.values()):.2f} s, "
        f"{slow} over {target} s, slowest {medians[slowest]:.2f} s ({slowest})"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store")
    parser.add_argument("--records", type=int, default=3_000_000)
    parser.add_argument("--reader", action="append", choices=READERS)
    parser.add_argument("--way", action="append", choices=("store", "serve"))
    parser.add_argument("--pages", default="", help="Time only the addresses that this finds.")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cpu", action="store_true", help="Judge by CPU time, on a busy machine.")
    given = parser.parse_args()
    with Store(given.store, create=True) as store:
        with store.read() as connection:
            is_filled = clusters.all_settings(connection)
        if not is_filled:
            generated_centre.fill(given.store, given.records)
        ways, readers = given.way or ("store", "serve"), given.reader or READERS
        print("", *[measure(store, given, way, reader) for way in ways for reader in readers], sep="\n")


if __name__ == "__main__":
    main()
