"""What admins and operators do. What they type to `sbank` is entered in the site's books too."""

from tests.whole_site import nodes, users
from tests.whole_site.books import CPU_HOURS, PREMIUM, Account, Deposit
from tests.whole_site.site import MANAGER, NODES, USERS

HOUR = 3600
MEMBERS = {"chem": ("alice", "bob"), "Bio": ("bob", "carol"), "GEO": ("alice", "dave")}
_TIME = "%Y-%m-%dT%H:%M:%S"
POLICY = """
[units.cpu-hours]
when_empty = {{ credit = {credit} }}

[units.premium]

[[tariffs]]
queues = ["dear"]
reservations = {books_as_dear}
unit = "premium"
sum = {{ ncpus = 1.25, ngpus = 2, mem = {memory} }}
factor = 2

[[tariffs]]
unit = "cpu-hours"
sum = {{ ncpus = 1, ngpus = 4, mem = {memory} }}
"""


def _set_prices(site):
    """By rates, or by a policy that gives the dear queue its own unit. Returns the credit, in hours."""
    books, chance = site.books, site.chance
    memory = chance.choice([0, 0.125])
    books.rates = {"workq": (1, 4, memory), "dear": (2.5, 4, memory)}
    if not site.has_policy:
        site.admin(f"sbank rate set --gpu 4 --memory {memory}")
        site.admin("sbank rate set -q dear --cpu 2.5")
        return 0
    credit, books_as_dear = chance.choice([0, 3, 3]), chance.choice(["true", "false"])
    path = site.folder / "policy.toml"
    path.write_text(POLICY.format(credit=credit, books_as_dear=books_as_dear, memory=memory))
    site.admin(f"sbank policy apply {path}")
    for queue in ["dear", None] if books_as_dear == "true" else ["dear"]:
        books.rates[queue], books.units[queue] = (2.5, 4, 2 * memory), PREMIUM
    return credit


def open_bank(site):
    books, chance = site.books, site.chance
    site.admin("sbank cluster create -c mars")
    books.usual_credit = _set_prices(site) * HOUR
    for name, members in MEMBERS.items():
        site.admin(f"sbank project create -a {name}")
        books.accounts[name.lower()] = Account()
        books.accounts[name.lower()].purses[CPU_HOURS].credit = books.usual_credit
        # It starts so early that no step of the clock leads to a time before it.
        for unit in books.all_units():
            end = chance.choice([None, None, 2 * HOUR])
            deposit(site, name, chance.choice([10, 30, 80]), start=-48 * HOUR, end=end, unit=unit)
        for user in members:
            add_member(site, name, user)
    set_mode(site, chance.choice(["enforce", "enforce", "enforce", "charge"]))


def _some_account(site):
    return site.chance.choice(site.books.open_accounts())


def _some_unit(site):
    return site.chance.choice(site.books.all_units())


def deposit(site, name, hours, start=None, end=None, unit=CPU_HOURS):
    """`start` and `end` are seconds from now."""
    entry, dates = Deposit(hours * HOUR, site.now), "" if unit == CPU_HOURS else f" --unit {unit}"
    if start:
        entry.start, dates = site.now + start, f"{dates} --start {site.stamp(start, _TIME)}"
    if end:
        entry.end, dates = site.now + end, f"{dates} --end {site.stamp(end, _TIME)}"
    entry.award = site.new_name()
    site.admin(f"sbank deposit -a {name} -t {hours}{dates} --award {entry.award}")
    site.books.accounts[name.lower()].purses[unit].deposits.append(entry)


def give_hours(site):
    start = site.chance.choice([None, None, None, 900])
    end = site.chance.choice([None, site.chance.randint(1000, 5000)])
    deposit(site, _some_account(site).upper(), site.chance.choice([3, 10, 40]), start, end, _some_unit(site))


def deduct(site):
    name, unit, hours = _some_account(site), _some_unit(site), site.chance.choice([2, 10, 25])
    site.admin(f"sbank deduct -a {name} -t {hours} --unit {unit}")
    site.books.accounts[name].purses[unit].deductions.append((site.now, hours * HOUR))


def set_credit(site):
    name, unit, hours = _some_account(site), _some_unit(site), site.chance.choice([0, 2, 8])
    site.admin(f"sbank credit -a {name} -t {hours} --unit {unit}")
    site.books.accounts[name].purses[unit].credit = hours * HOUR


def set_cap(site):
    name, unit, hours = _some_account(site), _some_unit(site), site.chance.choice([1, 4, 15])
    account = site.books.accounts[name]
    if account.members:
        user = site.chance.choice(sorted(account.members))
        site.admin(f"sbank cap -a {name} -u {user} -t {hours} --unit {unit}")
        account.purses[unit].caps[user] = hours * HOUR


def correct_deposit(site):
    """A purse's first deposit stays, and starts when it did, so that every run is still charged."""
    name = _some_account(site)
    deposits = site.books.accounts[name].purses[_some_unit(site)].deposits
    one = site.chance.choice(deposits)
    if one is not deposits[0] and site.chance.random() < 0.5:
        site.admin(f"sbank void -a {name} --award {one.award}")
        deposits.remove(one)
        return
    hours, lasts = (
        site.chance.choice([4, 45]),
        int(max(one.start - site.now, 0)) + site.chance.randint(100, 5000),
    )
    site.admin(f"sbank amend -a {name} --award {one.award} -t {hours} --end {site.stamp(lasts, _TIME)}")
    one.amount, one.end = hours * HOUR, site.now + lasts


def correct_charge(site):
    """Refund a job that is over, or move its charges."""
    books, over = site.books, site.oracle.endings.keys()
    charges = [one for one in site.oracle.charges(books) if one.subject in over and one.amount]
    if not (charges and site.collector and books.mode != "off"):
        return
    site.collect()
    charge = site.chance.choice(charges)
    others = [name for name in books.open_accounts() if name != charge.account]
    payer = site.chance.choice([None, *others])
    site.admin(
        f"sbank move -j {charge.subject} --to {payer}" if payer else f"sbank refund job -j {charge.subject}"
    )
    books.payers[charge.subject] = payer


def expire(site):
    name = _some_account(site)
    if any(site.now < one.end for one in site.books.accounts[name].deposits()):
        site.admin(f"sbank project expire -a {name}")
        site.books.accounts[name].expire(site.now)


def add_member(site, name, user):
    site.admin(f"sbank project useradd -a {name} -u {user}")
    site.books.accounts[name.lower()].members.add(user)


def change_members(site):
    name, user = _some_account(site), site.chance.choice(USERS)
    if user in site.books.accounts[name].members:
        site.admin(f"sbank project userdel -a {name} -u {user}")
        site.books.accounts[name].members.remove(user)
    else:
        add_member(site, name, user)


def delete_or_revive_account(site):
    if deleted := [name for name, account in site.books.accounts.items() if account.is_deleted]:
        revive(site, deleted[0], 20)
        return
    name = _some_account(site)
    site.admin(f"sbank project delete -a {name} --force")
    account = site.books.accounts[name]
    account.expire(site.now)
    account.members, account.is_deleted = set(), True
    for unit, purse in account.purses.items():
        purse.credit = site.books.usual_credit if unit == CPU_HOURS else 0


def revive(site, name, hours):
    site.admin(f"sbank project create -a {name}")
    site.books.accounts[name].is_deleted = False
    add_member(site, name, site.chance.choice(USERS))
    deposit(site, name, hours)


def set_mode(site, mode):
    was_off = site.books.mode == "off"
    site.admin(f"sbank cluster set --mode {mode}")
    site.books.mode = mode
    if was_off:
        site.deploy()


def change_mode(site):
    set_mode(site, site.chance.choice(["charge", "off"]) if site.books.mode == "enforce" else "enforce")


def reinstall(site):
    """Users go on while there are no hooks."""
    site.admin("pbslife deploy --uninstall")
    site.hooked, since = (), site.now
    held = [job.id for job in site.oracle.live_jobs() if "o" in job.holds]
    assert not held, f"uninstalling left jobs on the bank's hold: {held}"
    for _ in range(site.chance.randint(0, 2)):
        users.submit(site)
        site.wait(10)
    site.deploy()
    site.spans_without_hooks.append(range(since, site.now + 1))


def suspend_or_resume(site):
    if job := users.some_job(site, "S"):
        site.pbs("root", f"qsig -s resume {job.id}")
    elif job := users.some_job(site, "R"):
        site.pbs("root", f"qsig -s suspend {job.id}")


def rerun(site):
    if job := users.some_job(site, "RB"):
        site.pbs("root", f"qrerun {job.id}")


def reserve_for_maintenance(site):
    """It takes its host even from a confirmed reservation."""
    window = f"-R {site.stamp(site.chance.randint(30, 600))} -D {site.chance.choice([300, 1500])}"
    site.pbs(MANAGER, f"pbs_rsub -N maintenance {window} --hosts {site.chance.choice(NODES[1:])}")


def rebuild_history(site):
    site.admin("pbslife store rebuild")


ACTIONS = {
    give_hours: 6,
    deduct: 3,
    set_credit: 2,
    set_cap: 3,
    correct_deposit: 3,
    correct_charge: 4,
    expire: 1,
    change_members: 3,
    delete_or_revive_account: 2,
    change_mode: 2,
    reinstall: 1,
    suspend_or_resume: 5,
    rerun: 4,
    reserve_for_maintenance: 2,
    nodes.take_offline: 2,
    rebuild_history: 1,
}
"""Each with its weight."""


def act(site):
    [action] = site.chance.choices(list(ACTIONS), ACTIONS.values())
    action(site)
