"""Remakes docs/images/report.png from the demo's report. It needs chromium.

python -m tests.docs.make_report_picture
"""

import subprocess
import tempfile
from pathlib import Path

from tests.docs.reader import ROOT, Shell, evening_zone

PICTURE = ROOT / "docs" / "images" / "report.png"
WIDTH, HEIGHT = 1000, 820


def main():
    with tempfile.TemporaryDirectory() as folder:
        shell = Shell(folder, TZ=evening_zone())
        shell.type("pbslife demo --dir demo")
        print(shell.type("pbslife report --store demo/pbslife.db"), end="")
        subprocess.run(
            [
                "chromium",
                "--headless",
                # Its sandbox does not start as root, and the page is our own.
                "--no-sandbox",
                "--hide-scrollbars",
                f"--user-data-dir={folder}/profile",
                f"--window-size={WIDTH},{HEIGHT}",
                f"--screenshot={PICTURE}",
                Path(folder, "report.html").as_uri(),
            ],
            check=True,
        )


if __name__ == "__main__":
    main()
