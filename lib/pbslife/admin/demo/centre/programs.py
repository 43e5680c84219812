"""The kinds of job that the centre's users run, and how well each uses what it asks for."""

from typing import NamedTuple


class Program(NamedTuple):
    """Each pair is the lowest and the highest value."""

    queue: str
    chunks: tuple[int, ...]
    """A job has one of these numbers of chunks, each with `cpus`, `memory_gb` and `gpus`."""
    cpus: int
    memory_gb: int
    walltime_hours: int
    hours: tuple[float, float]
    cpu_share: tuple[float, float] = (0.88, 0.99)
    memory_share: tuple[float, float] = (0.55, 0.9)
    gpus: int = 0
    gpu_percent: tuple[int, int] = (70, 97)
    subjobs: int = 1

    @property
    def mean_cost(self) -> float:
        """What one submission uses: GPU hours if it has gpus, and else core hours."""
        size = sum(self.chunks) / len(self.chunks) * (self.gpus or self.cpus)
        return size * self.subjobs * sum(self.hours) / 2


WIDE = Program("normal", (2, 3, 4, 5), 64, 180, walltime_hours=18, hours=(6, 17))
PARALLEL = Program("normal", (1, 1, 2), 64, 200, walltime_hours=24, hours=(9, 23))
THREADED = Program("normal", (1,), 32, 96, walltime_hours=16, hours=(5, 15), cpu_share=(0.6, 0.95))
LONG = Program("long", (1,), 64, 128, walltime_hours=96, hours=(50, 90))
SWEEP = Program("normal", (1,), 32, 64, walltime_hours=8, hours=(3, 7), cpu_share=(0.75, 0.98), subjobs=8)
ANALYSIS = Program("short", (1,), 24, 72, walltime_hours=4, hours=(1.2, 3.8), cpu_share=(0.45, 0.9))
ASSEMBLY = Program("bigmem", (1,), 32, 900, walltime_hours=36, hours=(8, 30), cpu_share=(0.5, 0.85))
TRAINING = Program("gpu", (1,), 32, 400, walltime_hours=24, hours=(9, 23), cpu_share=(0.4, 0.8), gpus=4)
ONE_GPU = Program("gpu", (1,), 8, 64, walltime_hours=36, hours=(8, 33), cpu_share=(0.5, 0.9), gpus=1)

SERIAL_ON_A_NODE = THREADED._replace(
    cpus=64, memory_gb=240, cpu_share=(0.0135, 0.0155), memory_share=(0.01, 0.04)
)
OVERSIZED = PARALLEL._replace(
    chunks=(1,), walltime_hours=48, hours=(3, 9), cpu_share=(0.2, 0.45), memory_share=(0.05, 0.2)
)
IDLE_GPU = ONE_GPU._replace(cpu_share=(0.1, 0.13), memory_share=(0.05, 0.15), gpu_percent=(3, 18))
