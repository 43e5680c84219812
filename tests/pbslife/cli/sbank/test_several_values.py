from tests.support.bank import START, queued, whole_job


def test_several_jobs_are_refunded_together_or_not_at_all(sbank, bank):
    bank.feed(*(event for number in (1, 2, 3) for event in whole_job(f"{number}.mars", START, number)))
    assert "Nothing was changed" in sbank.refusal("refund job -j 2 -j 9")
    assert sbank("balance statement -b chem") == "9994\n"
    sbank("refund job -j 2 -j 3 -j 2")
    assert sbank("balance statement -b chem") == "9999\n"
    assert sbank.rows("transactions -j 1 -j 3", "kind", "hours") == [
        ("charge", -1),
        ("charge", -3),
        ("refund", 3),
    ]


def test_several_users_join_and_leave_together_or_not_at_all(sbank, bank):
    def members():
        return sbank.rows("project list", "members")[0][0]

    assert "cannot name a user" in sbank.refusal("project useradd -a chem -u carol -u 'no one'")
    assert members() == ["alice", "bob"]
    sbank("project useradd -a chem -u carol -u dave")
    assert "erin is not a member" in sbank.refusal("project userdel -a chem -u alice -u erin")
    sbank("project userdel -a chem -u bob -u carol")
    assert members() == ["alice", "dave"]


def test_a_listing_keeps_the_rows_that_pass_every_filter_with_any_of_its_values(sbank, bank):
    bank.create("bio", 5, members=["bob"])
    bank.create("math", 7, members=["carol"])
    bank.feed(
        queued("1.mars", START),
        queued("2[].mars", START, account="bio", user="bob", more="array_indices=1-3"),
        queued("3.mars", START, account="math", user="carol"),
    )
    assert sbank.rows("balance statement -a math -a BIO", "account") == [("bio",), ("math",)]
    assert sbank.rows("deposits -a math -a bio", "hours") == [(5,), (7,)]
    assert sbank.rows("user list -u alice -u carol -a math -a bio", "user") == [("carol",)]
    assert sbank.rows("committed -j 1 -j 2[3]", "job") == [("2[].mars",), ("1.mars",)]
    assert "no account 'absent'" in sbank.refusal("balance statement -a bio -a absent")


def test_a_user_who_is_named_with_an_account_must_be_in_it(sbank, bank):
    for line in ("statement -a chem", "statement -b chem", "request -a chem -t 1"):
        assert "carol is not a member of chem" in sbank.refusal(f"balance {line} -u carol")
        sbank(f"balance {line} -u bob")
    assert "only stars" in sbank.run("balance statement -A -u bob --format json").stderr
