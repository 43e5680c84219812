"""A site's repository of hooks, on a `Site`."""

import json
import textwrap

import pytest

QSUB = "qsub -h -l walltime=1:00:00 -- /bin/true"


class Repository:
    def __init__(self, site, folder):
        self.site, self.folder, self.manifest = site, folder, folder / "hooks.toml"
        self.tables = {}
        folder.mkdir()

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(textwrap.dedent(text).strip() + "\n")

    def hook(self, name, body, events="queuejob", **settings):
        """The body finds the event in `e`, and starts on line 3."""
        self.write(f"{name}.py", "import pbs\ne = pbs.event()\n" + textwrap.dedent(body).strip())
        self.tables[name] = {"script": f"{name}.py", "events": events.split(), **settings}
        self.save()
        return self

    def drop(self, name):
        del self.tables[name]
        self.save()

    def save(self):
        lines = ["[hooks]"]
        for name, table in self.tables.items():
            lines += [f"[hooks.{name}]", *(f"{key} = {json.dumps(value)}" for key, value in table.items())]
        self.manifest.write_text("\n".join(lines) + "\n")

    def type(self, *words):
        return self.site.command("pbslife", "hooks", *words)

    def succeed(self, *words):
        reply = self.type(*words)
        assert reply.returncode == 0, reply.stdout + reply.stderr
        return reply.stdout

    def plan(self):
        return self.type("plan", self.manifest)

    def apply(self):
        return self.succeed("apply", self.manifest)

    def status(self):
        self.site.drain()
        return {row["hook"]: row for row in json.loads(self.succeed("status", "--format", "json"))}

    def refusal(self, command=QSUB, user="alice"):
        """What the command says on failing, or "" if it succeeds."""
        return self.site.cluster.run(command, user=user).stderr.partition(": ")[2].strip()


@pytest.fixture
def repository(site, tmp_path):
    return Repository(site, tmp_path / "repository")
