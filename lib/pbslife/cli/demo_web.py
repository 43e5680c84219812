"""`pbslife demo --web`."""

import logging
import shlex
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from rich.console import Console

from pbslife.admin.demo.centre.process import running_centre
from pbslife.admin.demo.centre.projects import DEPARTMENT, PI, USER
from pbslife.admin.demo.centre.settings import read_settings, settings_file
from pbslife.outputs.progress import progress_bar
from pbslife.store.database import Store
from pbslife.web.personas import Persona, Personas
from pbslife.web.server import Server

PERSONAS = {
    "user": Persona("a user", USER, "home.home"),
    "pi": Persona("a PI", PI, "account.account", {"name": DEPARTMENT}),
    "admin": Persona("the admin", None, "machine.machine"),
}
_TASK = "Playing some weeks of a simulated centre"


def demo_web(chosen_folder: Path | None, port: int) -> None:
    logging.basicConfig(format="pbslife: %(message)s")
    personas = Personas(PERSONAS)
    with running_centre(chosen_folder) as centre, ExitStack() as stack:
        # It is made first, so that a port that is in use is told at once. It asks for no backend yet.
        server = Server(lambda: personas.backend(store, config), port, [personas.blueprint])
        with _progress() as report:
            folder = centre.wait_until_ready(report)
        config = read_settings(folder)
        store = stack.enter_context(Store(config.store_location))
        print("The centre is ready, and goes on in real time. Look at it as a user, a PI or the admin.")
        print("To try the commands on it too, type this in another terminal:\n")
        print(f"  export PBSLIFE_CONFIG={shlex.quote(str(settings_file(folder)))}\n")
        with centre.watched():
            server.serve_forever()


@contextmanager
def _progress() -> Iterator[Callable[[float], None]]:
    """A bar on a terminal, and otherwise a line for each fifth."""
    console = Console(stderr=True)
    fifths_done = 0

    def write_line(share: float) -> None:
        nonlocal fifths_done
        if int(5 * share) > fifths_done:
            fifths_done = int(5 * share)
            console.out(f"{20 * fifths_done}%", highlight=False)

    if console.is_terminal:
        with progress_bar(_TASK) as show:
            yield lambda share: show(share, 1)
    else:
        console.out(f"{_TASK}:")
        yield write_line
