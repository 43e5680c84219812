"""The centre's projects, their people and what they run."""

from typing import NamedTuple

from pbslife.admin.demo.centre import programs
from pbslife.admin.demo.centre.programs import Program

USER = "alice"
PI = "carol"
TEACHER = "grace"
STUDENTS = tuple(f"student{number}" for number in range(1, 7))

DEPARTMENT = "chem"
HEALTHY = "catalysis"
RUNNING_OUT = "polymers"
EXHAUSTED = "batteries"
COURSE = "hpc101"


class Habit(NamedTuple):
    """Jobs that a project submits again and again."""

    name: str
    program: Program
    daily: int
    """What they use on a mean day, as in `Program.mean_cost`."""
    users: str


class Project(NamedTuple):
    name: str
    title: str
    pi: str
    deputy: str = ""
    parent: str = ""
    habits: tuple[Habit, ...] = ()
    other_members: str = ""
    room: float = 1.15
    """Its award, as a multiple of what its habits use in a term."""

    @property
    def members(self) -> list[str]:
        names = " ".join([self.pi, self.deputy, self.other_members, *(habit.users for habit in self.habits)])
        return sorted(set(names.split()))


# fmt: off
PROJECTS = (
    Project(DEPARTMENT, "Department of Chemistry", PI, "dave"),
    Project(HEALTHY, "Catalysts for green hydrogen", PI, "dave", DEPARTMENT, room=1.5, habits=(
        Habit("relax", programs.PARALLEL, 2600, "alice bob dave"),
        Habit("phonons", programs.THREADED, 700, "alice bob carol erin"),
        Habit("plot-bands", programs.ANALYSIS, 90, "alice erin"),
        Habit("fit-potential", programs.ONE_GPU, 22, "alice dave"),
    )),
    Project(RUNNING_OUT, "Recyclable polymers", PI, "erin", DEPARTMENT, other_members="alice bob"),
    Project(EXHAUSTED, "Solid-state batteries", PI, "", DEPARTMENT, other_members="alice dave"),
    Project("earth", "Institute of Earth Sciences", "frank", "heidi"),
    Project("climate", "Regional climate projections", "frank", "heidi", "earth", room=1, habits=(
        Habit("downscale", programs.WIDE, 6800, "heidi ivan"),
        Habit("regrid", programs.ANALYSIS, 220, "frank heidi ivan"),
    )),
    Project("ocean", "Eddies in the North Atlantic", "judy", "", "earth", habits=(
        Habit("spin-up", programs.LONG, 2800, "judy ken"),
        Habit("tracers", programs.PARALLEL, 1700, "ivan ken"),
    )),
    Project("seismic", "Imaging the crust with ambient noise", "frank", "", "earth", habits=(
        Habit("correlate", programs.SWEEP, 600, "laura"),
    )),
    Project("life", "School of Life Sciences", "mike", "nina"),
    Project("genomics", "Genomes of wild cereals", "nina", "oscar", "life", habits=(
        Habit("assemble", programs.ASSEMBLY, 2200, "nina oscar"),
        Habit("align", programs.SWEEP, 600, "oscar peggy"),
        Habit("call-variants", programs.ANALYSIS, 220, "oscar peggy"),
    )),
    Project("proteins", "Dynamics of membrane proteins", "mike", "", "life", habits=(
        Habit("md", programs.ONE_GPU, 100, "mike quinn"),
        Habit("equilibrate", programs.PARALLEL, 2200, "quinn rupert"),
    )),
    Project("imaging", "Segmenting cell images", "mike", "peggy", "life", room=2, habits=(
        Habit("notebook", programs.IDLE_GPU, 35, "sybil"),
    )),
    Project("astro", "Formation of dwarf galaxies", "trent", "uma", habits=(
        Habit("zoom-in", programs.WIDE, 5600, "trent uma"),
        Habit("find-haloes", programs.THREADED, 800, "uma victor"),
    )),
    Project("cfd", "Turbulence round turbine blades", "walter", "", room=0.85, habits=(
        Habit("les", programs.WIDE, 5600, "walter wendy"),
        Habit("mesh", programs.THREADED, 700, "wendy"),
    )),
    Project("wind", "Wakes of offshore wind farms", "wendy", habits=(
        Habit("wake", programs.OVERSIZED, 1300, "xavier"),
    )),
    Project("lattice", "Lattice QCD at finite temperature", "yvonne", habits=(
        Habit("hmc", programs.LONG, 3800, "yvonne zoe"),
        Habit("propagators", programs.TRAINING, 90, "zoe"),
    )),
    Project("materials", "Defects in perovskites", "victor", "bob", habits=(
        Habit("supercell", programs.PARALLEL, 4800, "bob victor"),
    )),
    Project("language", "Language models for small languages", "rupert", "laura", room=1.1, habits=(
        Habit("pretrain", programs.TRAINING, 200, "laura rupert"),
        Habit("evaluate", programs.ONE_GPU, 40, "ken laura"),
    )),
    Project("economics", "Households and interest rates", "sybil", habits=(
        Habit("bootstrap", programs.SERIAL_ON_A_NODE, 1500, "oscar sybil"),
    )),
    Project("fusion", "Edge plasma in stellarators", "ivan", room=9, habits=(
        Habit("gyro", programs.THREADED, 150, "ivan"),
    )),
    Project(COURSE, "Course: Introduction to HPC", TEACHER, other_members=" ".join(STUDENTS)),
)
# fmt: on

USERS = sorted({user for project in PROJECTS for user in project.members})
