"""The docs' examples run, their links lead somewhere, and they name every command and option."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from support import ROOT, WIKIFLOW, wikiflow

from wikiflow.cli.main import COMMANDS, wikiflow_command
from wikiflow.jobs import BUILT_IN

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.stem)
def test_examples_run(page, tmp_path):
    for folder in ("conf", "datasets", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    environment = {**os.environ, "PATH": f"{Path(WIKIFLOW).parent}:{os.environ['PATH']}"}
    for language, code in blocks(page):
        command = ["bash", "-e", "-o", "pipefail", "-c"] if language == "sh" else [sys.executable, "-c"]
        done = subprocess.run([*command, code], cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, f"{code}\n{done.stderr}"
        assert "Traceback" not in done.stderr


def test_the_readme_shows_real_output():
    shown = re.search(r"\$ wikiflow run intertime --dim user \| head -4\n(.*?)```", MANUAL, re.DOTALL)[1]
    printed = wikiflow("run", "intertime", "--dim", "user", cwd=ROOT).stdout
    assert [line.split() for line in shown.splitlines()] == [
        line.split() for line in printed.splitlines()[:4]
    ]


@pytest.mark.parametrize(
    "name", [*COMMANDS, *(f"run {job}" for job in [*BUILT_IN, ROOT / "examples/wordcount.py"])]
)
def test_every_command_and_option_is_documented(name):
    command = wikiflow_command
    for word in name.split(" ", 1):
        command = command.get_command(click.Context(command), word)
    assert name.endswith(".py") or f"wikiflow {name}" in MANUAL
    options = [option for option in command.params if isinstance(option, click.Option) and not option.hidden]
    named = [
        o.opts
        for o in options
        if not any(re.search(rf"(?<![\w-]){flag}(?![\w-])", MANUAL) for flag in o.opts)
    ]
    assert named == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`(?![^\[\n]*\]\()", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_the_shell_completes_commands_jobs_and_flags():
    def completions(line):
        words = {
            "COMP_WORDS": line,
            "COMP_CWORD": str(line.count(" ")),
            "_WIKIFLOW_COMPLETE": "bash_complete",
        }
        return wikiflow(env=words).stdout.split()

    assert "complete -o" in wikiflow(env={**os.environ, "_WIKIFLOW_COMPLETE": "bash_source"}).stdout
    assert completions("wikiflow ba") == ["plain,batch"]
    assert completions("wikiflow run int") == ["plain,intertime"]
    assert completions("wikiflow run intertime --dim p") == ["plain,page"]
