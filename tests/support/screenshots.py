"""Pictures pages of the portal, wide, narrow and dark, and prints their flaws.

python -m tests.support.screenshots STORE FOLDER [--user NAME] [--only wide] / /jobs ...
"""

import argparse
import re
import threading
from contextlib import nullcontext
from pathlib import Path

from werkzeug.serving import make_server

from pbslife.config import parse_config
from pbslife.upkeep.upgrade import open_store
from pbslife.web.app import build_app
from pbslife.web.backends import on_store
from pbslife.web.guard import LOOPBACK, Guard
from tests.support.browser import NARROW, WIDE, chromium, flaws, opened

LOOKS = {"wide": (WIDE, "light"), "narrow": (NARROW, "light"), "dark": (WIDE, "dark")}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store")
    parser.add_argument("folder", type=Path)
    parser.add_argument("addresses", nargs="+")
    parser.add_argument("--user", help="By default an admin.")
    parser.add_argument("--only", choices=LOOKS)
    given = parser.parse_intermixed_args()
    with open_store(given.store) as store, chromium() as browser:
        backend = on_store(store, parse_config({"serve": {"writes": True}}), given.user)
        server = make_server("127.0.0.1", 0, build_app(lambda: nullcontext(backend), Guard(LOOPBACK, "s")))
        server.RequestHandlerClass.log_request = lambda *_: None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for look in [given.only] if given.only else LOOKS:
            width, scheme = LOOKS[look]
            link = f"http://127.0.0.1:{server.port}/?token=s"
            with opened(browser, link, width, color_scheme=scheme) as page:
                for address in given.addresses:
                    page.goto(address)
                    path = (
                        given.folder / f"{'-'.join(re.findall('[A-Za-z0-9]+', address)) or 'home'}.{look}.png"
                    )
                    page.screenshot(path=path, full_page=True)
                    print(path, *flaws(page), sep="\n  ")


if __name__ == "__main__":
    main()
