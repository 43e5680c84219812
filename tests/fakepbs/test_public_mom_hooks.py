"""Published hooks of the execution host run unmodified on furnished nodes, and do their work.

docs/furnished-nodes.md lists the repositories and their commits.
"""

import json
import tempfile
import textwrap

import pytest

from fakepbs import Cluster
from tests.support.hook_files import write_hook
from tests.support.published_hooks import define, install, launch, published, restart, submit, usage

pytestmark = pytest.mark.fake_only

CESNET = "CESNET/pbs.hooks/hook_"
KULHANEK = "kulhanek/openpbs.hooks/hooks/hook_"
UNSUPPORTED = "openpbs/openpbs/src/unsupported/"
DISCOVERY = "exechost_startup,exechost_periodic"
LIFE = "exechost_periodic,execjob_begin,execjob_launch,execjob_epilogue,execjob_end"
JOBS_CGROUP = "/sys/fs/cgroup/system.slice/pbs-mom.service/pbs_jobs"
CPU = (
    "processor: {0}\nvendor_id: AuthenticAMD\nmodel name: AMD EPYC 7402P\nphysical id: 0\nsiblings: 4\n"
    "core id: {0}\ncpu cores: 4\nflags: avx sse4_2\n\n"
)


@pytest.fixture
def node(cluster, tmp_path, monkeypatch):
    """The only node that is up: Debian on four cores and 16 GB."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))  # So that /tmp is the node's own.
    cluster.stop_node(cluster.name)
    define(cluster, ngpus="long nhm")
    cluster.add_node("n1", ncpus=4, ngpus=2)
    node = cluster.node("n1")
    node.files(
        {
            "/etc/os-release": 'PRETTY_NAME="Debian GNU/Linux 12 (bookworm)"\nID=debian\nVERSION_ID="12"\n',
            "/proc/cpuinfo": "".join(map(CPU.format, range(4))),
            "/proc/meminfo": "MemTotal: 16777216 kB\nSwapTotal: 0 kB\nHugePages_Total: 0\nHugePages_Rsvd: 0\n"
            "Hugepagesize: 2048 kB\n",
            "/sys/devices/system/cpu/online": "0-3\n",
            "/sys/devices/system/node/node0/cpulist": "0-3\n",
            "/sys/devices/system/node/node0/meminfo": "Node 0 MemTotal: 16777216 kB\n"
            "Node 0 HugePages_Total: 0\n",
        }
    )
    for cpu in range(4):
        node.folder(topology := f"/sys/devices/system/cpu/cpu{cpu}/topology")
        node.file(f"{topology}/core_cpus_list", f"{cpu}\n")
    return node


def has(node, **resources):
    return {name: node.resources_available.get(name) for name in resources} == resources


@pytest.mark.parametrize(
    ("script", "config"),
    [("openpbs/openpbs/src/hooks/cgroups/pbs_cgroups.PY", ".CF"), (CESNET + "cgroups.py", None)],
)
def test_cgroups(cluster, node, script, config):
    controllers = {
        "cpuacct": {"cpuacct.usage": "0"},
        "cpuset": {
            "cpuset.cpus": "",
            "cpuset.mems": "",
            "cpuset.mem_hardwall": "0",
            "cpuset.memory_spread_page": "0",
        },
        "memory": dict.fromkeys(
            [f"memory.{name}" for name in ("failcnt", "max_usage_in_bytes", "swappiness", "use_hierarchy")],
            "0",
        )
        | dict.fromkeys(["memory.limit_in_bytes", "memory.soft_limit_in_bytes"], str(2**63 - 4096)),
        "systemd": {},
    }
    # The hook reports this as usage, and one resource that is not defined loses all of the usage.
    define(cluster, diag_messages="string")
    for name, files in controllers.items():
        node.cgroup(f"/sys/fs/cgroup/{name}", {"tasks": "", **files})
    node.file(
        "/proc/mounts",
        "".join(f"cgroup /sys/fs/cgroup/{name} cgroup rw,{name} 0 0\n" for name in controllers),
    )
    node.files({"/sys/fs/cgroup/cpuset/cpuset.cpus": "0-3", "/sys/fs/cgroup/cpuset/cpuset.mems": "0"})
    node.folder("/run/systemd/system")
    node.program("systemctl")
    node.program("systemctl --system show", "Version=252\n")
    config = config or published("openpbs/openpbs/src/hooks/cgroups/pbs_cgroups.CF")
    install(cluster, script, f"{LIFE},exechost_startup", config, alarm=90)
    restart(cluster, node)
    assert has(node, ncpus="4", mem="15359mb")
    assert "systemctl start pbs_jobs.service" in node.ran

    first, second = submit(cluster, "ncpus=1"), submit(cluster, "ncpus=2:mem=1gb")
    group = "/sys/fs/cgroup/{}/pbs_jobs.service/jobid/{}".format
    cpus = [node.read(group("cpuset", job) + "/cpuset.cpus").strip() for job in (first, second)]
    assert cpus == ["0", "1,2"]
    assert int(node.read(group("memory", second) + "/memory.limit_in_bytes")) == 1 << 30
    assert node.exists(f"/proc/{int(node.read(group('memory', second) + '/tasks'))}")

    node.file(group("memory", second) + "/memory.max_usage_in_bytes", str(300 << 20))
    node.file(group("cpuacct", second) + "/cpuacct.usage", str(150 * 10**9))
    used = usage(cluster, second)
    assert (used["mem"], used["cput"]) == ("307200kb", "00:02:30")
    assert not node.exists(group("memory", second)) and node.state == "free"


def test_reliable_job_startup(cluster, node):
    cluster.add_node("n2")
    cluster.add_node("n3")
    install(cluster, UNSUPPORTED + "ReliableJobStartup.py", "queuejob,execjob_launch")
    job = cluster.run("qsub -l select=2:ncpus=1 -l place=scatter -- /bin/sleep 100").stdout.strip()
    assert cluster.hook_runs(event="queuejob")[0].changes["Resource_List.select"] == "3:ncpus=1"
    assert (cluster.job(job).state, cluster.job(job).hosts) == ("R", ["n1", "n2"])


def test_load_balance(cluster, node):
    node.program("uptime", "up 3 days, load average: 2.50, 1.00, 0.50\n")
    install(cluster, UNSUPPORTED + "load_balance.py", "exechost_periodic", freq=60)
    cluster.advance(70)
    assert (node.state, node.comment) == ("offline", "offlined node as it is heavily loaded")
    node.program("uptime", "up 3 days, load average: 0.10, 1.00, 0.50\n")
    cluster.advance(60)
    assert (node.state, node.comment) == ("free", None)


@pytest.mark.allow_hook_failures
def test_mom_dyn_res_fails_on_python_3(cluster, node):
    node.disk("/", size="10gb")
    define(cluster, scratch="size nh", home="size nh")
    install(cluster, UNSUPPORTED + "mom_dyn_res.py", "exechost_periodic", freq=60)
    cluster.advance(70)
    assert "10485760.0kb" in cluster.hook_runs()[0].traceback and has(node, scratch=None)


def test_run_pelog_shell(cluster, node):
    install(cluster, UNSUPPORTED + "run_pelog_shell.py", "execjob_prologue")
    script = '#!/bin/sh\necho "$1 $2" >> /var/log/jobs\n[ "$2" != bob ] || exit 1\n'
    node.file("/var/spool/pbs/mom_priv/prologue", script, mode=0o700)
    good = submit(cluster)
    bad = cluster.run("qsub -- /bin/sleep 100", user="bob").stdout.strip()
    cluster.advance(10)
    assert node.read("/var/log/jobs") == f"{good} alice\n{bad} bob\n"
    assert [job.id for job in cluster.jobs()] == [good]


def test_cesnet_env(cluster, node):
    install(cluster, CESNET + "env.py", "execjob_begin")
    _, env, _ = launch(cluster, "ncpus=2:mem=1gb:ngpus=1")
    assert (env["PBS_NCPUS"], env["PBS_NGPUS"], env["PBS_RESC_MEM"]) == ("2", "1", str(1 << 30))


def test_cesnet_fairshare(cluster, node):
    sizes = ("mem", "scratch_local", "scratch_shared", "scratch_ssd")
    define(cluster, fairshare_mem="size", fairshare_spec="float", spec="float h", infrastructure_ncpus="long")
    define(cluster, infrastructure_ngpus="long", **{f"infrastructure_{name}": "size" for name in sizes})
    define(cluster, **dict.fromkeys(sizes[1:], "size nh"))
    cluster.run("qmgr -c 'set node n1 resources_available.spec=4.5'")
    install(cluster, CESNET + "fairshare.py", "periodic,execjob_begin")
    used = usage(cluster, submit(cluster, "mem=1gb"))
    assert (used["fairshare_mem"], used["fairshare_spec"]) == ("1gb", "4.5")
    assert "infrastructure_ncpus = 12" in cluster.run("qstat -Bf").stdout


def test_cesnet_external_hooks(cluster, node):
    install(cluster, CESNET + "external-hooks.py", "execjob_prologue,execjob_epilogue,execjob_end")
    for stage in "prologue", "end":
        node.file(
            f"/var/spool/pbs/mom_priv/{stage}.d/log", f"#!/bin/sh\necho {stage} $USER $JOBID >> /var/log/jobs"
        )
    job = submit(cluster)
    cluster.advance(200)
    assert node.read("/var/log/jobs") == f"prologue alice {job}\nend alice {job}\n"


def test_cesnet_scratch(cluster, node):
    define(cluster, **dict.fromkeys(("scratch_local", "scratch_ssd", "scratch_shared"), "size nh"))
    define(cluster, scratch_shm="boolean h")
    node.disk("/scratch", size="100gb")
    node.folder("/scratch/alice", owner="alice")
    node.missing("/scratch.ssd", "/scratch.shared")
    node.program("pgrep", returncode=1)
    install(cluster, CESNET + "scratch.py", "exechost_periodic,execjob_begin,execjob_end", ".json")
    cluster.advance(130)
    assert has(node, scratch_local=f"{100 << 20}kb", scratch_ssd="0kb", scratch_shm="True")
    assert node.exists("/scratch/.dead.size")  # A child that the hook forked wrote it.
    job, env, _ = launch(cluster, "scratch_local=1gb")
    assert env["SCRATCHDIR"] == f"/scratch/alice/job_{job}" and node.owner(env["SCRATCHDIR"]) == "alice:staff"
    cluster.advance(200)
    assert node.listdir("/scratch/alice") == []


def test_cesnet_docker(cluster, node):
    node.program("docker")
    install(cluster, CESNET + "docker.py", "execjob_launch,execjob_end")
    job = submit(cluster, options="-v DOCKER_IMAGE=debian")
    cluster.advance(10)
    # It deletes empty variables while it walks them, and OpenPBS master gives every job an empty one.
    assert "dictionary changed size" in cluster.hook_runs(event="execjob_launch")[0].message
    assert node.ran == ["docker ps", f"grep {job}", "grep -v grep", f"docker stop {job}", f"docker rm {job}"]


def test_cesnet_singularity(cluster, node):
    node.program("singularity")
    install(cluster, CESNET + "singularity.py", "execjob_launch,execjob_end")
    job, _, argv = launch(cluster, options="-v PBS_SINGULARITY_IMAGE=a.sif")
    assert argv[:3] == ["singularity", "exec", f"instance://{job}"]
    assert (node.calls[-1].user, node.calls[-1].argv[-2:]) == ("alice", ["a.sif", job])
    node.program("singularity instance list", f"{job} 4711 a.sif\n")
    cluster.advance(200)
    assert node.ran[-1] == f"singularity instance stop {job}"


def test_cesnet_dcgm(cluster, node):
    define(cluster, gpupercent="long", gpumemmaxpercent="long", gpupowerusage="float")
    node.program("nvidia-smi", "memory.total [MiB]\n1024 MiB\n")
    node.program("nvidia-smi -L", "GPU 0: A100 (UUID: GPU-a)\n")
    node.program("dcgmi")
    node.program("dcgmi group -c", "Created a group with a group ID of 7\n")
    node.program("dcgmi discovery", "| 0 | Name: A100 |\n|  | Device UUID: GPU-a |\n")
    node.program(
        "dcgmi stats -j", f"| SM Utilization | Avg: 80, Max: 99 |\n| Max GPU Memory Used | {1 << 29} |\n"
    )
    install(cluster, CESNET + "dcgm.py", "execjob_launch,execjob_epilogue")
    used = usage(cluster, submit(cluster, "ngpus=1"))
    assert (used["gpupercent"], used["gpumemmaxpercent"]) == ("80", "50")
    assert "dcgmi group -g 7 -a 0" in node.ran and node.ran[-1] == "dcgmi group -d 7"


def test_cesnet_res_discovery(cluster, node):
    texts = ("cgroups", "cpu_flag", "os", "osfamily", "cpu_vendor", "gpu_cap", "pbs_server")
    define(cluster, **dict.fromkeys(texts, "string_array h"), gpu_mem="size h", singularity="boolean h")
    define(cluster, ethernet_speed="long h", infiniband_speed="long h")
    node.missing("/software")
    node.program("nvidia-smi --query-gpu=memory.total", "memory.total [MiB]\n40960 MiB\n")
    node.program("nvidia-smi --query-gpu=compute_cap", "compute_cap\n8.0\n")
    node.program("ip a", "2: eth0: <UP> mtu 1500 qdisc mq state UP group default qlen 1000\n")
    node.program("/usr/sbin/ethtool eth0", "Speed: 25000Mb/s\n")
    install(cluster, CESNET + "res_discovery.py", DISCOVERY, ".json")
    restart(cluster, node)
    assert has(
        node, os="debian12", cpu_vendor="amd", gpu_cap="sm_80", gpu_mem="40960mb", ethernet_speed="25000"
    )


@pytest.mark.allow_hook_failures
def test_cesnet_health_check_needs_that_sites_own_pbs(cluster, node):
    node.file("/var/spool/pbs/mom_scripts/health-check", "#!/bin/sh\necho no disk\nexit 2\n", mode=0o700)
    install(cluster, CESNET + "health-check.py", "exechost_periodic", ".json")
    cluster.advance(130)
    run = cluster.hook_runs()[0]
    assert "Health-check hook; finished with exit code: 2" in run.log and "state_aux" in run.traceback


def test_kulhanek_node(cluster, node):
    define(cluster, **dict.fromkeys(("os", "osfamily", "cgroups", "pbs_server"), "string h"))
    node.file("/proc/cmdline", "ro systemd.unified_cgroup_hierarchy=1\n")
    install(cluster, KULHANEK + "discovery_node.py", DISCOVERY, ".json")
    restart(cluster, node)
    assert has(node, os="debian12", osfamily="debian", cgroups="v2", pbs_server="mars")


def test_kulhanek_cpus(cluster, node):
    texts = ("npus_per_core", "cpu_model", "cpu_vendor", "cpu_flag", "cpu_isa")
    define(cluster, **dict.fromkeys(texts, "string_array h"), nthreads="long nh", cpu_spec="float h")
    define(cluster, smt="boolean h", hybrid_cpu="boolean h")
    for cpu in range(4):
        node.file(f"/sys/devices/system/cpu/cpu{cpu}/topology/core_cpus_list", "0-1" if cpu < 2 else "2-3")
    install(cluster, KULHANEK + "discovery_cpus.py", DISCOVERY, ".json")
    cluster.advance(130)
    assert has(node, ncpus="2", nthreads="4", smt="True", cpu_vendor="amd", mem=f"{12 << 20}kb")


def test_kulhanek_gpus(cluster, node):
    texts = ("gpu_vendor", "gpu_model", "gpu_cap", "gpu_arch", "cuda_version")
    define(cluster, **dict.fromkeys(texts, "string h"), gpu_mem="size h")
    node.program("nvidia-smi", "| Driver Version: 550  CUDA Version: 12.4 |\n")
    node.program("nvidia-smi --query-gpu=*", "0, A100, 8.0, 40960\n")
    install(cluster, KULHANEK + "discovery_gpus.py", DISCOVERY, ".json")
    cluster.advance(130)
    assert has(node, ngpus="1", gpu_model="A100", gpu_cap="sm_80", cuda_version="12.4")


def test_kulhanek_containers(cluster, node):
    define(cluster, containers="string_array h")
    node.program("apptainer version")
    node.program("singularity version", seconds=60)
    install(cluster, KULHANEK + "discovery_containers.py", DISCOVERY, ".json")
    restart(cluster, node)
    assert has(node, containers="apptainer")
    assert any("probe timed out" in line for line in cluster.hook_runs()[0].log)


def test_kulhanek_interconnect(cluster, node):
    define(cluster, interconnect="string_array h", rdma="boolean h")
    define(cluster, **dict.fromkeys(("interconnect_speed", "eth_speed", "ib_speed"), "long h"))
    ethernet = {"operstate": "up", "type": "1", "speed": "25000"}
    infiniband = {"state": "4: ACTIVE", "link_layer": "InfiniBand", "rate": "200 Gb/sec (4X HDR)"}
    node.files({f"/sys/class/net/eth0/{name}": text for name, text in ethernet.items()})
    node.files({f"/sys/class/infiniband/mlx5_0/ports/1/{name}": text for name, text in infiniband.items()})
    install(cluster, KULHANEK + "discovery_interconnect.py", DISCOVERY, ".json")
    restart(cluster, node)
    assert has(node, interconnect="ethernet,ib", eth_speed="25000", ib_speed="200000", rdma="True")


def test_kulhanek_job_env(cluster, node):
    install(cluster, KULHANEK + "job_env.py", "execjob_begin")
    _, env, _ = launch(cluster, "ncpus=2:mem=1gb")
    assert (env["PBS_NTHREADS"], env["PBS_SMT"], env["PBS_RESC_MEM"]) == ("2", "n", str(1 << 30))


def mount_cgroup_v2(cluster, node):
    define(cluster, cgroups="string_array h", nthreads="long nh", smt="boolean h")
    cluster.run("qmgr -c 'set node n1 resources_available.cgroups=v2'")
    empty = ("cgroup.procs", "cgroup.subtree_control", "cpuset.cpus", "cpuset.mems", "cpu.stat", "memory.max")
    node.cgroup("/sys/fs/cgroup", dict.fromkeys(empty, "") | {"cgroup.controllers": "cpu cpuset memory"})
    node.folder("/sys/fs/cgroup/system.slice/pbs-mom.service")
    install(cluster, KULHANEK + "job_cgroups_v2.py", LIFE, ".json")


def test_kulhanek_cgroups(cluster, node):
    mount_cgroup_v2(cluster, node)
    first, second = submit(cluster, "ncpus=1"), submit(cluster, "ncpus=2:mem=1gb")
    assert [node.read(f"{JOBS_CGROUP}/{job}/cpuset.cpus") for job in (first, second)] == ["0", "1-2"]
    assert node.read(f"{JOBS_CGROUP}/{second}/memory.max") == str(1 << 30)
    assert node.exists(f"/proc/{node.read(f'{JOBS_CGROUP}/{second}/cgroup.procs')}")
    node.file(f"{JOBS_CGROUP}/{second}/cpu.stat", "usage_usec 150000000\n")
    assert usage(cluster, second)["cput"] == "00:02:30"
    assert not node.exists(f"{JOBS_CGROUP}/{second}")


def test_kulhanek_job_gpus(cluster, node, tmp_path):
    mount_cgroup_v2(cluster, node)
    counts = ("gpupercent", "gpumemmaxpercent", "gpupowerusageavg", "gpuenergyconsumed")
    define(cluster, **dict.fromkeys(counts, "long"))
    for index in 0, 1:
        node.device(f"/dev/nvidia{index}", 195, index)
        node.file(f"/sys/bus/pci/devices/0000:0{index}:00.0/numa_node", "0")
    node.program(
        "nvidia-smi --query-gpu=index*", "0, GPU-a, 0000:00:00.0, 1024\n1, GPU-b, 0000:01:00.0, 1024\n"
    )
    node.program("nvidia-smi --query-gpu=uuid*", "GPU-a, 80, 512, 1024, 250\nGPU-b, 0, 0, 1024, 50\n")
    (config := tmp_path / "gpus.json").write_text(
        '{"device_isolation": false}'
    )  # That needs the kernel's BPF.
    install(cluster, KULHANEK + "job_gpus.py", LIFE, config, order=20, freq=30)
    (first, one, _), (_, other, _) = launch(cluster, "ngpus=1"), launch(cluster, "ngpus=1")
    assert (one["CUDA_VISIBLE_DEVICES"], other["CUDA_VISIBLE_DEVICES"]) == ("GPU-a", "GPU-b")
    used = usage(cluster, first)
    assert (used["gpupercent"], used["gpumemmaxpercent"], used["gpupowerusageavg"]) == ("80", "50", "250")


def test_kulhanek_workspace(cluster, node):
    define(cluster, scratch_local="size nh", scratch_shared="size nh", scratch_shm="boolean h")
    define(cluster, scratch_local_subtype="string h")
    node.disk("/scratch", size="100gb")
    node.file("/proc/self/mountinfo", "30 1 259:0 / /scratch rw - xfs /dev/nvme0n1 rw\n")
    node.folder("/sys/dev/block/259:0")
    node.files({"/sys/dev/block/259:0/dev": "259:0", "/sys/dev/block/259:0/queue/rotational": "0"})
    install(cluster, KULHANEK + "workspace.py", f"{DISCOVERY},execjob_begin,execjob_end", ".json")
    restart(cluster, node)
    assert has(node, scratch_local=f"{100 << 20}kb", scratch_local_subtype="nvme", scratch_shm="False")
    _, env, _ = launch(cluster, "scratch_local=1gb")
    assert env["SCRATCHDIR"] == "/scratch/alice/batch_system_jobs/job_0"
    assert node.owner(env["SCRATCHDIR"]) == "alice:staff"
    cluster.advance(200)
    assert not node.exists(env["SCRATCHDIR"])


def test_matsuolab_gpu_assign(cluster, node):
    node.program("nvidia-smi -L", "GPU 0: A100 (UUID: GPU-a)\n")
    node.program("nvidia-smi --query-gpu=index", "0\n1\n")
    install(cluster, "matsuolab/openpbs-gpu-system/hooks/gpu_assign.py", "execjob_launch,execjob_end")
    assert [launch(cluster, "ngpus=1")[1]["CUDA_VISIBLE_DEVICES"] for _ in range(2)] == ["0", "1"]
    cluster.advance(200)
    assert json.loads(node.read("/var/spool/pbs/mom_priv/gpu_allocations.json")) == {}


def test_qrmi_acquire_and_release(cluster, node):
    library = """
        from unittest.mock import Mock
        ResourceType = Mock()
        def release(token): open("/run/released", "w").write(token)
        def QuantumResource(name, kind): return Mock(acquire=lambda: "token", release=release)
    """
    node.file("/opt/pbs/python/site-packages/qrmi.py", textwrap.dedent(library))
    resources = [{"name": "qpu", "type": "pasqal-local", "environment": {"QRMI_URL": "none"}}]
    node.file("/var/spool/pbs/mom_priv/qrmi_config.json", json.dumps({"resources": resources}))
    install(cluster, "ohtanim/pbs-hooks-for-qrmi/hooks/qrmi_acquire.PY", "execjob_begin")
    install(cluster, "ohtanim/pbs-hooks-for-qrmi/hooks/qrmi_release.PY", "execjob_end")
    _, env, _ = launch(cluster, options="-v QRMI_QPU_RESOURCES=qpu")
    assert (env["qpu_QRMI_JOB_ACQUISITION_TOKEN"], env["qpu_QRMI_URL"]) == ("token", "none")
    cluster.advance(200)
    assert node.read("/run/released") == "token"


def test_stop_waagent(cluster, node):
    node.program("systemctl")
    install(cluster, "JonShelley/pbs_hooks/azure/stop_waagent.py", "execjob_begin,execjob_end")
    submit(cluster)
    assert node.ran == ["/bin/systemctl stop waagent"]
    cluster.advance(200)
    assert node.ran[1:] == ["/bin/systemctl start waagent"]


def test_the_periodic_part_of_cesnet_rapid_moves_a_waiting_job(cluster):
    for queue in "interactive", "default":
        cluster.run(f"qmgr -c 'create queue {queue} queue_type=execution,enabled=true,started=true'")
    install(cluster, CESNET + "rapid.py", "periodic")
    job = cluster.run("qsub -q interactive -l select=1:ncpus=99 -- /bin/true").stdout
    cluster.advance(130)
    assert cluster.job(job).queue == "default"


@pytest.mark.parametrize("script", [CESNET + "env.py", CESNET + "fairshare.py", KULHANEK + "job_env.py"])
def test_same_as_on_a_real_server(real_cluster, script, tmp_path):
    """In execjob_begin these touch no file and run no program."""

    def observe(cluster):
        define(cluster, fairshare_mem="size", fairshare_spec="float", spec="float h")
        install(cluster, script, "execjob_begin")
        body = """
            names = [n for n in e.env if n.startswith(('TORQUE', 'PBS_RESC', 'PBS_N', 'PBS_SMT'))]
            pbs.logmsg(pbs.LOG_DEBUG, repr({n: e.env[n] for n in sorted(names) if n != 'PBS_NODEFILE'}))
        """
        options = "-o /dev/null -e /dev/null -l select=2:ncpus=2:mem=100mb -l walltime=100"
        result = cluster.try_hook(
            write_hook(tmp_path, body, "last"), f"qsub {options} -- /bin/sleep 1", event="execjob_launch"
        )
        cluster.advance(8)
        fields = cluster.accounting("E", result.reply.stdout.strip())[0].fields
        return result.log, {name: text for name, text in fields.items() if "fairshare" in name}

    with Cluster(real_cluster.name) as fake:
        assert observe(fake) == observe(real_cluster)
