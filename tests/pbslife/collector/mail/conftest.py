import pytest

from pbslife.bank import management
from pbslife.bank.managers import set_managers
from pbslife.collector.mail.news import GATHER_SECONDS
from tests.support.gate import HOUR, GatedSite, hook_faults  # noqa: F401
from tests.support.smtp import smtp  # noqa: F401


class MailedSite(GatedSite):
    def restart(self, config):
        self.crash()
        self.configure(config)
        self.collect()

    def appoint(self, name, *users, **details):
        self.do(set_managers, {name: {user: user == users[0] for user in users}}, self.act)
        self.do(management.set_details, {name: details}, self.act)

    def use(self, hours, options="", user="alice"):
        job = self.submit(f"-l walltime={hours}:00:00 {options}", user, seconds=hours * HOUR)
        self.collect(after=hours * HOUR)
        return job

    def park(self, hours, options="", user="alice"):
        return self.submit(f"-q parked -l walltime={hours}:00:00 {options}", user)

    def gather(self):
        """Let the collector find the news of jobs, and wait until its letter is due."""
        self.collect()
        self.collect()
        self.collect(after=GATHER_SECONDS)


@pytest.fixture
def site(cluster, store_location, tmp_path, smtp):  # noqa: F811
    """pia manages alice's chem, which has 100 hours, and ben manages bob's bio, which has 50."""
    with MailedSite(cluster, tmp_path, smtp.settings(), store=store_location) as mailed:
        mailed.create("chem", 100)
        mailed.create("bio", 50, members=["bob"])
        mailed.appoint("chem", "pia")
        mailed.appoint("bio", "ben")
        mailed.add_queue("parked")
        yield mailed
