"""The site's own hooks: their manifest, what users meet in them, and what must be known of that."""

import shutil
from collections import Counter
from pathlib import Path

from fakepbs import failed_runs

HOOKS = Path(__file__).parent / "hooks"
SCRATCH_HOOK = Path(__file__).parents[2] / "examples/node_hooks/scratch_folder.py"


class SiteHooks:
    def __init__(self, site):
        self.site = site
        self.manifest = shutil.copytree(HOOKS, site.folder / "repository") / "hooks.toml"
        with self.manifest.open("a") as file:
            file.write(
                f'[hooks.scratch]\nscript = "{SCRATCH_HOOK}"\nevents = ["execjob_begin", "execjob_end"]\n'
            )
        self.met = Counter()
        """By the type of event that each request must have led to."""
        self.apply()

    def apply(self):
        self.site.admin(f"pbslife hooks apply {self.manifest}")
        self._earlier_runs = len(self.site.cluster.hook_runs("policy"))

    def meet(self):
        """A user is refused by the hook, or makes it fail. The admin then changes it, and may think again."""
        site, project = self.site, self.site.chance.choice(["banned", "unheard-of"])
        site.tell(f"alice$ qsub -P {project} -- /bin/true")
        with failed_runs.collected():
            assert site.cluster.run(f"qsub -P {project} -- /bin/true").returncode
        self.met["pbs.hook.rejected" if project == "banned" else "pbs.hook.failed"] += 1
        if project != "banned":
            assert any("policy has failed 1 time" in complaint for complaint in site.complaints())
            with self.manifest.with_name("policy.py").open("a") as script:
                script.write("# Looked at.\n")
            self.apply()
            if site.chance.random() < 0.5:
                site.admin("pbslife hooks rollback")
                self.apply()

    def check(self, events):
        assert Counter(event["type"] for event in events if event["type"].startswith("pbs.hook.")) == self.met
        runs = self.site.cluster.hook_runs("policy")[self._earlier_runs :]
        [row] = [row for row in self.site.listing("pbslife hooks status") if row["hook"] == "policy"]
        assert (row["runs"], row["rejections"]) == (len(runs), sum(run.rejected for run in runs))

    def check_replay(self):
        """The same manifest must give the same verdicts again."""
        rows = self.site.listing(f"pbslife replay {self.manifest}")
        found = Counter(row["verdict"] for row in rows if row["hook"])
        assert (found["refused"], found["hook failed"]) == (
            self.met["pbs.hook.rejected"],
            self.met["pbs.hook.failed"],
        )
