"""Nightly batches, run as cron runs them."""

import gzip
import json
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from support import ROOT, wikiflow

from wikiflow.jobs import BUILT_IN

NIGHTLY = """
timezone: Europe/Berlin
jobs:
  named:
    job: join
    input: ["out/{date}/ips.tsv", names.tsv]
    output: out/{date}/named.tsv
    on: ip
  ips:
    job: ipcount
    input: logs/access.log*
    output: out/{date}/ips.tsv
    since: {date}
    until: {date+1}
  gaps:
    config: intertime.yaml
"""


def hit(client, time):
    return f'10.0.0.{client} - - [{time} +0000] "GET / HTTP/1.1" 200 5\n'


@pytest.fixture
def site(tmp_path):
    (tmp_path / "logs").mkdir()
    older = hit(1, "01/Mar/2026:22:59:59") + hit(2, "01/Mar/2026:23:00:00") + hit(2, "02/Mar/2026:05:00:00")
    (tmp_path / "logs/access.log.2.gz").write_bytes(gzip.compress(older.encode()))
    (tmp_path / "logs/access.log.1").write_text(
        hit(3, "02/Mar/2026:22:59:59") + hit(4, "02/Mar/2026:23:00:00")
    )
    (tmp_path / "logs/access.log").write_text("")
    (tmp_path / "names.tsv").write_text("ip\tname\n10.0.0.2\tdesk\n10.0.0.4\tlab\n")
    (tmp_path / "intertime.yaml").write_text("input: logs\noutput: out/gaps.tsv\n")
    (tmp_path / "nightly.yaml").write_text(NIGHTLY)
    return tmp_path


def batch(site, *flags, day="2026-03-02", status=0):
    dated = ["--date", day] if day else []
    return wikiflow("batch", site / "nightly.yaml", *dated, *flags, status=status, env={}, cwd="/").stderr


def ran(stderr):
    return [line.split(":")[0] for line in stderr.splitlines() if ": done in" in line]


def test_jobs_run_in_order_on_the_zones_day_and_only_when_something_changed(site):
    assert ran(batch(site)) == ["ips", "named", "gaps"]
    assert (site / "out/2026-03-02/ips.tsv").read_text() == "ip\tcount\n10.0.0.2\t2\n10.0.0.3\t1\n"
    assert (site / "out/2026-03-02/named.tsv").read_text() == "ip\tcount\tname\n10.0.0.2\t2\tdesk\n"
    assert ran(batch(site, "--workers", 1)) == [] and batch(site, "-q") == ""
    (site / "names.tsv").write_text("ip\tname\n10.0.0.3\thall\n")
    assert ran(batch(site)) == ["named"]
    (site / "intertime.yaml").write_text("input: logs\noutput: out/gaps.tsv\nlabel: web\n")
    (site / "out/2026-03-02/named.tsv").unlink()
    assert ran(batch(site)) == ["named", "gaps"]


def test_a_failure_skips_only_what_depends_on_it(site):
    (site / "nightly.yaml").write_text(NIGHTLY.replace("job: ipcount", "job: ipcount\n    min_rows: 3"))
    stderr = batch(site, status=1)
    assert ran(stderr) == ["gaps"] and "min_rows is 3" in stderr and "named: skipped" in stderr
    assert not list(site.glob("out/2026-03-02/*"))
    (site / "nightly.yaml").write_text(NIGHTLY)
    assert ran(batch(site)) == ["ips", "named"]


def test_a_backfill_covers_each_day(site):
    batch(site, "--from", "2026-03-02", "--to", "2026-03-03", day=None)
    assert (site / "out/2026-03-03/named.tsv").read_text() == "ip\tcount\tname\n10.0.0.4\t1\tlab\n"
    assert (site / "out/2026-03-02/named.tsv").exists()


def test_the_date_is_yesterday(site):
    (site / "nightly.yaml").write_text(
        "jobs:\n- {job: ipcount, input: logs, output: 'out/{date:%Y/%j}.tsv'}\n"
    )
    days = [datetime.now(UTC)]
    batch(site, day=None)
    days.append(datetime.now(UTC))
    assert any((site / f"out/{day - timedelta(1):%Y/%j}.tsv").exists() for day in days)


def test_rotated_away_logs_never_replace_a_good_day(site):
    batch(site)
    good = (site / "out/2026-03-02/ips.tsv").read_text()
    (site / "logs/access.log.2.gz").unlink()
    assert "rotated away" in batch(site, status=1)
    (site / "logs/access.log.1").rename(site / "kept")
    (site / "logs/access.log").write_text(hit(9, "09/Mar/2026:10:00:00"))
    assert "window is empty" in batch(site, status=1)
    (site / "logs/access.log").write_text("")
    assert "no records" in batch(site, status=1)
    assert (site / "out/2026-03-02/ips.tsv").read_text() == good
    (site / "kept").rename(site / "logs/access.log.1")
    batch(site, "--allow-partial")
    assert (site / "out/2026-03-02/ips.tsv").read_text() == "ip\tcount\n10.0.0.3\t1\n"


def test_losing_logs_from_before_the_window_is_no_loss(site):
    batch(site, day="2026-03-03")
    (site / "logs/access.log.2.gz").unlink()
    assert "ips" in ran(batch(site, day="2026-03-03"))


def test_a_file_that_wikiflow_did_not_write_is_left_alone(site):
    batch(site)
    (site / "out/gaps.tsv").write_text("edited by hand")
    assert "didn't write it" in batch(site, status=1)
    assert (site / "out/gaps.tsv").read_text() == "edited by hand"


def test_check_finds_faults_and_runs_nothing(site):
    assert "named: ready" in batch(site, "--check")
    (site / "intertime.yaml").write_text("input: names.tsv\noutput: out/gaps.tsv\n")
    shutil.rmtree(site / "logs")
    stderr = batch(site, "--check", status=1)
    assert "no input file matches" in stderr and "no timestamp column" in stderr
    assert not (site / "out").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("on: ip", "onn: ip", "job named: join has no option 'onn'"),
        ("timezone:", "timezon:", "Did you mean 'timezone'"),
        ("Europe/Berlin", "Berlin", "time zone"),
        ("logs/access.log*", "out/{date}/named.tsv", "its own output"),
        ("out/{date}/named.tsv", "out/gaps.tsv", "writes"),
        ("{date+1}", "{date}", "{date+1}"),
    ],
)
def test_a_wrong_batch_runs_nothing(site, old, new, message):
    (site / "nightly.yaml").write_text(NIGHTLY.replace(old, new))
    assert message in batch(site, status=2)
    assert not (site / "out").exists()


def test_a_counter_can_have_a_maximum(site):
    def run(limit, status):
        (site / "job.yaml").write_text(f"input: logs\noutput: gaps.tsv\nmax_counter: {{{limit}}}\n")
        return wikiflow("run", "intertime", "-c", site / "job.yaml", status=status).stderr

    assert "'first_events' is 4" in run("first_events: 3", 1)
    assert "Did you mean 'bad records'" in run("bad recods: 0", 2)
    assert not (site / "gaps.tsv").exists()
    run("first events: 4", 0)


def test_if_changed_watches_a_programs_modules_and_named_files(site):
    (site / "helper.py").write_text("ROWS = 1\n")
    (site / "mine.py").write_text(
        "import helper, wikiflow\n"
        "def build(flow, inputs, options):\n"
        "    return wikiflow.Step(inputs.source(), mapper=lambda batch: batch.head(helper.ROWS))\n"
    )
    (site / "skip.txt").write_text("10.0.0.1\n")
    mine = ["run", "mine.py", "names.tsv", "-o", "mine.tsv", "--if-changed"]
    counted = ["run", "ipcount", "logs", "--excludes", "skip.txt", "-o", "ips.tsv", "--if-changed"]
    for command, changed, text in [(mine, "helper.py", "ROWS = 20\n"), (counted, "skip.txt", "10.0.0.22\n")]:
        assert "done" in wikiflow(*command, cwd=site).stderr
        assert "up to date" in wikiflow(*command, cwd=site).stderr
        (site / changed).write_text(text)
        assert "done" in wikiflow(*command, cwd=site).stderr


@pytest.mark.parametrize(
    "program",
    [
        "def build(flow, inputs, options):\n"
        "    from helper import NAME\n"
        "    return wikiflow.Step(inputs.source(), mapper=lambda rows: rows.rename({'name': NAME}))\n",
        "def mapper(key, line):\n    yield helper.NAME, line\nwikiflow.run(mapper)\n",
    ],
)
def test_each_program_of_a_batch_gets_the_modules_beside_it(site, program):
    for name in ("first", "second"):
        (site / name).mkdir()
        (site / name / "helper.py").write_text(f"NAME = {name!r}\n")
        (site / name / "job.py").write_text(f"import helper, wikiflow\n{program}")
    jobs = (f"  {n}: {{job: {n}/job.py, input: names.tsv, output: {n}.tsv}}\n" for n in ("first", "second"))
    (site / "nightly.yaml").write_text("jobs:\n" + "".join(jobs))
    batch(site)
    assert "first" in (site / "first.tsv").read_text() and "second" in (site / "second.tsv").read_text()


def test_a_kill_between_the_record_and_the_output_confuses_nothing(site):
    command = ["run", "intertime", "logs", "-o", "gaps.tsv", "--if-changed"]
    wikiflow(*command, cwd=site)
    old = (site / "gaps.tsv").read_text()
    (site / "hook").mkdir()
    (site / "hook/sitecustomize.py").write_text(
        "import os, sys\n"
        "sys.addaudithook(lambda event, args: event == 'os.rename' and str(args[1]).endswith('.tsv')"
        " and os.kill(os.getpid(), 9))\n"
    )
    wikiflow(*command, "--label", "x", cwd=site, env={"PYTHONPATH": str(site / "hook")}, status=-9)
    assert json.loads((site / "gaps.tsv.run.json").read_text())["options"]["label"] == "x"
    assert (site / "gaps.tsv").read_text() == old
    assert json.loads(wikiflow("show", "gaps.tsv", "--json", cwd=site).stdout)["options"]["label"] is None
    assert "up to date" in wikiflow(*command, cwd=site).stderr
    assert "done" in wikiflow(*command, "--label", "x", cwd=site).stderr
    assert (site / "gaps.tsv").read_text().endswith("\tx\n")


def test_init_gives_a_crontab_line_that_works_silently(tmp_path):
    home = tmp_path / "my stats"
    (home / "conf").mkdir(parents=True)
    (home / "conf/sessions.yaml").write_text("input: ../datasets/history.xml.bz2\ncutoff: 2h\n")
    assert "Kept your" in wikiflow("init", home).stderr
    assert "2h" in (home / "conf/sessions.yaml").read_text()
    command = (home / "crontab").read_text().splitlines()[-1].split(" ", 5)[5]
    done = subprocess.run(
        ["/bin/sh", "-c", command], env={}, cwd="/", stdin=subprocess.DEVNULL, capture_output=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert len(list(home.glob("out/**/*.run.json"))) >= 3


@pytest.mark.parametrize("job", sorted(set(BUILT_IN)))
def test_each_job_runs_on_its_sample(job):
    assert len(wikiflow("run", job, cwd=ROOT).stdout.splitlines()) > 5


def test_the_samples_are_what_their_script_writes(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/make_datasets.py", tmp_path], check=True)
    made, kept = (
        {p.relative_to(d): p.read_bytes() for p in d.rglob("*.*")} for d in (tmp_path, ROOT / "datasets")
    )
    assert made == kept
