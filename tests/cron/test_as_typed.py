"""Configs, parameters and outputs as operators type them, run from any working folder."""

import json
import os

import pytest
from cron_support import HEAD, MAPPER, RUN, fill, hits
from support import ROOT, wikiflow

FILTER = f"""{HEAD}
class M:
    def __call__(self, key, line):
        if line not in open(self.params["stop"]).read().split():
            yield line, self.params["lang"]
def starter(program):
    if path := program.delopt("excludes"):
        program.addopt("file", path)
        program.addparam("stop", os.path.basename(path))
main(lambda job: job.additer(M), starter)
"""
STARTER = f"""{HEAD}
class M:
    def __call__(self, key, line):
        yield line, self.params["seen"]
def starter(p):
    p.getopt("output")
    p.addparam("seen", f"{{p.delopt('label')}} {{p.getopt('sample')}} {{p.getopt('date')}}")
main(lambda job: job.additer(M), starter)
"""


def test_free_text_is_recorded_only_if_harmless(tmp_path):
    fill(tmp_path, {"in.txt": "a\n", "a.log": hits((1, 1))})
    secrets = ['db={"password": "hush"}', "DB_PW=hush", "pg=postgres://u:123/hush@h/db", "key=hush"]
    secrets += ["licenseKey=hush", "pass1=hush", "dsn=u:hush@tcp(db)/x", "x=hush2", "pg://u:hush@h?a=b"]
    plain = ["n=3", "on=true", "day=2026-03-02", "stop=in.txt", "lang=en"]
    flags = [word for setting in secrets + plain for word in ("--param", setting)]
    commands = ["--mapper", "cat # -u bob:hush", "--reducer", "P=hush cat", "-D", "a.b={'k':'hush'}"]
    wikiflow("stream", "in.txt", "-o", "out", *flags, *commands, cwd=tmp_path)
    record = (tmp_path / "out.run.json").read_text()
    options = json.loads(record)["options"]
    assert "hush" not in record
    assert list(map("=".join, options["param"][len(secrets) :])) == plain
    assert (options["mapper"], options["key_fields"]) == ("cat ***", 1)


def test_a_programs_options_are_free_text_and_a_built_ins_are_not(tmp_path):
    program = "from dataclasses import dataclass\n@dataclass\nclass Options:\n    db: str = 'u:hush@h'\n"
    program += "def build(flow, inputs, options):\n    return inputs.source()\n"
    fill(tmp_path, {"p.py": program, "in.tsv": "user_id\tb\n1\t2\n", "in2.tsv": "user_id\tc\n1\t2\n"})
    wikiflow("run", "p.py", "in.tsv", "-o", "p.tsv", cwd=tmp_path)
    assert 'db: "***"' in wikiflow("show", "p.tsv", cwd=tmp_path).stdout
    wikiflow("run", "join", "in.tsv", "in2.tsv", "--on", "user_id", "-o", "j.tsv", cwd=tmp_path)
    assert "user_id" in wikiflow("show", "j.tsv", cwd=tmp_path).stdout


def test_allow_empty_does_not_lose_a_day(tmp_path):
    fill(tmp_path, {"a.log": hits((1, 1))})
    command = ["run", "ipcount", "a.log", "--since", "2026-03-02", "--if-changed", "--allow-empty", "-o"]
    wikiflow(*command, "day.tsv", cwd=tmp_path)
    fill(tmp_path, {"a.log": ""})
    assert "--allow-partial" in wikiflow(*command, "day.tsv", cwd=tmp_path, status=1).stderr
    assert "10.0.0.1" in (tmp_path / "day.tsv").read_text()
    wikiflow(*command, "first.tsv", cwd=tmp_path)
    wikiflow(*command, "day.tsv", "--allow-partial", cwd=tmp_path)


def test_parameters_and_commands_name_files_beside_the_config(tmp_path):
    batch = """
    defaults: {input: in.txt}
    jobs:
      a: {job: f.py, output: a.tsv, param: {stop: "o/{date}.txt", lang: en}}
      b: {job: f.py, output: b.tsv, opt: {excludes: stop.txt}, param: {lang: en}}
      c: {job: stream, output: c.tsv, mapper: "grep -vf 'o/{date}.txt' | ./up.sh"}
      d: {job: f.py, output: d.tsv, param: {stop: stop.txt, lang: en}}
      stop: {job: stream, output: "o/{date}.txt", mapper: grep a}
    """
    conf = tmp_path / "my conf"
    fill(conf, {"b.yaml": batch, "f.py": FILTER, "in.txt": "a\nb\n", "stop.txt": "a\n", "en": ""})
    fill(conf, {"up.sh": "#!/bin/sh\ntr a-z A-Z\n", "s.yaml": "input: in.txt\nmapper: ./up.sh\n"})
    fill(tmp_path, {"stop.txt": "b\n", "up.sh": ""})
    (conf / "up.sh").chmod(0o755)
    wikiflow("batch", "my conf/b.yaml", "--check", cwd=tmp_path)
    wikiflow("batch", "my conf/b.yaml", cwd=tmp_path)
    assert [(conf / f"{name}.tsv").read_text() for name in "abdc"] == [*["b\ten\n"] * 3, "B\n"]
    assert wikiflow("batch", "my conf/b.yaml", cwd=tmp_path).stderr.count("up to date") == 5
    assert wikiflow("stream", "-c", "my conf/s.yaml", cwd=tmp_path).stdout == "A\nB\n"
    (conf / "stop.txt").unlink()
    wikiflow("batch", "b.yaml", "--check", cwd=conf, status=1)


def test_a_variable_is_watched_and_the_output_in_a_libegg_is_not(tmp_path):
    fill(tmp_path, {"in.txt": "a\n", "p.py": f"{HEAD}{MAPPER}    os.getenv('LANGCODE')\n{RUN}"})
    command = ["run", "p.py", "in.txt", "-o", "out", "--if-changed", "--libegg", "."]
    for code, other, result in [("en", "1", "done"), ("en", "2", "up to date"), ("de", "2", "done")]:
        env = os.environ | {"LANGCODE": code, "OTHER": other}
        assert result in wikiflow(*command, cwd=tmp_path, env=env).stderr


@pytest.mark.parametrize(
    "launch",
    [
        "start p.py -input in.txt -output out -label foo -sample 0.5 -date 2026-03-02",
        "run p.py in.txt -o out --label foo --sample 0.5 --date 2026-03-02",
        "run p.py -c c.yaml --date 2026-03-02",
        "batch b.yaml --date 2026-03-02",
    ],
)
def test_an_option_that_a_starter_reads_is_its_own(tmp_path, launch):
    fill(tmp_path, {"p.py": STARTER, "in.txt": "a\nb\n", "b.yaml": "jobs: [c.yaml]"})
    fill(tmp_path, {"c.yaml": "{job: p.py, input: in.txt, output: out, label: foo, sample: 0.5}"})
    wikiflow(*launch.split(), cwd=tmp_path)
    assert (tmp_path / "out").read_text() == "a\tfoo 0.5 2026-03-02\nb\tfoo 0.5 2026-03-02\n"


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("output: $HOME/x.tsv", "~/"),
        ("output: x-${date}.tsv", "no $"),
        ("output: x-$(date +%F).tsv", "$(date +%F)"),
        ("output: x-%Y-%m-%d.tsv", "%Y is no date"),
        ("output: y-{{date}}.tsv", "double braces"),
        ("format: %h %l", "starts with %"),
        ("exclude: [::1, fe80::/10]", "'::1'"),
    ],
)
def test_a_slip_is_named(tmp_path, line, advice):
    fill(tmp_path, {"c.yaml": f"input: a.log\n{line}\n"})
    assert advice in wikiflow("run", "ipcount", "-c", "c.yaml", cwd=tmp_path, status=2).stderr


def test_odd_but_meant(tmp_path):
    config = "input: a.log\nprefix: [24, 48]\noutput: >\n  $x%Y/caf%C3%A9.tsv\n"
    fill(tmp_path, {"a.log": hits((1, 1)), "$x%Y/other": "", "c.yaml": config})
    wikiflow("run", "ipcount", "-c", "c.yaml", cwd=tmp_path)
    assert "10.0.0.0/24" in (tmp_path / "$x%Y/caf%C3%A9.tsv").read_text()


def test_on_a_command_line_any_name_is_meant(tmp_path):
    name = "$HOME `id` $(id) 100%done {x}.tsv"
    wikiflow("run", "intertime", ROOT / "datasets/edits.tsv", "-o", name, cwd=tmp_path)
    assert (tmp_path / name).read_text().startswith("user_id")


@pytest.mark.parametrize("job", ["ipcount", "intertime", "sessions"])
def test_a_log_with_no_client_at_all_fails_any_job(tmp_path, job):
    (tmp_path / "access.log").write_text('- - - [10/Oct/2025:11:55:36 +0000] "GET / HTTP/1.1" 200 5\n' * 3)
    assert "has a client" in wikiflow("run", job, tmp_path / "access.log", status=1).stderr
