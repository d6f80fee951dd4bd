"""Signals, full disks, rotation and overlapping runs, each for real."""

import os
import resource
import select
import shlex
import signal
import subprocess
import time

import pytest
from support import PATIENCE, WIKIFLOW, counters, wait_until, wikiflow

ROWS = 400_000
OLD = "last night's\n"

# The run stops at the moment that the test names, until the test lets it go on.
PAUSING_JOB = """
import os, pathlib, time, wikiflow

def pause(moment):
    if os.environ.get("PAUSE_AT") == moment and not os.path.exists("resume"):
        pathlib.Path("paused").touch()
        while not os.path.exists("resume"):
            time.sleep(0.02)

def mapper(batch):
    pause("map")
    return batch

def reducer(batches):
    for batch in batches:
        if batch["time"][0] > "1000200000":
            pause("reduce")
        yield batch

def build(flow, inputs, options):
    source = inputs.source()
    pause("plan")
    return wikiflow.Step(source, mapper=mapper, group_by=["time"], reducer=reducer)
"""
PAUSING = [
    "run",
    "pausing.py",
    "in/*",
    "-o",
    "out/rows.tsv",
    "--overwrite",
    "--memory",
    "128M",
    "--tmp-dir",
    "tmp",
]
MOMENTS = ["plan", "map", "reduce"]


@pytest.fixture(scope="module")
def table():
    return "user\ttime\n" + "".join(f"u{n % 1000}\t{10**9 + n}\n" for n in range(ROWS))


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch, table):
    monkeypatch.chdir(tmp_path)
    for folder in ("in", "out", "tmp"):
        (tmp_path / folder).mkdir()
    (tmp_path / "in/a.tsv").write_text(table)
    (tmp_path / "out/rows.tsv").write_text(OLD)
    (tmp_path / "pausing.py").write_text(PAUSING_JOB)
    yield tmp_path
    (tmp_path / "resume").touch()


def allow_interrupts():
    """A shell's background jobs, as these tests may be, start with SIGINT ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def paused_at(moment):
    process = subprocess.Popen(
        [WIKIFLOW, *PAUSING],
        env={"PAUSE_AT": moment},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=allow_interrupts,
    )
    while not os.path.exists("paused"):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)
    return process


def resume(process, site):
    (site / "resume").touch()
    return process.communicate(timeout=PATIENCE)[1]


def assert_untouched(site):
    assert os.listdir("out") == ["rows.tsv"] and os.listdir("tmp") == []
    assert (site / "out/rows.tsv").read_text() == OLD


@pytest.mark.parametrize("moment", MOMENTS)
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_run_and_cleans_up(site, moment, number):
    process = paused_at(moment)
    process.send_signal(number)
    assert process.wait(PATIENCE) == -number
    assert "Traceback" not in process.stderr.read()
    assert_untouched(site)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_run_that_waits_on_a_pipe(site, number):
    command = [WIKIFLOW, "run", "intertime", "-", "-o", "out/rows.tsv", "--overwrite"]
    reading, writing = os.pipe()
    os.write(writing, b"user\ttime\n")
    process = subprocess.Popen(command, stdin=reading, preexec_fn=allow_interrupts)
    wait_until(lambda: not select.select([reading], [], [], 0)[0])
    assert list(site.glob("out/.*"))
    time.sleep(0.2)  # so that it is most likely back in its read
    process.send_signal(number)
    assert process.wait(PATIENCE) == -number
    assert_untouched(site)
    os.close(reading)
    os.close(writing)


@pytest.mark.parametrize("moment", MOMENTS)
def test_after_a_kill_the_next_run_clears_its_own_leftovers(site, moment, table):
    process = paused_at(moment)
    process.kill()
    process.wait()
    assert (site / "out/rows.tsv").read_text() == OLD and os.listdir("tmp") == []
    (leftover,) = site.glob("out/.*")
    (site / "out/.wikiflow-of-another-output").mkdir()
    wikiflow(*PAUSING)
    assert (site / "out/rows.tsv").read_text() == table
    assert not leftover.exists() and (site / "out/.wikiflow-of-another-output").exists()


def test_a_second_run_exits_75_and_spill_is_private(site, table):
    process = paused_at("reduce")
    assert "Another run" in wikiflow(*PAUSING, status=75).stderr
    descriptors = [f"/proc/{process.pid}/fd/{name}" for name in os.listdir(f"/proc/{process.pid}/fd")]
    (spill,) = (os.stat(path) for path in descriptors if os.readlink(path).startswith(str(site / "tmp")))
    assert spill.st_size > ROWS and spill.st_nlink == 0 and spill.st_mode & 0o077 == 0
    resume(process, site)
    assert process.returncode == 0 and (site / "out/rows.tsv").read_text() == table


def test_a_file_written_meanwhile_is_not_replaced(site):
    process = paused_at("map")
    (site / "out/rows.tsv").write_text("someone else's")
    assert "Something else wrote" in resume(process, site)
    assert (site / "out/rows.tsv").read_text() == "someone else's"


def rotate(path):
    path.rename(path.with_name(".a.tsv.1"))
    path.write_text("user\ttime\n")


def truncate(path):
    os.truncate(path, 1000)


def truncate_and_refill(path):
    path.write_bytes(path.read_bytes().replace(b"u", b"v") + b"v1\t2000000000\n")


def append(path):
    with path.open("a") as file:
        file.write("late\t2000000000\n")


@pytest.mark.parametrize("moment", MOMENTS)
@pytest.mark.parametrize("change", [rotate, truncate, truncate_and_refill, append, os.unlink])
def test_an_input_that_changes_gives_the_right_rows_or_a_reason(site, table, moment, change):
    process = paused_at(moment)
    change(site / "in/a.tsv")
    stderr = resume(process, site)
    if change is append or moment == "reduce" or (moment == "map" and change in (rotate, os.unlink)):
        assert process.returncode == 0 and (site / "out/rows.tsv").read_text() == table
    else:
        assert process.returncode == 1 and "in/a.tsv was" in stderr and "during the run" in stderr
        assert_untouched(site)


@pytest.mark.parametrize(
    ("folder", "options", "message"),
    [
        ("tmp", "size=1m", "Can't spill to tmp: No space left"),
        ("tmp", "size=6m", "Can't spill to tmp: No space left"),
        ("out", "size=64k", "Can't write out/rows.tsv: No space left"),
        ("out", "size=5m", "Can't write out/rows.tsv: No space left"),
        ("out", "ro", "Can't write out/rows.tsv: Read-only"),
        ("tmp", "ro", "Can't spill to tmp: Read-only"),
    ],
)
def test_a_full_or_read_only_disk_fails_the_run_and_keeps_the_old_output(folder, options, message):
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if subprocess.run([*private, "mount -t tmpfs none tmp"]).returncode:
        pytest.skip("this user can't mount a tmpfs")
    script = f"""mount -t tmpfs none {folder}; echo old > out/rows.tsv; mount -o remount,{options} {folder}
        {shlex.join([WIKIFLOW, *PAUSING])}; echo $?; find out tmp -mindepth 1; cat out/rows.tsv"""
    done = subprocess.run([*private, script], capture_output=True, text=True)
    assert done.stdout.split() == ["1", "out/rows.tsv", "old"]
    assert message in done.stderr and "Traceback" not in done.stderr


def test_ten_thousand_inputs_need_few_open_files(site):
    (site / "in/a.tsv").unlink()
    for number in range(10_000):
        (site / f"in/{number}.tsv").write_text(f"user\ttime\nu{number % 10}\t{10**9 + number}\n")
    done = wikiflow(
        "run", "intertime", "in", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    )
    assert counters(done) == {"records read": 10_000, "first events": 10, "rows written": 9_990}


def test_the_output_is_synced_before_it_is_renamed(site):
    (site / "hook").mkdir()
    (site / "hook/sitecustomize.py").write_text(
        "import os\n"
        "sync, replace = os.fsync, os.replace\n"
        "os.fsync = lambda fd: (sync(fd), print('sync', os.readlink(f'/proc/self/fd/{fd}')))\n"
        "os.replace = lambda old, new: (replace(old, new), print('rename', old))\n"
    )
    calls = wikiflow(*PAUSING, env={"PYTHONPATH": str(site / "hook")}).stdout.splitlines()
    steps = [(call.split()[0], os.path.basename(call)) for call in calls]
    assert steps == [
        ("sync", "output"),
        ("sync", "record"),
        ("rename", "record"),
        ("rename", "output"),
        ("sync", "out"),
    ]
