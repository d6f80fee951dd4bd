"""Apache Hadoop (HDFS and YARN) on this machine, for tests and benchmarks. Needs Java 25 and Maven.

    cluster.py run COMMAND...     start a cluster, run the command beside it, and stop it
    cluster.py start              start one that stays up
    cluster.py exec COMMAND...    run a command beside it, with `hadoop` on its PATH
    cluster.py stop               stop it and delete its data

Some daemons bind every interface and ask for no password, so the cluster lives in a network namespace
that has only loopback. Where namespaces are not allowed, --host-network does without.
"""

import argparse
import ctypes
import getpass
import hashlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import suppress
from pathlib import Path
from string import Template
from xml.sax.saxutils import escape

import psutil
import yaml

SOURCES = Path(__file__).resolve().with_name("hadoop")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wikiflow"
HOME = CACHE / f"hadoop-{hashlib.sha256((SOURCES / 'pom.xml').read_bytes()).hexdigest()[:12]}"
HADOOP = HOME / "bin" / "hadoop"
START_SECONDS = 300
ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
PR_SET_CHILD_SUBREAPER = 36

NAME_NODE = "org.apache.hadoop.hdfs.server.namenode.NameNode"
DAEMONS = {  # class: the port on which it listens once it is up
    NAME_NODE: 8020,
    "org.apache.hadoop.hdfs.server.datanode.DataNode": 9867,
    "org.apache.hadoop.yarn.server.resourcemanager.ResourceManager": 8032,
    "org.apache.hadoop.yarn.server.nodemanager.NodeManager": 13562,
    "org.apache.hadoop.mapreduce.v2.hs.JobHistoryServer": 10020,
}
TASK_FLAGS = "-XX:+UseSerialGC -XX:-UsePerfData -Djava.net.preferIPv4Stack=true"
QUICK_FLAGS = f"{TASK_FLAGS} -XX:TieredStopAtLevel=1"


class NotStarted(SystemExit):
    """The folder is to be kept: it has the logs of a failure, or another cluster's data."""


def install() -> None:
    """Lay out the jars as Hadoop's own release does."""
    if not HOME.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            home = Path(scratch, "home")
            common, tools = home / "share/hadoop/common/lib", home / "share/hadoop/tools/lib"
            fetch = ["dependency:copy-dependencies", "-DincludeScope=runtime", f"-DoutputDirectory={common}"]
            subprocess.run(["mvn", "-q", "-B", "-f", SOURCES / "pom.xml", *fetch], check=True)
            tools.mkdir(parents=True)
            shutil.move(next(common.glob("hadoop-streaming-*.jar")), tools)
            (home / "bin").mkdir()
            (home / "bin/mapred").symlink_to("hadoop")
            home.rename(HOME)
    shutil.copy(SOURCES / "hadoop", HADOOP)


def configure(folder: Path, quick: bool) -> None:
    values = {
        "DATA": folder / "data",
        "CLASSPATH": f"{folder / 'conf'},{HOME}/share/hadoop/common/lib/*",
        "NODE_MB": 1024 * len(os.sched_getaffinity(0)) + 768,
        "QUICK_FLAGS": QUICK_FLAGS,
        "TASK_FLAGS": QUICK_FLAGS if quick else TASK_FLAGS,
    }
    for daemon in ("hdfs", "datanode"):  # their web pages are not in the jars, but the folders must exist
        (folder / "conf" / "webapps" / daemon).mkdir(parents=True)
    for name, given in yaml.load((SOURCES / "site.yaml").read_text(), yaml.BaseLoader).items():
        settings = {key: Template(value).substitute(values) for key, value in given.items()}
        if name.endswith(".xml"):
            entry = "<property><name>{}</name><value>{}</value></property>"
            lines = ["<configuration>", *(entry.format(k, escape(v)) for k, v in settings.items())]
            lines.append("</configuration>")
        else:
            lines = [f"{key}={value}" for key, value in settings.items()]
        (folder / "conf" / name).write_text("\n".join(lines) + "\n")


def environment(folder: Path) -> dict[str, str]:
    java = shutil.which("java") or sys.exit("The cluster needs Java 25 on PATH.")
    return {
        "JAVA_HOME": str(Path(java).resolve().parent.parent),
        "WIKIFLOW_HDFS_TIMEOUT": str(START_SECONDS),  # the name node shares its cores with all else
        **os.environ,
        "WIKIFLOW_TEST_CLUSTER": str(folder),
        "HADOOP_HOME": str(HOME),
        "HADOOP_CONF_DIR": str(folder / "conf"),
        "PATH": f"{HADOOP.parent}{os.pathsep}{os.environ['PATH']}",
    }


def adopt_orphans() -> None:
    """A container or a job's client may outlive its parent. This keeps it among our descendants."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def kill_descendants(parent: psutil.Process) -> None:
    """In rounds, since one may start another just before it dies."""
    while living := [process for process in parent.children(recursive=True) if is_alive(process)]:
        for process in living:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        time.sleep(0.05)


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return bool(process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
    return False


def serve(folder: Path, quick: bool, host_network: bool) -> None:
    """Start the daemons, say so on standard output, and stay as their parent."""
    adopt_orphans()
    if not host_network:
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    # Tasks inherit the daemons' environment, which must be as bare as a real node's.
    kept = ("JAVA_HOME", "HADOOP_HOME", "HADOOP_CONF_DIR")
    bare = {name: environment(folder)[name] for name in kept} | {"PATH": os.defpath, "LANG": "C.UTF-8"}
    bare["HADOOP_OPTS"] = f"-Dyarn.log.dir={folder / 'logs'}" + " -XX:TieredStopAtLevel=4" * (not quick)

    def launch(name: str, *arguments: str) -> subprocess.Popen[bytes]:
        with open(folder / "logs" / f"{name.rpartition('.')[2]}.log", "ab") as log:
            return subprocess.Popen([HADOOP, name, *arguments], env=bare, stdout=log, stderr=log, cwd=folder)

    (folder / "logs").mkdir()
    launch(NAME_NODE, "-format", "-nonInteractive").wait()
    daemons = [launch(name) for name in DAEMONS]
    deadline = time.monotonic() + START_SECONDS
    while not is_ready():
        if time.monotonic() > deadline or any(daemon.poll() is not None for daemon in daemons):
            print("failed", flush=True)
            break
        time.sleep(0.3)
    else:
        user_folder = f"/user/{getpass.getuser()}"
        launch("fs", "-mkdir", "-p", user_folder).wait()
        print("ready", flush=True)
    with suppress(ChildProcessError):
        while True:
            os.wait()
    signal.pause()


def is_ready() -> bool:
    """Whether every daemon listens, and the data node and the node manager have registered."""
    fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    try:
        for port in DAEMONS.values():
            socket.create_connection(("127.0.0.1", port), timeout=5).close()
        hdfs = json.load(
            fetch("http://127.0.0.1:9870/jmx?qry=Hadoop:service=NameNode,name=FSNamesystemState")
        )
        yarn = json.load(
            fetch("http://127.0.0.1:8088/jmx?qry=Hadoop:service=ResourceManager,name=ClusterMetrics")
        )
        return bool(hdfs["beans"][0]["NumLiveDataNodes"] and yarn["beans"][0]["NumActiveNMs"])
    except OSError, LookupError:
        return False


def server(folder: Path) -> psutil.Process | None:
    """The process that `start` left, unless its id has passed to another."""
    with suppress(FileNotFoundError, psutil.Error):
        process = psutil.Process(int((folder / "pid").read_text()))
        if {"serve", str(folder)} <= set(process.cmdline()):
            return process
    return None


def start(folder: Path, quick: bool, host_network: bool) -> None:
    if server(folder):
        raise NotStarted(f"A cluster is already running in {folder}. Stop it first.")
    command = [sys.executable, __file__, "--folder", str(folder), *["--quick"] * quick]
    if host_network:
        command.append("--host-network")
    else:
        unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
        if subprocess.run([*unshare, "true"]).returncode:
            sys.exit("Network namespaces are not allowed here. On a trusted network, use --host-network.")
        command = unshare + command
    install()
    stop(folder)
    folder.mkdir(mode=0o700, parents=True)
    configure(folder, quick)
    with open(folder / "server.log", "wb") as log:
        process = subprocess.Popen(
            [*command, "serve"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
        )
    (folder / "pid").write_text(str(process.pid))
    if process.stdout.readline() != b"ready\n":
        kill(folder)
        raise NotStarted(f"The cluster did not start. See the logs in {folder}.")


def kill(folder: Path) -> None:
    if parent := server(folder):
        parent.suspend()  # or it could start another daemon
        kill_descendants(parent)
        parent.kill()


def stop(folder: Path) -> None:
    kill(folder)
    if (folder / "pid").exists():
        shutil.rmtree(folder)


def beside(folder: Path, command: list[str]) -> list[str]:
    """The command, as run in the cluster's namespace."""
    parent = server(folder) or sys.exit("No cluster is running. Start one with: scripts/cluster.py start")
    if "--host-network" in parent.cmdline():
        return command
    as_user = ["--user", "--preserve-credentials"] if os.geteuid() else []
    return ["nsenter", "--target", str(parent.pid), "--net", *as_user, *command]


def run(folder: Path, quick: bool, host_network: bool, command: list[str]) -> int:
    """However this ends, nothing that the cluster or the command started is left."""

    def leave(number: int, frame: object) -> None:
        ignore_signals()
        sys.exit(128 + number)

    adopt_orphans()
    for number in ENDING:
        signal.signal(number, leave)
    try:
        start(folder, quick, host_network)
        started = subprocess.Popen(beside(folder, command), env=environment(folder))
        while (ended := os.wait())[0] != started.pid:
            continue
        return os.waitstatus_to_exitcode(ended[1])
    finally:
        ignore_signals()
        kill_descendants(psutil.Process())
        psutil.wait_procs(psutil.Process().children(), timeout=5)
        if not isinstance(sys.exception(), NotStarted):
            stop(folder)


def ignore_signals() -> None:
    """A second Ctrl-C must not cut the clean-up short."""
    for number in ENDING:
        signal.signal(number, signal.SIG_IGN)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--folder", type=Path, default=CACHE / "cluster", help="for its data and logs")
    parser.add_argument("--quick", action="store_true", help="the JVMs start sooner, and run slower")
    parser.add_argument("--host-network", action="store_true")
    parser.add_argument("action", choices=["run", "start", "exec", "stop", "serve"])
    parser.add_argument("command", nargs=argparse.REMAINDER)
    given = parser.parse_args()
    folder = given.folder.resolve()
    if given.action in ("run", "exec") and not given.command:
        parser.error(f"{given.action} needs a command")
    match given.action:
        case "serve":
            serve(folder, given.quick, given.host_network)
        case "start":
            start(folder, given.quick, given.host_network)
        case "stop":
            stop(folder)
        case "exec":
            command = beside(folder, given.command)
            os.execvpe(command[0], command, environment(folder))
        case "run":
            sys.exit(run(folder, given.quick, given.host_network, given.command))


if __name__ == "__main__":
    main()
