"""A real Flink cluster on loopback: a job manager, two task managers, and Beam's job server."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.request import urlopen

from benchmarks.emulator import free_port, wait_for_port

OPENED = (
    "java.lang",
    "java.util",
    "java.util.concurrent",
    "java.util.concurrent.atomic",
    "java.nio",
)
TASK_MANAGER_MEMORY = {
    "framework.heap.size": "128m",
    "framework.off-heap.size": "128m",
    "task.heap.size": "512m",
    "task.off-heap.size": "256m",
    "network.min": "256m",
    "network.max": "256m",
    "managed.size": "128m",
    "jvm-metaspace.size": "256m",
    "jvm-overhead.min": "192m",
    "jvm-overhead.max": "192m",
}

# Beam's own entry point would listen on every interface.
WORKER_POOL = """
import sys
from apache_beam.runners.worker.worker_pool_main import BeamFnExternalWorkerPoolServicer as Pool
Pool.start(use_process=True, port=int(sys.argv[1]), host=sys.argv[2])[1].wait_for_termination()
"""


class Cluster(ExitStack):
    def __init__(self, jars, work):
        super().__init__()
        self.jars, self.work = jars, work
        self.rest, self.job_port, self.pool_port = free_port(), free_port(), free_port()

    def start(self):
        hosts = (
            "jobmanager.rpc.address",
            "jobmanager.bind-host",
            "taskmanager.host",
            "taskmanager.bind-host",
            "rest.address",
            "rest.bind-address",
        )
        settings = dict.fromkeys(hosts, "127.0.0.1") | {
            "jobmanager.rpc.port": free_port(),
            "rest.port": self.rest,
            "taskmanager.cpu.cores": 1,
            "heartbeat.interval": 2000,
            "heartbeat.timeout": 30000,
            "restart-strategy.type": "fixed-delay",
            "restart-strategy.fixed-delay.attempts": 5,
            "io.tmp.dirs": self.work,
        }
        settings |= {
            f"taskmanager.memory.{name}": size for name, size in TASK_MANAGER_MEMORY.items()
        }
        (self.work / "flink-conf.yaml").write_text(
            "".join(f"{k}: {v}\n" for k, v in settings.items())
        )
        self._java(
            "org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint",
            "--configDir",
            self.work,
        )
        self.task_managers = []
        self.add_task_manager()
        self.add_task_manager()
        ports = (
            f"--job-port={self.job_port}",
            "--artifact-port=0",
            "--expansion-port=0",
            "--job-host=127.0.0.1",
        )
        self._java(
            "org.apache.beam.runners.flink.FlinkJobServerDriver",
            f"--flink-master=127.0.0.1:{self.rest}",
            f"--artifacts-dir={self.work}/artifacts",
            *ports,
        )
        for port in (self.rest, self.job_port):
            wait_for_port(port)
        return self

    def add_task_manager(self):
        """With a worker pool of its own, which it alone knows as "pool", as on a machine of its own."""
        address = f"127.0.1.{len(self.task_managers) + 1}"
        hosts = self.work / f"hosts-{address}"
        hosts.write_text(f"127.0.0.1 localhost {socket.gethostname()}\n{address} pool\n")
        self._run(sys.executable, "-c", WORKER_POOL, self.pool_port, address)
        wait_for_port(self.pool_port, address)
        runner = "org.apache.flink.runtime.taskexecutor.TaskManagerRunner"
        self.task_managers.append(
            self._java(f"-Djdk.net.hosts.file={hosts}", runner, "--configDir", self.work)
        )

    def get(self, path):
        with urlopen(f"http://127.0.0.1:{self.rest}/{path}") as response:
            return json.load(response)

    def _java(self, *arguments):
        opens = (f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in OPENED)
        return self._run(
            "java",
            "-Xmx1g",
            "-XX:TieredStopAtLevel=1",
            "-XX:+UseSerialGC",
            *opens,
            "-cp",
            f"{self.jars}/*",
            *arguments,
        )

    def _run(self, *command):
        log = self.enter_context((self.work / "log").open("a"))
        process = self.enter_context(
            subprocess.Popen(
                list(map(str, command)), stdout=log, stderr=log, env=environment(), process_group=0
            )
        )
        self.callback(_kill_group, process.pid)
        return process


def environment():
    """With this Python first on the path, for workers and for launch scripts."""
    return os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}


def _kill_group(leader):
    with suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)
