"""A Slurm cluster of two nodes on loopback, with its own key, ports and folder."""

import contextlib
import getpass
import ipaddress
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

PATH = os.environ["PATH"] + ":/usr/sbin"
NODES = ["one", "two"]
START_LIMIT_S = 60
CONFIGURATION = """ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
SlurmdSpoolDir={folder}/%n
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
MailProg=/bin/true
NodeName=one NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[1]} CPUs=2
NodeName=two NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[2]} CPUs=2
PartitionName=all Nodes=ALL Default=YES State=UP
"""


def free_ports(count):
    with contextlib.ExitStack() as stack:
        made = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [one.getsockname()[1] for one in made]


def own_name_is_loopback():
    try:
        return ipaddress.ip_address(socket.gethostbyname(socket.gethostname())).is_loopback
    except OSError:
        return False


def wait_until(ready, log):
    deadline = time.monotonic() + START_LIMIT_S
    while not ready():
        if time.monotonic() > deadline:
            pytest.skip(f"Slurm does not start here: {log.read_text()[-500:]}")
        time.sleep(0.1)


@contextlib.contextmanager
def cluster():
    """Gives the environment in which `srun` finds it."""
    for name in ["munged", "slurmctld", "slurmd", "srun", "sinfo"]:
        if not shutil.which(name, path=PATH):
            pytest.skip(f"{name} is not installed")
    if not own_name_is_loopback():
        pytest.skip("Slurm listens on the address of the host's name, which is not loopback here")
    with contextlib.ExitStack() as stack:
        # A socket's path must be short.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        host, user = socket.gethostname().partition(".")[0], getpass.getuser()
        text = CONFIGURATION.format(host=host, user=user, folder=folder, ports=free_ports(3))
        (folder / "slurm.conf").write_text(text)
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (folder / "key").touch(0o600)
        (folder / "key").write_bytes(os.urandom(128))
        env = {**os.environ, "PATH": PATH, "SLURM_CONF": str(folder / "slurm.conf")}
        log = folder / "log"
        output = stack.enter_context(log.open("w"))

        def start(*command):
            daemon = subprocess.Popen(command, env=env, cwd=folder, stdout=output, stderr=output)
            stack.callback(daemon.wait)
            stack.callback(daemon.kill)

        def idle_nodes():
            command = ["sinfo", "-hN", "-t", "idle", "--responding", "-o", "%N"]
            return subprocess.run(command, env=env, capture_output=True, text=True).stdout.split()

        files = {
            "socket": "munge.socket",
            "key-file": "key",
            "pid-file": "pid",
            "seed-file": "seed",
        }
        start("munged", "-Ff", *(f"--{option}={folder / name}" for option, name in files.items()))
        wait_until((folder / "munge.socket").exists, log)
        start("slurmctld", "-D")
        for node in NODES:
            (folder / node).mkdir()
            start("slurmd", "-D", "-N", node)
        wait_until(lambda: idle_nodes() == NODES, log)
        yield {"SLURM_CONF": env["SLURM_CONF"]}
