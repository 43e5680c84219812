"""What an erasure does with the mail and the API's replies that a store keeps."""

from tests.pbslife.upkeep.test_erasure import JOB, SECRET, centre_at
from tests.support import erasure
from tests.support.serving import serving
from tests.support.smtp import smtp, text_of  # noqa: F401

postgresql_url = erasure.own_database

BUSY = "451 try later"


def use_up(site, account, user="zelda"):
    site.type(f"sbank deposit -a {account} -t 1")
    site.wait(1)
    site.run(f"qsub -A {account} -N {SECRET} -l walltime=1:00:00 -- /bin/sleep 3500", user)


def test_mail_to_them_goes_and_waiting_mail_to_others_has_the_pseudonym(tmp_path, store_location, smtp):  # noqa: F811
    config = smtp.settings(kinds=["thresholds", "statements"])
    with centre_at(tmp_path, store_location, config=config) as site:
        smtp.replies = dict.fromkeys(["bob@uni.example", "zelda@uni.example", f"{SECRET}@home.example"], BUSY)
        site.type("sbank project modify -a physics --pi bob")
        site.type("sbank project create -a zelda")
        site.type("sbank project useradd -a zelda -u zelda")
        site.type(f"sbank project modify -a zelda --pi zelda --address {SECRET}@home.example")
        site.type("sbank project create -a thesis")
        site.type("sbank project useradd -a thesis -u zelda")
        site.type("sbank project modify -a thesis --pi zelda")
        use_up(site, "zelda")
        use_up(site, "thesis")
        site.run(f"qsub -A physics -N {SECRET} {JOB}", "zelda")
        site.wait(3600)
        site.wait(31 * 86400)
        site.wait(1)
        assert {one["address"] for one in site.rows("sbank mail list --state waiting")} == set(smtp.replies)
        pseudonym = site.erase()
        assert site.traces() == []
        assert {one["address"] for one in site.rows("sbank mail list")} == {"bob@uni.example"}
        smtp.replies = {}
        site.wait(3600)
        sent = smtp.take()
        assert {one["To"] for one in sent} == {"bob@uni.example"}
        assert pseudonym in text_of(sent[0]) + text_of(sent[-1])


def test_waiting_mail_still_names_a_shared_account_that_is_called_after_them(tmp_path, smtp):  # noqa: F811
    with centre_at(tmp_path, config=smtp.settings()) as site:
        smtp.replies = {"bob@uni.example": BUSY}
        site.type("sbank project create -a zelda")
        site.type("sbank project useradd -a zelda -u bob")
        site.type("sbank project modify -a zelda --pi bob")
        use_up(site, "zelda", "bob")
        site.wait(3600)
        site.erase()
        smtp.replies = {}
        site.wait(3600)
        [letter] = smtp.take()
        assert "sbank balance statement -c mars -a zelda" in text_of(letter)


def test_a_write_that_is_sent_again_gets_an_erased_reply_and_does_nothing(tmp_path, store_location):
    with centre_at(tmp_path, store_location) as site, serving(site.store, writes=True) as api:
        portal = site.type("pbslife token create portal --admin --write").stdout.strip()

        def post(target, **fields):
            sent = {"json": {"account": "physics", **fields}, "headers": {"Idempotency-Key": target[:4]}}
            reply = api.request(f"/v1/{target}", f"Bearer {portal}", "POST", **sent)
            assert reply.ok, reply.text
            return reply.text

        def write():
            added = post("members/add", users=["zelda", "bob"])
            return [added, post("caps", users=["zelda"], hours=5, reason=SECRET)]

        first, pseudonym = write(), site.erase()
        assert all("zelda" in one for one in first)
        assert write() == [one.replace("zelda", pseudonym) for one in first]
        assert site.traces() == []
