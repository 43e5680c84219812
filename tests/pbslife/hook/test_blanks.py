"""Filling in a job's unset attributes must change nothing that PBS or a later hook can see."""

import pytest

from pbslife.admin.deploy import uninstall

LATER = """
import pbs

job = pbs.event().job
seen = [repr(job.comment), str(job.Resource_List), sorted(job.Resource_List.keys())]
job.Resource_List["mem"] = pbs.size("1gb")
job.Resource_List["walltime"] = None
job.project = "later"
for list_name, name, value in ("Resource_List", "nodect", 1), ("resources_used", "mem", pbs.size("1gb")):
    try:
        getattr(job, list_name)[name] = value
    except Exception as error:
        seen.append(type(error).__name__)
seen += [str(job.resources_used), repr(job.estimated["start_time"])]
job.Variable_List["SEEN"] = "".join(letter for letter in str(seen) if letter.isalnum())
"""
CHANGING = ("ctime", "qtime", "mtime", "etime", "Error_Path", "Output_Path", "array_id", "queue_rank")
REQUESTS = ("-l walltime=60", "-N other -A chem -J 1-2 -l ncpus=2,cput=9 -m be -p 3", "-l walltime=60")


@pytest.mark.parametrize("later", ["", LATER], ids=["alone", "before another hook"])
def test_a_job_is_as_it_would_be_without_our_hook(site, tmp_path, later):
    def jobs():
        made = [site.run(f"qsub -h {options} -- /bin/true") for options in REQUESTS]
        shown = site.listing("qstat -fw")
        return [{name: text for name, text in shown[job].items() if name not in CHANGING} for job in made]

    (tmp_path / "later.py").write_text(later or "import pbs\n")
    site.cluster.install_hook(tmp_path / "later.py", event="queuejob", name="zlater")
    for name in ("pbslife_queuejob", "zlater"):
        site.run(f"qmgr -c 'set hook {name} order={1000 if name == 'zlater' else 999}'", "root")
    ours = jobs()
    uninstall(site.server)
    for with_ours, without in zip(ours, jobs(), strict=True):
        assert with_ours == without
    assert ("project" in ours[0] and ours[0]["project"] == "later") == bool(later)
