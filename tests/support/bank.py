"""A bank on a store, fed with accounting records written in a few words."""

import re

from sqlalchemy import select

from pbslife.bank import audit, balances, funds, management, refunds
from pbslife.bank.model import Act
from pbslife.bank.rates import set_rates
from pbslife.collector.ingest import ingest
from pbslife.config import Config
from pbslife.rules.pricing import CPU_HOURS, RATE_SCALE, UNITS_PER_HOUR
from pbslife.rules.values import duration_text
from pbslife.sources.accounting import record_event
from pbslife.store.tables.bank import bank_entries

HOUR = 3600
DAY = 86400
START = 1767225600
"""2026-01-01, UTC."""


def units(hours):
    return round(hours * UNITS_PER_HOUR)


def record(time, letter, subject, body=""):
    return record_event(cluster="mars", time=time, letter=letter, subject=subject, body=body, position=time)


def job_text(ctime, account="chem", user="alice", cpus=1, walltime=1, queue="workq", more=""):
    named = f'account="{account}" ' if account else ""
    limit = f" Resource_List.walltime={duration_text(int(walltime * HOUR))}" if walltime else ""
    select = "" if ".select=" in more else f" Resource_List.select=1:ncpus={cpus}"
    return f"user={user} {named}queue={queue} ctime={ctime} Resource_List.ncpus={cpus}{select}{limit} {more}"


def queued(subject, time, **job):
    """A Q record that names hosts would mean that the running job has moved into a reservation."""
    return record(time, "Q", subject, re.sub(r"exec_host=\S+", "", job_text(time, **job)))


def started(subject, start, ctime=None, vnode=None, **job):
    vnode = vnode or f"(mars:ncpus={job.get('cpus', 1)})"
    placed = f"start={start} exec_vnode={vnode}"
    return record(start, "S", subject, f"{job_text(ctime or start, **job)} {placed}")


def ended(subject, start, hours, letter="E", count=1, **job):
    end = start + int(hours * HOUR)
    used = f"end={end} Exit_status=0 resources_used.walltime={duration_text(end - start)} run_count={count}"
    return record(end, letter, subject, f"{started(subject, start, **job).body} {used}")


def whole_job(subject, start, hours, **job):
    return [
        queued(subject, start, **job),
        started(subject, start, **job),
        ended(subject, start, hours, **job),
    ]


def confirmed(subject, time, start, hours, cpus=1, more=""):
    window = f"start={start} end={start + hours * HOUR} nodes=(mars:ncpus={cpus})"
    return record(time, "Y", subject, f"requestor=Scheduler@mars {window} {more}")


def began(subject, ctime, start, hours, cpus=1, account="chem", more=""):
    named = f"account={account} " if account else ""
    window = f"start={start} end={start + hours * HOUR} duration={hours * HOUR} nodes=(mars:ncpus={cpus})"
    queue = subject.partition(".")[0]
    return record(start, "B", subject, f"owner=alice@mars {named}queue={queue} ctime={ctime} {window} {more}")


class Bank:
    """The cluster mars, with a clock that tests set. Amounts are in CPU hours."""

    def __init__(self, store, now=START):
        self.store, self.now = store, now
        with store.write() as connection:
            management.set_up_cluster(connection, "mars", self.act)

    @property
    def act(self):
        return Act(self.now, "root")

    def do(self, function, *arguments, **options):
        with self.store.write() as connection:
            return function(connection, "mars", *arguments, **options)

    def create(self, name, hours=None, parent=None, members=("alice",), **dates):
        self.do(management.create_account, name, parent)
        for user in members:
            self.do(management.add_member, name, user)
        if hours:
            self.deposit(name, hours, **dates)

    def deposit(self, name, hours, **dates):
        return self.do(funds.deposit, name, units(hours), self.act, **dates)

    def deduct(self, name, hours):
        return self.do(funds.deduct, name, units(hours), self.act)

    def refund(self, job, hours=None, reason="", to=None):
        act = self.act._replace(reason=reason)
        return self.do(refunds.refund, job, act, amount=hours and units(hours), to=to)

    def set_rates(self, queue="", **rates):
        self.do(set_rates, queue, {key: int(rate * RATE_SCALE) for key, rate in rates.items()}, self.act)

    def feed(self, *events):
        """Ingest them together, with the clock no earlier than the last."""
        self.now = max([self.now, *(event.time for event in events)])
        with self.store.write() as connection:
            ingest(connection, Config(), events, self.now)

    def balance(self, name, unit=CPU_HOURS):
        with self.store.read() as connection:
            return balances.balances(connection, "mars", self.now, [name])[name, unit]

    def figures(self, name, unit=CPU_HOURS):
        """Limit, usage, committed and available."""
        found = self.balance(name, unit)
        return tuple(x / UNITS_PER_HOUR for x in (found.limit, found.usage, found.committed, found.available))

    def available(self, name, unit=CPU_HOURS):
        return self.figures(name, unit)[3]

    def findings(self):
        with self.store.read() as connection:
            return audit.audit(connection, "mars", self.now).findings

    def entries(self):
        """The kind and the hours of each."""
        with self.store.read() as connection:
            rows = connection.execute(select(bank_entries).order_by(bank_entries.c.id))
            return [(row.kind, row.amount / UNITS_PER_HOUR) for row in rows]
