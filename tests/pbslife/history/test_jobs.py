import json

import pytest

from pbslife.events import types
from pbslife.history.fold import fold
from tests.support.logs import T0, ended, events_of, hook, job_text, line, queued, run_text, started

ID = "1.mars"
DELETED = "requestor=alice@login1"
BEFORE = {
    "Job_Owner": "alice@login1",
    "ctime": str(T0),
    "Job_Name": "job",
    "Resource_List.walltime": "00:10:00",
}


def folded(*parts):
    rows = fold(events_of(*parts)).rows
    return rows.jobs, rows.runs


def alteration(*parts):
    events = events_of(queued(0, ID, "Resource_List.walltime=00:10:00"), *parts)
    return json.loads(fold(events).derived[events[-1].id][2])


def asks(requestor, changes, at=1):
    return hook(at, types.JOB_ALTER_REQUESTED, ID, requestor, changes, BEFORE)


def test_an_exclusive_job_uses_what_it_was_assigned():
    (job,), (run,) = folded(started(0, ID, "resource_assigned.ncpus=8", cpus=1), ended(10, ID, 0, cpus=1))
    assert (job.requested["ncpus"], run.assigned["ncpus"], job.usage["ncpus"]) == (1, 8, 80)


def test_released_nodes_stop_counting():
    two = f"{job_text()} start={T0} exec_host=a/0*4+b/0*4 exec_vnode=x Resource_List.ncpus=8"
    _, (run,) = folded(
        line(0, "S", ID, two),
        line(100, "u", ID, two),
        line(100, "c", ID, run_text(0)),
        line(200, "z", ID),
        line(250, "r", ID),
        line(350, "e", ID, run_text(0)),
        line(350, "E", ID, f"{two} end={T0 + 350} Exit_status=0 resources_used.walltime=300"),
    )
    assert (run.usage["ncpus"], run.usage["nodect"], run.suspended_seconds) == (8 * 100 + 4 * 200, 400, 50)


def test_states_through_a_life():
    life = [
        (queued(0, ID), "queued"),
        (started(1, ID), "running"),
        (line(2, "z", ID), "suspended"),
        (line(3, "r", ID), "running"),
        (ended(4, ID, 1, "R"), "queued"),
        (started(5, ID), "running"),
        (line(6, "D", ID, DELETED), "running"),
        (ended(7, ID, 5, status=271, count=2), "terminated"),
    ]
    for length, (_, state) in enumerate(life, 1):
        (job,), _ = folded(*(record for record, _ in life[:length]))
        assert (job.state, job.ended_at is None) == (state, state != "terminated")


def test_two_runs_in_one_second_are_two():
    _, runs = folded(started(0, ID), ended(0, ID, 0, "R"), started(0, ID), ended(9, ID, 0, count=2))
    assert [run.seconds for run in runs] == [0, 9]


def test_a_run_with_no_end_record_uses_nothing():
    _, runs = folded(started(0, ID), started(50, ID, host="n2"), ended(60, ID, 50, count=2, host="n2"))
    assert [(run.outcome, run.usage["ncpus"]) for run in runs] == [("lost", 0), ("finished", 40)]


def test_a_job_whose_node_went_down_ends_with_its_deletion():
    (job,), _ = folded(started(0, ID), line(10, "D", ID, "Job deleted, execution node n1 down"))
    assert (job.state, job.usage["ncpus"]) == ("terminated", 40)


def test_a_real_end_wins_over_having_been_given_up():
    lost = (started(0, ID), hook(20, types.JOB_LOST, ID))
    assert [(job.state, job.usage["ncpus"]) for job in folded(*lost)[0]] == [("terminated", 0)]
    assert [(job.state, job.usage["ncpus"]) for job in folded(*lost, ended(21, ID, 0))[0]] == [
        ("finished", 84)
    ]


def test_a_deletion_belongs_to_the_job_that_had_the_id_then():
    jobs, _ = folded(queued(0, ID), ended(9, ID, 0), queued(500, ID), line(600, "D", ID, DELETED))
    assert [(job.ctime - T0, job.state) for job in jobs] == [(0, "finished"), (500, "terminated")]


def test_an_impossible_time_gives_way_to_the_records_own():
    (job,), (run,) = folded(started(0, ID), ended(9, ID, 0).replace(f"end={T0 + 9}", "end=99999999999999999"))
    assert (job.ended_at, run.ended_at) == (T0 + 9, T0 + 9)


def test_a_job_swapped_out_of_a_reservations_queue_is_not_in_it():
    for queue, expected in (("R0", "R0.mars"), ("workq", None)):
        (job,), (run,) = folded(started(0, ID, queue=f"{queue} resvID=R0.mars"))
        assert job.reservation_id == run.reservation_id == expected


def test_requests_change_nothing():
    request = asks("bob", {"Job_Name": "hijacked"})
    assert folded(queued(0, ID), request) == folded(queued(0, ID))
    assert folded(request) == ([], [])


def test_an_alteration_cannot_give_the_job_away():
    (job,), _ = folded(queued(0, ID), line(1, "a", ID, 'Account_Name="x" user=bob ctime=5 y=""'))
    assert (job.user, job.ctime) == ("alice", T0)


def test_a_new_select_changes_the_totals():
    (job,), _ = folded(queued(0, ID), line(1, "a", ID, "Resource_List.select=2:ncpus=3:mem=1kb"))
    assert (job.requested["ncpus"], job.requested["nodect"], job.requested["mem"]) == (6, 2, 2048)


def test_an_alteration_shows_old_new_and_who():
    context = alteration(
        asks("bob", {"Resource_List.walltime": "01:00:00"}),
        asks("root", {"Resource_List.walltime": "3600"}),
        line(1, "a", ID, "Resource_List.walltime=01:00:00"),
    )
    assert context["changes"] == {"Resource_List.walltime": {"old": 600, "new": 3600, "unset": False}}
    assert (context["requestor"], context["requestor_host"]) == ("root", "login1")


def test_an_unset_is_explicit_and_shows_the_default():
    unset = asks("alice", {"Resource_List.walltime": ""})
    gone, default = (
        alteration(unset, line(1, "a", ID, f"Resource_List.walltime={to}")) for to in ("UNSET", 60)
    )
    assert gone["changes"]["Resource_List.walltime"] == {"old": 600, "new": None, "unset": True}
    assert default["changes"]["Resource_List.walltime"] == {
        "old": 600,
        "new": 60,
        "unset": True,
        "default": True,
    }


def test_a_job_can_be_named_unset():
    context = alteration(asks("alice", {"Job_Name": "UNSET"}), line(1, "a", ID, "Job_Name=UNSET"))
    assert context["changes"]["Job_Name"]["new"] == "UNSET"


def test_a_refused_request_is_not_blamed_for_a_later_change():
    for asked, record in [
        ({"Job_Name": "x"}, line(1, "a", ID, "Job_Name=y")),
        ({"Job_Name": "x"}, line(1, "a", ID, "Priority=1")),
        ({"Job_Name": "x"}, line(500, "a", ID, "Job_Name=x")),
        ({"Priority": "5"}, line(1, "a", ID, "Priority=1")),
        ({"Job_Name": ""}, line(1, "D", "2.mars") + line(2, "a", ID, "Job_Name=y")),
    ]:
        assert "requestor" not in alteration(asks("bob", asked), record), asked


def test_without_hooks_the_old_value_comes_from_earlier_records():
    changes = alteration(line(1, "a", ID, "Account_Name=chem Priority=3"))["changes"]
    assert changes == {
        "Account_Name": {"old": "physics", "new": "chem", "unset": False},
        "Priority": {"new": 3, "unset": False},
    }


def torque(at, letter, start, more="exec_host=n1/0-3"):
    return line(at, letter, ID, f"{job_text()} start={T0 + start} {more} Resource_List.nodes=1:ppn=4")


def test_torque_starts_a_job_at_its_last_attempt():
    outcome = f"exec_host=n1/0-3 session=7 end={T0 + 700} Exit_status=0 resources_used.walltime=100"
    _, (run,) = folded(torque(0, "S", 0), torque(600, "S", 600), torque(700, "E", 600, outcome))
    assert (run.started_at - T0, run.wait_seconds, run.usage["ncpus"]) == (600, 600, 400)


def test_a_job_that_its_nodes_refused_used_nothing():
    refused = torque(640, "E", 600, f"session=0 end={T0 + 640} Exit_status=-3")
    (job,), _ = folded(torque(0, "S", 0), torque(600, "S", 600), refused)
    assert (job.state, job.usage["ncpus"]) == ("failed", 0)
    (job,), _ = folded(started(0, ID), line(60, "E", ID, f"{job_text()} start=0 Exit_status=-1"))
    assert (job.state, job.usage["ncpus"]) == ("failed", 0)


@pytest.mark.parametrize("count", ["", " run_count=2"])
@pytest.mark.parametrize("letter", "ER")
def test_an_end_counts_once_whatever_count_its_repeat_has(letter, count):
    first = ended(60, ID, 0, letter)
    (job,), _ = folded(first, first.replace(" run_count=1", count))
    assert (job.runs, job.usage["ncpus"]) == (1, 240)


def test_two_runs_can_start_in_one_second():
    (job,), _ = folded(ended(0, ID, 0, "R"), ended(0, ID, 0, count=2))
    assert job.runs == 2


def test_a_start_repeated_after_the_end_revives_nothing():
    (job,), _ = folded(started(0, ID), ended(60, ID, 0), line(61, "S", ID, run_text(0)))
    assert (job.state, job.runs) == ("finished", 1)


def test_a_suspension_counts_when_the_log_begins_after_the_start():
    end = line(100, "E", ID, f"{run_text(0)} end={T0 + 100} Exit_status=0")
    _, (run,) = folded(line(20, "z", ID), line(50, "r", ID), end)
    assert (run.suspended_seconds, run.usage["ncpus"]) == (30, 280)


def test_torque_can_use_the_id_of_a_deleted_job_again():
    lives = [line(at, "Q", ID, "queue=batch") + line(at + 5, "D", ID, DELETED) for at in (0, 900_000)]
    assert [job.ctime - T0 for job in folded(*lives)[0]] == [0, 900_000]


def test_a_torque_array_can_be_logged_just_after_its_subjobs_were_made():
    log = line(1, "Q", "1[].mars", "queue=batch") + line(1, "Q", "1[1].mars", "queue=batch")
    result = fold(events_of(log, ended(60, "1[1].mars", 5)))
    assert [job.ctime for job in result.rows.jobs] == [array.ctime for array in result.arrays["1[].mars"]]


@pytest.mark.parametrize(
    ("users", "expected"),
    [("gina", "gina"), ("bob@venus,gina@mars.example.org,eve", "gina"), ("bob@venus", "alice")],
)
def test_a_job_follows_the_user_that_it_will_run_as(users, expected):
    (job,), _ = folded(queued(0, ID), line(1, "a", ID, f"User_List={users}"))
    assert job.user == expected


def test_a_deleted_subjob_runs_again_with_its_array():
    subjob = "1[1].mars"
    life = [
        (started(1, subjob) + line(2, "D", subjob, DELETED) + ended(3, subjob, 1, status=271), "terminated"),
        (ended(3, subjob, 1, "R", status=271), "queued"),
        (started(5, subjob) + ended(7, subjob, 5, status=3, count=2), "failed"),
    ]
    for length, (_, state) in enumerate(life, 1):
        assert [job.state for job in folded(*(records for records, _ in life[:length]))[0]] == [state]


def test_a_deleted_subjob_keeps_what_its_array_was_then():
    log = queued(0, "1[].mars", "array_indices=1-2") + line(1, "D", "1[1].mars", DELETED)
    jobs, _ = folded(log + line(2, "a", "1[].mars", "Account_Name=chem"))
    assert [(job.id, job.account) for job in jobs] == [("1[1].mars", "physics")]


def test_a_requeued_subjob_keeps_its_walltime():
    array = queued(0, "1[].mars", "array_indices=1-2 Resource_List.walltime=00:40:00")
    run = started(1, "1[1].mars") + ended(3, "1[1].mars", 1, "R").replace(
        "end=", "Resource_List.walltime=00:40:00 end="
    )
    jobs, _ = folded(array + run + line(5, "a", "1[].mars", "Resource_List.walltime=00:03:00"))
    assert [(job.state, job.walltime_seconds) for job in jobs] == [("queued", 2400)]


def test_a_reordered_job_does_not_pay_for_the_wait_on_a_dead_node():
    run = started(1, ID, queue="other") + ended(445, ID, 1, "R", used=134, queue="other")
    (job,), _ = folded(queued(0, ID), run)
    assert job.run_seconds == 134
