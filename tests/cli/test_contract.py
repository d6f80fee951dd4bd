"""What the command line promises, whatever the job."""

import json
import os
import pty
import select
import stat
import subprocess
import termios
import threading
import time
from datetime import UTC, datetime

import pytest
from support import PATIENCE, WIKIFLOW, counters, wikiflow

import wikiflow as library
from wikiflow.jobs import BUILT_IN

EVENTS = "user_id\tpage_id\ttimestamp\n1\t5\t20200101000000\n1\t6\t20200101000100\n2\t5\t20200101000300\n"
BY_USER = "user_id\ttimestamp\tintertime\n1\t2020-01-01T00:01:00Z\t60\n"
BY_PAGE = "page_id\ttimestamp\tintertime\n5\t2020-01-01T00:03:00Z\t180\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "events.tsv").write_text(EVENTS)
    (tmp_path / "conf").mkdir()
    return tmp_path


def run(*arguments, **keywords):
    return wikiflow("run", "intertime", *arguments, **keywords)


def test_data_goes_to_stdout_and_counters_to_stderr():
    done = run("events.tsv")
    assert done.stdout == BY_USER
    assert counters(done) == {"records read": 3, "first events": 2, "rows written": 1}
    assert run("events.tsv", "-q").stderr == ""


def test_help_lists_the_jobs_without_loading_polars():
    assert [line.split()[0] for line in wikiflow("jobs").stdout.splitlines()] == list(BUILT_IN)
    assert wikiflow("--version").stdout == f"wikiflow {library.__version__}\n"
    for arguments in (["--help"], ["run", "--help"], ["jobs"]):
        imports = wikiflow(*arguments, env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}).stderr
        assert "click" in imports and "polars" not in imports


def test_the_default_config_is_named_and_only_used_with_no_input(folder):
    (folder / "conf/intertime.yaml").write_text("Input: ../events.tsv\ndim: PAGE\nmax-bad:\n")
    done = run()
    assert done.stdout == BY_PAGE and "conf/intertime.yaml" in done.stderr
    assert run("--dim", "user").stdout == BY_USER
    assert run("events.tsv").stdout == BY_USER
    assert run("events.tsv", "-c", "conf/intertime.yaml").stdout == BY_PAGE


def test_a_configs_paths_are_relative_to_it_and_take_dates(folder):
    (folder / "a [b]").mkdir()
    (folder / "a [b]/2020.tsv").write_text(EVENTS)
    (folder / "a [b]/job.yaml").write_text(
        "input: '{date:%Y}*'\noutput: out/{date+1}.tsv\nsince: {date}\nlabel: 007\n"
    )
    run("-c", folder / "a [b]/job.yaml", "--date", "2020-01-01", cwd="/")
    assert (folder / "a [b]/out/2020-01-02.tsv").read_text().endswith("\t60\t007\n")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("dimm: user", "Did you mean 'dim'"),
        ("dim: users", "expected one of user, page"),
        ("dim: user\ndim: page", "line 2: 'dim' is given twice"),
        ("dim: [user, page]", "expected one value"),
        ("- dim", "name: value"),
        ("a:\n\tb: c", "line 2"),
        ("job: ipcount", "for the job ipcount"),
        ("memory: 1K", "at least 128M"),
        ("label: !!python/object/apply:os.system ['touch hacked']", "expected one value"),
        ("a: " + "[" * 100_000, "nest"),
        ("a: " + "[" * 40 + "]" * 40, "deeper than the limit"),
        ("a: &a [*a]", "limit"),
        ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20)), "aliases"),
        ("#" * 5_000_000, "limit of 4 MB"),
    ],
    ids=lambda text: text[:20],
)
def test_a_wrong_config_is_explained(folder, config, message):
    (folder / "job.yaml").write_text(config)
    stderr = run("events.tsv", "-c", "job.yaml", status=2, timeout=PATIENCE).stderr
    assert message in stderr and "job.yaml" in stderr and "Traceback" not in stderr
    assert not (folder / "hacked").exists()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["run", "intertimes", "events.tsv"], 2, "Did you mean 'intertime'"),
        (["intertime"], 2, "wikiflow run intertime"),
        (["run", "intertime"], 2, "needs an INPUT"),
        (["run", "intertime", "events.tsv", "--dimm", "user"], 2, "--dim"),
        (["run", "intertime", "events.tsv", "--since", "soon"], 2, "--since 'soon'"),
        (["run", "intertime", "events.tsv", "-o", "events.tsv", "--overwrite"], 2, "also an input"),
        (["run", "intertime", "events.tsv", "-o", ".", "--overwrite"], 2, "also an input"),
        (["run", "intertime", "events.tsv", "*.gz"], 1, "no input file matches"),
        (["run", "intertime", "events.tsv", "--tmp-dir", "absent"], 1, "--tmp-dir"),
    ],
)
def test_mistakes_get_a_message_and_a_status(folder, arguments, status, message):
    stderr = wikiflow(*arguments, status=status).stderr
    assert message in stderr and "Traceback" not in stderr
    assert (folder / "events.tsv").read_text() == EVENTS


def test_an_output_is_replaced_only_when_asked_and_keeps_its_mode(folder):
    (folder / "out.tsv").write_text("mine")
    (folder / "out.tsv").chmod(0o600)
    assert "--overwrite" in run("events.tsv", "-o", "out.tsv", status=2).stderr
    assert (folder / "out.tsv").read_text() == "mine"
    run("events.tsv", "-o", "out.tsv", "--overwrite")
    assert (folder / "out.tsv").read_text() == BY_USER
    assert stat.S_IMODE((folder / "out.tsv").stat().st_mode) == 0o600


def test_a_folder_of_the_users_is_never_replaced(folder):
    (folder / "conf/precious").write_text("mine")
    assert "never replaced" in run("events.tsv", "-o", "conf", "--overwrite", status=2).stderr
    assert (folder / "conf/precious").exists()


@pytest.mark.parametrize("bad", ["1\t5\n", "1\t5\t20200230000000\n"])
def test_a_bad_record_publishes_nothing_unless_allowed(folder, bad):
    (folder / "events.tsv").write_text(EVENTS + bad)
    stderr = run("events.tsv", "-o", "conf/out.tsv", "--tmp-dir", "conf", status=1).stderr
    assert "events.tsv, line 5" in stderr and os.listdir("conf") == []
    run("events.tsv", "--max-bad", "24%", status=1)
    for limit in ("1", "25%"):
        done = run("events.tsv", "--max-bad", limit)
        assert done.stdout == BY_USER and counters(done)["bad records"] == 1


def test_devices_fifos_and_symlinks_are_written_through(folder):
    run("events.tsv", "-o", "/dev/null")
    assert stat.S_ISCHR(os.stat("/dev/null").st_mode) and not os.path.exists("/dev/null.run.json")
    assert run("events.tsv", "-o", "/dev/stdout").stdout == BY_USER
    assert "No space left" in run("events.tsv", "-o", "/dev/full", status=1).stderr

    os.mkfifo("fifo")
    received = []
    reader = threading.Thread(target=lambda: received.append((folder / "fifo").read_text()), daemon=True)
    reader.start()
    run("events.tsv", "-o", "fifo")
    reader.join(PATIENCE)
    assert received == [BY_USER] and (folder / "fifo").is_fifo()

    (folder / "latest.tsv").symlink_to("conf/real.tsv")
    run("events.tsv", "-o", "latest.tsv")
    assert (folder / "latest.tsv").is_symlink() and (folder / "conf/real.tsv").read_text() == BY_USER


def test_head_ends_a_run_quietly(folder):
    (folder / "many.tsv").write_text("user\ttime\n" + "".join(f"a\t{10**9 + n}\n" for n in range(400_000)))
    script = f"set -o pipefail; {WIKIFLOW} run intertime many.tsv | head -1"
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "user\ttimestamp\tintertime\n", "")


def test_a_progress_bar_shows_only_on_a_terminal(folder):
    (folder / "slow.py").write_text(
        "import time, wikiflow\n"
        "def build(flow, inputs, options):\n"
        "    return wikiflow.Step(inputs.source(), mapper=lambda batch: time.sleep(0.3) or batch)\n"
    )
    (folder / "many.tsv").write_text("n\tm\n" + "1234567\t1\n" * 400_000)
    arguments = ["run", "slow.py", "many.tsv", "-o", "/dev/null", "--memory", "128M"]
    terminal, child = pty.openpty()
    termios.tcsetwinsize(child, (24, 100))
    subprocess.run([WIKIFLOW, *arguments], stderr=child, check=True)
    assert b"reading:" in os.read(terminal, 1 << 16)
    assert "reading" not in wikiflow(*arguments).stderr


def test_a_users_job_declares_its_options_and_gets_its_traceback(folder):
    (folder / "mine.py").write_text(
        "from dataclasses import dataclass\n"
        "import wikiflow\n"
        "@dataclass\n"
        "class Options:\n"
        "    parts: int = wikiflow.option(1, 'How many parts.')\n"
        "def build(flow, inputs, options):\n"
        "    return wikiflow.Step(inputs.source('page_id'), mapper=lambda b: b.head(2 // options.parts))\n"
    )
    assert "How many parts." in wikiflow("run", "mine.py", "--help").stdout
    assert wikiflow("run", "mine.py", "events.tsv", "--parts", 2).stdout == "page_id\n5\n"
    stderr = wikiflow("run", "mine.py", "events.tsv", "--parts", 0, status=1).stderr
    assert 'mine.py", line 7' in stderr and "ZeroDivisionError" in stderr and "tasks.py" not in stderr


def test_run_job_gives_typed_frames_and_counters(folder):
    result = library.run_job("intertime", folder / "events.tsv", dim="page", workers=1)
    assert result.counters["rows written"] == 1
    assert result.to_polars()["intertime"].to_list() == [180]
    assert result.to_pandas()["timestamp"][0].isoformat() == "2020-01-01T00:03:00+00:00"
    path = result.path
    del result
    assert not os.path.exists(path)
    library.run_job("intertime", ["events.tsv"], "out.tsv", since=datetime(2020, 1, 1, tzinfo=UTC))
    assert (folder / "out.tsv").read_text() == BY_USER
    with pytest.raises(library.WikiflowError, match="Did you mean 'dim'"):
        library.run_job("intertime", "events.tsv", dims="page")


def test_a_run_record_describes_the_run_and_hides_credentials(folder):
    run("events.tsv", "-o", "out/gaps.tsv", "--label", "s3://AKIA:hunter2@bucket/x?Signature=hunter3")
    text = (folder / "out/gaps.tsv.run.json").read_text()
    record = json.loads(text)
    assert "hunter" not in text
    assert record["format_version"] == 1 and record["rows"] == 1 and record["options"]["dim"] == "user"
    assert record["inputs"][0]["size"] == len(EVENTS) and record["peak_memory_bytes"] > 20 << 20
    assert "events.tsv" in wikiflow("show", "out/gaps.tsv").stdout
    assert counters(run("out", "out/*"))["records read"] == 1
    assert "no run record" in wikiflow("show", "events.tsv", status=1).stderr


def test_a_non_blocking_standard_input_is_read_to_its_end():
    reading, writing = os.pipe()
    os.set_blocking(reading, False)
    command = [WIKIFLOW, "run", "intertime", "-", "-q"]
    with subprocess.Popen(command, stdin=reading, stdout=subprocess.PIPE, text=True) as process:
        with open(writing, "w", buffering=1) as pipe:
            first, _, rest = EVENTS.partition("1\t6")
            pipe.write(first)
            while select.select([reading], [], [], 0)[0] and process.poll() is None:
                time.sleep(0.01)
            time.sleep(0.3)  # so that it finds the pipe empty
            pipe.write("1\t6" + rest)
        assert process.communicate()[0] == BY_USER
    os.close(reading)


def test_a_non_blocking_standard_output_gets_every_row(folder):
    (folder / "many.tsv").write_text(
        "user_id\ttimestamp\n" + "".join(f"1\t{1600000000 + n}\n" for n in range(20_000))
    )
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    with subprocess.Popen([WIKIFLOW, "run", "intertime", "many.tsv", "-q"], stdout=writing) as process:
        while select.select([], [writing], [], 0)[1] and process.poll() is None:
            time.sleep(0.01)
        os.close(writing)
        time.sleep(0.3)  # so that it finds the pipe full
        with open(reading) as pipe:
            assert len(pipe.readlines()) == 20_000
    assert process.returncode == 0
