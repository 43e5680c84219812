import subprocess
import sys

LONG_COMMAND = """
import sys
from pbslife.outputs.shortcuts import collect_garbage_rarely

collect_garbage_rarely()
import pbslife.upkeep.upgrade
from sqlalchemy import column, create_engine, table, text

numbers, most = table("numbers", column("n")), 0
with create_engine("sqlite://").connect() as connection:
    connection.execute(text("CREATE TABLE numbers (n)"))
    for start in range(0, 2_000_000, 500):
        connection.execute(numbers.delete().where(numbers.c.n.in_(list(range(start, start + 500)))))
        most = max(most, sys.getallocatedblocks())
print(most)
"""
MANY_COMMANDS = """
import gc, weakref
from tests.support.cli import run

class Cycle:
    def __init__(self):
        self.itself = self

left = []
for _ in range(5):
    run("pbslife", "--version")
    left.append(weakref.ref(Cycle()))
    gc.collect()
print(sum(one() is not None for one in left[1:]))
"""


def test_a_process_that_runs_many_commands_frees_their_garbage(pytestconfig):
    kept = subprocess.check_output([sys.executable, "-c", MANY_COMMANDS], cwd=pytestconfig.rootpath)

    assert int(kept) == 0


def test_a_long_command_does_not_keep_the_values_of_its_statements():
    most = int(subprocess.check_output([sys.executable, "-c", LONG_COMMAND]))

    assert most < 1_000_000
