"""What keeps a night's run from skipping wrongly, or from replacing what it must not."""

import ast
import os
import re

import pytest
from cron_support import HEAD, MAPPER, RUN, fill, hits
from support import ROOT, counters, wikiflow

from wikiflow import run_job
from wikiflow.jobs import BUILT_IN
from wikiflow.launch.counter_names import counters_of

STORED = """import wikiflow
def build(flow, inputs, options):
    return flow.store(wikiflow.RecordStep(
        inputs.pairs(), mapper=lambda key, line: [(line, 1)], files=["side.txt"], columns={"a": str, "b": int}
    ))
"""


def program(text, *flags):
    return text, ["run", "job/p.py", *flags]


USES = {
    "script": ("m.sh", "", ["stream", "--mapper", "./m.sh"]),
    "piped": ("bin/tool", "", ["stream", "--mapper", "cat|bin/tool"]),
    "on PATH": ("bin/tool", "", ["stream", "--reducer", "tool"]),
    "argument": ("side.txt", "", ["stream", "--mapper", "grep -vx --file=side.txt || true"]),
    "script's module": ("job/lib/h.py", "import lib.h", ["stream", "--mapper", "cat - job/p.py"]),
    "opt": ("side.txt", *program(f"{HEAD}@opt('file', 'side' + '.txt')\n{MAPPER}{RUN}")),
    "additer": (
        "side.txt",
        *program(f"{HEAD}{MAPPER}main(lambda job: job.additer(mapper, opts=[('file', 'side.txt')]))"),
    ),
    "command": ("m.sh", *program(f"{HEAD}run('./m.sh')")),
    "stored": ("side.txt", *program(STORED)),
    "param": ("side.txt", *program(HEAD + MAPPER + RUN, "--param", "stop=side.txt")),
    "file": ("side.txt", *program(HEAD + MAPPER + RUN, "--file", "side.txt")),
    "no __init__": ("job/lib/h.py", *program(f"{HEAD}from lib.h import N\n{MAPPER}{RUN}")),
    "in a task": ("job/lib/deep/g.py", *program(f"{HEAD}{MAPPER}    from lib import h\n{RUN}")),
    "sys.path": (
        "far/f.py",
        *program(f"{HEAD}sys.path.append(os.path.abspath('far'))\nimport f\n{MAPPER}{RUN}"),
    ),
    "linked": ("job/near.py", f"{HEAD}{MAPPER}    import near\n{RUN}", ["run", "link.py"]),
    "itself": ("job/p.py", *program(HEAD + MAPPER + RUN)),
}


@pytest.mark.parametrize(("used", "text", "command"), USES.values(), ids=USES)
def test_a_file_that_a_run_uses_is_watched_and_never_replaced(tmp_path, used, text, command):
    scripts = dict.fromkeys(["m.sh", "bin/tool"], "#!/bin/sh\ncat\n")
    modules = dict.fromkeys(["job/lib/deep/g.py", "job/near.py", "far/f.py"], "N = 1\n")
    fill(tmp_path, {"in.txt": "a\n", "side.txt": "b\n", "job/p.py": text, **scripts, **modules})
    fill(tmp_path, {"job/lib/h.py": "from .deep.g import N\n"})
    (tmp_path / "link.py").symlink_to("job/p.py")
    for script in scripts:
        (tmp_path / script).chmod(0o755)

    def run(*flags, status=0):
        path = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
        return wikiflow(*command, "in.txt", *flags, cwd=tmp_path, env=os.environ | path, status=status).stderr

    assert "done" in run("-o", "out", "--if-changed")
    fill(tmp_path, {"job/unused/other.py": ""})
    assert "up to date" in run("-o", "out", "--if-changed")
    edited = (tmp_path / used).read_text() + "\n# edited\n"
    fill(tmp_path, {used: edited})
    assert "done" in run("-o", "out", "--if-changed")
    assert "also an input" in run("-o", used, "--overwrite", status=2)
    assert (tmp_path / used).read_text() == edited


def test_a_word_that_happens_to_name_the_output_is_no_input(tmp_path):
    fill(tmp_path, {"in.txt": "errors\n"})
    command = ["stream", "in.txt", "--mapper", "grep errors", "--param", "name=errors", "-o", "errors"]
    wikiflow(*command, cwd=tmp_path)
    assert "up to date" in wikiflow(*command, "--if-changed", cwd=tmp_path).stderr
    wikiflow(*command, "--overwrite", cwd=tmp_path)


def test_a_function_with_no_file_is_never_skipped(tmp_path):
    fill(tmp_path, {"in.txt": "a\tb\n1\t2\n"})
    for build in (lambda flow, inputs, options: inputs.source(), lambda flow, inputs, _: inputs.source("a")):
        assert not run_job(build, tmp_path / "in.txt", tmp_path / "out.tsv", if_changed=True).skipped


def test_configs_and_files_that_options_name_are_never_replaced(tmp_path):
    files = {"a.log": hits((1, 1)), "ex.txt": "10.0.0.9\n", "c.yaml": "input: a.log\nexcludes: ex.txt\n"}
    files["b.yaml"] = "jobs: {ips: {job: ipcount, config: c.yaml, output: b.yaml}}"
    fill(tmp_path, files)
    for output in ("ex.txt", "c.yaml"):
        done = wikiflow("run", "ipcount", "-c", "c.yaml", "-o", output, "--overwrite", cwd=tmp_path, status=2)
        assert "also an input" in done.stderr
    assert "also an input" in wikiflow("batch", "b.yaml", "--overwrite", cwd=tmp_path, status=1).stderr
    assert {name: (tmp_path / name).read_text() for name in files} == files


def test_programs_of_a_batch_do_not_share_a_package_with_no_init(tmp_path):
    for name in "ab":
        text = "from lib import h\ndef build(flow, inputs, options):\n    return inputs.source(h.N)\n"
        fill(tmp_path, {f"{name}/lib/h.py": f"N = {name!r}", f"{name}/p.py": text})
    jobs = "".join(f"  {n}: {{job: {n}/p.py, input: in.tsv, output: {n}.tsv}}\n" for n in "ab")
    fill(tmp_path, {"in.tsv": "a\tb\n1\t2\n", "b.yaml": f"jobs:\n{jobs}"})
    wikiflow("batch", "b.yaml", cwd=tmp_path)
    assert (tmp_path / "b.tsv").read_text() == "b\n2\n"


class TestLostLogs:
    @pytest.fixture
    def run(self, tmp_path):
        logs = {
            "w1/access.log.2": hits((1, 0)),
            "w1/access.log.1": hits((1, 9)),
            "w1/access.log": hits((1, 23)),
        }
        fill(tmp_path, logs | {"w2/access.log.1": hits((2, 5), (2, 6)), "w2/access.log": hits((2, 20))})
        window = ["--since", "2026-03-02", "--until", "2026-03-03", "-o", "out.tsv", "--overwrite"]
        return lambda job, *flags, status=0: wikiflow(
            "run", job, "w*/access.log*", *window, *flags, cwd=tmp_path, status=status
        )

    @pytest.mark.parametrize("lost", ["w2/access.log.1", "w1/access.log.1"])
    def test_a_hole_in_the_window(self, run, tmp_path, lost):
        assert not [name for name in counters(run("ipcount")) if "window" in name]
        good = (tmp_path / "out.tsv").read_text()
        fill(tmp_path, {lost: ""})
        assert "had 6" in run("ipcount", status=1).stderr
        run("ipcount", "--exclude", "10.0.0.9", status=1)
        assert (tmp_path / "out.tsv").read_text() == good
        run("ipcount", "--allow-partial")

    def test_events_lost_within_a_session(self, run, tmp_path):
        run("sessions", "--cutoff", "2d")
        fill(tmp_path, {"w1/access.log.1": ""})
        assert "had 6" in run("sessions", "--cutoff", "2d", status=1).stderr

    @pytest.mark.parametrize("added", ["", "# restored\n"])
    def test_a_restored_output_is_guarded_too(self, run, tmp_path, added):
        run("ipcount")
        fill(tmp_path, {"out.tsv": (tmp_path / "out.tsv").read_text() + added, "w1/access.log.2": ""})
        assert "rotated away" in run("ipcount", status=1).stderr
        (tmp_path / "out.tsv").unlink()
        run("ipcount")

    def test_other_options_and_a_log_that_grew_are_no_loss(self, run, tmp_path):
        run("ipcount")
        fill(tmp_path, {"w2/access.log": hits((2, 20), (3, 21))})
        run("ipcount", "--exclude", "10.0.0.1", "--top", 1)
        run("sessions")
        fill(tmp_path, {"w2/access.log": hits((2, 20), (3, 21), (3, 22))})
        run("sessions", "--cutoff", "2d")
        fill(tmp_path, {"w1/access.log.2": ""})
        run("sessions", "--cutoff", "3d", status=1)


def batch_of(folder, settings, *flags, status=0):
    fill(folder, {"b.yaml": f"timezone: America/New_York\njobs:\n  ipcount: {{input: a.log, {settings}}}\n"})
    return wikiflow("batch", folder / "b.yaml", "--date", "2026-03-02", *flags, status=status).stderr


@pytest.mark.parametrize(
    "typo",
    [
        "{yesterday}",
        "{date-1d}",
        "{DATE}",
        "{ date }",
        "{date",
        "{{date}}",
        "{%Y}",
        "{date:YYYY-MM}",
        "{d}/x",
    ],
)
def test_a_mistyped_date_is_refused(tmp_path, typo):
    assert "{date+1}" in batch_of(tmp_path, f"output: 'out/{typo}.tsv'", "--check", status=2)


def test_other_braces_are_data(tmp_path):
    folder = tmp_path / "{site}"
    fill(
        folder,
        {
            "a.log": hits((1, 1)),
            "p.py": f"{HEAD}{MAPPER}main(lambda job: job.additer(mapper), "
            "lambda program: program.addopt('output', 'p-{date}.tsv'))",
        },
    )
    batch_of(folder, """output: '{1,2}-{date:%Y/%m}.tsv', format: '%h %l %u %t "%{Date}i" %>s %b'""")
    assert (folder / "{1,2}-2026/03.tsv").exists()
    wikiflow("stream", folder / "a.log", "--mapper", "awk '{ print }' # ${DATE}", "--param", "t={day}")
    assert "{DATE}" in wikiflow("run", "ipcount", folder / "a.log", "--label", "{DATE}", status=2).stderr
    wikiflow("run", "p.py", "a.log", "--date", "2026-03-02", cwd=folder)
    assert (folder / "p-2026-03-02.tsv").exists()


@pytest.mark.parametrize("zone", [" +0000", ""])
def test_days_are_the_batchs_and_times_with_no_zone_stay_utc(tmp_path, zone):
    log = hits((1, 4), (2, 5)) + hits((2, 4), (3, 5), day=3)
    fill(tmp_path, {"a.log": log.replace(" +0000", zone)})
    batch_of(tmp_path, "output: out.tsv, by: day, since: '{date}', until: '{date+1}'")
    assert (tmp_path / "out.tsv").read_text() == "day\tip\tcount\n2026-03-02\t10.0.0.2\t2\n"


@pytest.mark.parametrize(
    ("limit", "status"),
    [
        ("malformed=0", 1),
        ("Malformed lines=1", 0),
        ("bad=0", 2),
        ("first events=0", 2),
        ("skipped: notices=0", 0),
        ("excluded by 10.0.0.1=0", 1),
        ("excluded by 10.0.0.2=0", 2),
    ],
)
def test_a_built_in_jobs_counters_are_known(tmp_path, limit, status):
    fill(tmp_path, {"a.log": hits(*[(1, 1)] * 20) + "damaged\n"})
    flags = ["--exclude", "10.0.0.1", "--max-counter", limit]
    wikiflow("run", "ipcount", "a.log", *flags, cwd=tmp_path, status=status)


def test_a_programs_counter_may_never_rise(tmp_path):
    fill(tmp_path, {"in.txt": "a\n", "p.py": f"{HEAD}{MAPPER}    Counter('errors 4xx', 'web').incr()\n{RUN}"})
    for limit, status in [("web: errors 5xx=0", 0), ("web: errors 4xx=0", 1), ("errors 4xx=0", 1)]:
        wikiflow("run", "p.py", "in.txt", "--max-counter", limit, cwd=tmp_path, status=status)


def test_the_list_of_counters_is_complete():
    for job in BUILT_IN:
        raised = run_job(job, config=ROOT / f"conf/{job}.yaml").counters
        assert {name for name in raised if not name.startswith("excluded by")} <= set(counters_of(job))
    known = {name for job in BUILT_IN for name in counters_of(job)}
    for file in [*ROOT.glob("wikiflow/jobs/**/*.py"), *ROOT.glob("wikiflow/formats/**/*.py")]:
        text = file.read_text()
        constants = dict(re.findall(r'^(\w+) = "(.*)"$', text, re.MULTILINE))
        for call in (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call)):
            place = {"count": 0, "where": 2, "records.drop": 1}.get(ast.unparse(call.func), 9)
            for name in call.args[place : place + 1] if file.parent.name != "records" else ():
                value = getattr(name, "value", None) or constants.get(ast.unparse(name))
                assert not isinstance(value, str) or value in known, file


@pytest.mark.parametrize("name", ["bots", "conf/bots", "elsewhere.txt"])
def test_a_file_is_no_rule(tmp_path, name):
    fill(tmp_path, {"a.log": hits((1, 1)), "bots": "", "conf/bots": "", "10.0.0.1": ""})
    command = ["run", "ipcount", "a.log", "--exclude"]
    assert "--excludes" in wikiflow(*command, name, cwd=tmp_path, status=2).stderr
    wikiflow(*command, "10.0.0.1", "--exclude", "bots.", cwd=tmp_path)
