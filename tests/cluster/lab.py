"""Several hosts on this machine, on a network with no route out.

Each has its own network, name, processes and disk. Its disk is at `/mnt`, so a path that one host
uses means nothing on another. A host ends with everything on it when its holder's input closes.
"""

import contextlib
import itertools
import os
import subprocess
import sys
from pathlib import Path

import psutil

from s3_server import CREDENTIALS
from support import wait_for

BIN = Path(sys.executable).parent
TOKEN = "5eed" * 16
NAMESPACES = ["--net", "--mount", "--uts", "--pid"]
_MAX_HOSTS = 40


class Host:
    def __init__(self, folder, name, address, hosts_file):
        self.name, self.address, self.disk = name, address, folder / name
        self._logs = itertools.count()
        self.disk.mkdir()
        # Ray's API server asks cloud metadata addresses who it is, unless this file is there.
        (self.disk / "ray_bootstrap_config.yaml").write_text("{}")
        self.environment = CREDENTIALS | {
            "PATH": f"{BIN}:/usr/sbin:/usr/bin:/sbin:/bin",
            "HOME": "/mnt",
            "LANG": "C.UTF-8",
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
            "RAY_TMPDIR": "/mnt",
            "RAY_AUTH_TOKEN": TOKEN,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
        }
        boot = """
            hostname "$1" && mount --bind "$2" /mnt && mount --bind "$3" /etc/hosts &&
            mount --bind /dev/null /etc/resolv.conf && mount -t tmpfs none /dev/shm &&
            ip link set lo up && echo up && read -r _
        """
        command = ["unshare", *NAMESPACES, "--fork", "--kill-child", "--mount-proc", "bash", "-c"]
        self._holder = psutil.Popen(
            [*command, boot, "boot", name, self.disk, hosts_file],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline() == b"up\n"
        (self.init,) = self._holder.children()

    def start(self, *command, folder="/mnt", **environment):
        """Start a command. Its `printed()` is its output so far."""
        log = self.disk.with_name(f"{self.name}-{next(self._logs)}.log")
        enter = ["nsenter", f"--target={self.init.pid}", *NAMESPACES, "env", "-C", folder]
        with log.open("wb") as output:
            process = psutil.Popen(
                list(map(str, [*enter, *command])),
                env=self.environment | environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        process.printed = lambda: log.read_text(errors="replace")
        return process

    def run(self, *command, status=0, **options):
        return finished(self.start(*command, **options), status)

    def processes(self, title=""):
        """Those on this host whose command line holds `title`."""
        found, own = [], Path(f"/proc/{self.init.pid}/ns/pid").readlink()
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                here = Path(f"/proc/{process.pid}/ns/pid").readlink() == own
                if here and process != self.init and title in " ".join(process.cmdline()):
                    found.append(process)
        return found

    def wait_for_port(self, port):
        wait_for(lambda: f":{port} " in self.run("ss", "--tcp", "--listening", "--numeric"))

    def switch_off(self):
        if self._holder.poll() is None:
            self._holder.communicate()


def finished(process, status=0):
    """What a command printed, once it has ended with this status."""
    assert process.wait(240) == status, process.printed()
    return process.printed()


def assert_refused(process, complaint):
    printed = finished(process, 2)
    assert complaint in printed.splitlines()[-1]
    assert "Traceback" not in printed


def inner(process):
    """The command itself, of which `Host.start` gives the parent."""
    return wait_for(process.children)[0]


class Lab:
    def __init__(self, folder):
        self.folder, self._hosts = folder, []
        self._hosts_file = folder / "hosts"
        names = (f"10.77.0.{number} node{number}\n" for number in range(1, _MAX_HOSTS))
        self._hosts_file.write_text("127.0.0.1 localhost\n" + "".join(names))
        self._switch = Host(folder, "switch", None, self._hosts_file)
        self._switch.run("ip", "link", "add", "bridge", "up", "type", "bridge")

    def host(self):
        number = len(self._hosts) + 1
        host = Host(self.folder, f"node{number}", f"10.77.0.{number}", self._hosts_file)
        self._hosts.append(host)
        ends = ["eth0", "netns", host.init.pid, "type", "veth", "peer", "name", host.name]
        command = ["ip", "link", "add", *ends, "netns", self._switch.init.pid]
        subprocess.run(list(map(str, command)), check=True)
        host.run("ip", "address", "add", f"{host.address}/24", "dev", "eth0")
        host.run("ip", "link", "set", "eth0", "up")
        self.plug_in(host)
        return host

    def plug_in(self, host):
        self._switch.run("ip", "link", "set", host.name, "up", "master", "bridge")

    def cut_off(self, host):
        """Packets vanish, and neither end is told."""
        self._switch.run("ip", "link", "set", host.name, "nomaster")

    def close(self):
        for host in [*self._hosts, self._switch]:
            host.switch_off()


class RayCluster:
    """Started as its users would, with `ray start`. Each node has one CPU."""

    def __init__(self, lab, size, *head_options, **environment):
        self.lab, self.head, self._environment = lab, lab.host(), environment
        self.address, self.nodes = f"{self.head.address}:6379", [self.head]
        options = head_options or ["--include-dashboard=false"]
        finished(self._start(self.head, "--head", "--no-monitor", *options))
        self.grow(size - 1)

    def _start(self, host, *options):
        fixed = ["--num-cpus=1", f"--object-store-memory={2**27}", "--include-log-monitor=false"]
        own = f"--node-ip-address={host.address}"
        return host.start("ray", "start", own, *fixed, *options, **self._environment)

    def grow(self, count):
        hosts = [self.lab.host() for _ in range(count)]
        for starting in [self._start(host, f"--address={self.address}") for host in hosts]:
            finished(starting)
        self.nodes += hosts
        return hosts

    def lose(self, host):
        self.nodes.remove(host)
        host.switch_off()
