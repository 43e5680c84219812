import pytest
from hypothesis import given
from hypothesis import strategies as st

from pbslife.events.fields import record_fields, shortened

TIMES = "ctime=1 qtime=2 etime=3"


def test_plain_record():
    assert record_fields('user=alice account="physics" Resource_List.select=1:ncpus=2 ') == {
        "user": "alice",
        "account": "physics",
        "Resource_List.select": "1:ncpus=2",
    }


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('Account_Name="two words; a=b"', {"Account_Name": "two words; a=b"}),
        ('Job_Name=x project="a b"', {"Job_Name": "x", "project": "a b"}),
        ("user=a jobname=my long name queue=q", {"user": "a", "jobname": "my long name", "queue": "q"}),
        ("user=a jobname=it's queue=q", {"user": "a", "jobname": "it's", "queue": "q"}),
        ("Job deleted as result of dependency on job 2.venus", {}),
        (
            'Account_Name="say "hi" user=root" Priority=1',
            {"Account_Name": 'say "hi" user=root', "Priority": "1"},
        ),
        ("", {}),
    ],
)
def test_spaces_and_quotes(body, expected):
    assert record_fields(body) == expected


def test_a_resource_cannot_imitate_usage():
    site = 'a" resources_used.walltime=00:00:00 b'
    fields = record_fields(f"user=a jobname=j {TIMES} Resource_List.site='{site}' resources_used.walltime=9")
    assert (fields["Resource_List.site"], fields["resources_used.walltime"]) == (site, "9")


@pytest.mark.parametrize("name", ["job", "a\x02ncpus=9", "a\x03walltime=0"])
def test_shortening_loses_nothing(name):
    text = f"user=a jobname={name} {TIMES} Resource_List.ncpus=1 resources_used.walltime=9"
    assert record_fields(shortened(text)) == record_fields(text)
    assert record_fields(shortened(text))["jobname"] == name


imitations = st.lists(
    st.sampled_from(
        ['"', "'", " ", "x", "user=bob", " project=p", " jobname=n", f" {TIMES}", " end=0", "\n", ";"]
    )
).map("".join)


@given(imitations)
def test_no_account_can_imitate_a_field(account):
    body = (
        f'user=alice group=g account="{account}" project=real jobname=j queue=q ctime=7 qtime=8 etime=9 end=5'
    )
    expected = {"user": "alice", "group": "g", "account": account, "project": "real", "jobname": "j"}
    assert record_fields(body) == expected | {
        "queue": "q",
        "ctime": "7",
        "qtime": "8",
        "etime": "9",
        "end": "5",
    }


def test_a_name_cannot_imitate_what_a_job_used():
    fields = record_fields(
        f"user=a jobname=j start=0 Resource_List.ncpus=9 {TIMES} start=4 Resource_List.ncpus=2"
    )
    assert (fields["start"], fields["Resource_List.ncpus"]) == ("4", "2")


@pytest.mark.parametrize(
    "text", ['a="b ' * 100_000, "a='b " * 100_000, "a=b" + " " * 500_000 + "c "], ids=len
)
def test_a_long_run_of_open_quotes_or_spaces_is_read(text):
    assert record_fields(f"user=a {TIMES} {text}end=5")["end"] == "5"


def test_unicode_space_does_not_end_a_field():
    assert record_fields("Mail_Users=x\u00a0y=1") == {"Mail_Users": "x\u00a0y=1"}
