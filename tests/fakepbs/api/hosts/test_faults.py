"""A hook's faults that PBS never learns of are hook failures too."""

import pytest

pytestmark = pytest.mark.allow_hook_failures

IMPORTS = "import logging, multiprocessing, threading, traceback\n"
CAUGHT = "try: e.jbo\nexcept Exception: "
FAULTS = [
    "t = threading.Thread(target=lambda: e.jbo); t.start(); t.join()",
    CAUGHT + "logging.exception('x')",
    CAUGHT + "traceback.print_exc()",
    CAUGHT + "open('/dev/null', 'w').write(traceback.format_exc())",
    "if os.fork() == 0: e.jbo",
    "multiprocessing.Process(target=lambda: e.jbo).start()",
]


@pytest.mark.parametrize("event", ["periodic", "exechost_periodic"])
@pytest.mark.parametrize("body", FAULTS)
def test_an_exception_that_pbs_does_not_see_is_a_failure(cluster, hook, event, body):
    hook(IMPORTS + body + "\npass", event)
    hook(CAUGHT + "pass", event)
    [run] = cluster.hook_failures()
    assert run.accepted and "jbo" in run.failure


def test_results_that_mom_loses_are_a_failure(cluster, hook):
    hook(r"e.reject('disk full\n')", "execjob_prologue", "qsub -- /bin/true")
    assert "newline" in cluster.hook_failures()[0].failure
