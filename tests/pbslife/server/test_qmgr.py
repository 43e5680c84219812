from pbslife.server import qmgr
from tests.support.site import server_of


def test_a_value_that_qmgr_wraps_and_an_empty_one(cluster):
    server = server_of(cluster)
    events = "queuejob,modifyjob,resvsub,modifyresv,movejob,runjob,resv_confirm,resv_begin,resv_end"
    for directive in ("create hook many", f'set hook many event="{events}"', "create hook none"):
        qmgr.run(server, directive)
    hooks = qmgr.list_objects(server, "hook")
    assert set(hooks["many"]["event"].split(",")) == set(events.split(","))
    assert (hooks["many"]["order"], hooks["none"]["event"]) == ("1", "")


def test_attributes_of_the_server(cluster):
    assert qmgr.server_attribute(server_of(cluster), "resources_default.ncpus") == "1"
    assert qmgr.server_attribute(server_of(cluster), "resources_max.ncpus") == ""
