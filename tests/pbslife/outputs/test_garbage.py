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


def test_a_long_command_does_not_keep_the_values_of_its_statements():
    most = int(subprocess.check_output([sys.executable, "-c", LONG_COMMAND]))

    assert most < 1_000_000
