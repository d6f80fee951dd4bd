"""Builds the C extensions with ASan and UBSan in build/fuzz, and fuzzes the parsers with atheris.

A target is a module of targets/ with `seeds()`, `WORDS` and `check(data)`. A run fails on a sanitizer's
report, a hang, runaway memory, or any exception but the product's own errors.
"""

import argparse
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
PACKAGE = HERE.parent / "wikiflow"
BUILD = HERE.parent / "build" / "fuzz"
TARGETS = sorted(path.stem for path in (HERE / "targets").glob("[a-z]*.py"))
CLANG = "clang-22"
# The runtime that comes with atheris lacks the check on function types.
SANITIZE = [
    "-fsanitize=address,undefined,fuzzer-no-link",
    "-fno-sanitize=function",
    "-fno-sanitize-recover=all",
]
LIMITS = ["-max_len=4096", "-timeout=60", "-rss_limit_mb=2048", "-malloc_limit_mb=1024"]


def build() -> None:
    """A copy of the package, so that the extensions in the checkout stay as they are."""
    shutil.copytree(
        PACKAGE, BUILD / "wikiflow", ignore=shutil.ignore_patterns("*.so", "__pycache__"), dirs_exist_ok=True
    )
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(compile_extension, (BUILD / "wikiflow").rglob("_*.c")))


def compile_extension(source: Path) -> None:
    library = source.with_suffix(".so")
    changed = max(path.stat().st_mtime for path in [source, *PACKAGE.rglob("*.h")])
    if not library.exists() or library.stat().st_mtime < changed:
        includes = [f"-I{sysconfig.get_path('include')}", f"-I{BUILD / 'wikiflow' / 'core'}"]
        flags = ["-shared", "-fPIC", "-std=gnu23", "-O1", "-g", "-fno-omit-frame-pointer"]
        subprocess.run([CLANG, *flags, *SANITIZE, *includes, source, "-o", library], check=True)


def environment() -> dict[str, str]:
    runtime = Path(importlib.util.find_spec("atheris").origin).parent.parent / "asan_with_fuzzer.so"
    return os.environ | {
        "LD_PRELOAD": f"{runtime} libstdc++.so.6",  # ASan must find __cxa_throw at the start
        "ASAN_OPTIONS": "detect_leaks=0:quarantine_size_mb=32:malloc_context_size=5",
        "UBSAN_OPTIONS": "print_stacktrace=1",
        "PYTHONMALLOC": "malloc",  # so that ASan guards small objects too
        "PYTHONHASHSEED": "0",
        "PYTHONPATH": str(BUILD),
        "POLARS_MAX_THREADS": "1",
    }


def fuzz(target: str, seconds: int, seed: int) -> bool:
    """A seeded run starts from the seeds alone; others add to the corpus that earlier ones left."""
    corpus, log = BUILD / ("seeded" if seed else "corpus") / target, BUILD / f"{target}.log"
    if seed:
        shutil.rmtree(corpus, ignore_errors=True)
    flags = [f"-max_total_time={seconds}", f"-seed={seed}", f"-artifact_prefix={BUILD}/{target}-"]
    with log.open("w") as output:
        status = engine(target, corpus, *flags, "-print_final_stats=1", stdout=output, stderr=output)
    report = log.read_text(errors="replace")
    executions = re.search(r"number_of_executed_units: (\d+)", report)
    if status or not executions:
        ending = report[max(report.rfind("exec/s:"), 0) :][:8000]
        print(ending, f"{target}: FAILED. The whole report is in {log}", sep="\n", flush=True)
        return False
    print(f"{target}: {int(executions[1]):,} executions, no fault", flush=True)
    return True


def engine(target: str, inputs: Path, *flags: str, **streams) -> int:
    command = [sys.executable, HERE / "engine.py", target, inputs, *LIMITS, *flags]
    return subprocess.run(command, env=environment(), **streams).returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"of {', '.join(TARGETS)}; all by default")
    parser.add_argument("--seconds", type=int, default=300, help="for each target (default: 300)")
    parser.add_argument("--seed", type=int, default=0, help="for the mutations; random by default")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="targets to run at once")
    parser.add_argument("--replay", type=Path, metavar="FILE", help="only run an input that failed")
    options = parser.parse_args()
    targets = options.targets or TARGETS
    if not set(targets) <= set(TARGETS) or options.seconds < 1:
        parser.error(f"expected targets out of {', '.join(TARGETS)}, and at least a second")
    if not shutil.which(CLANG):
        parser.error(f"fuzzing needs {CLANG}. On Debian: apt-get install {CLANG} libclang-rt-22-dev")
    build()
    if options.replay:
        return max(engine(target, options.replay.resolve(strict=True)) != 0 for target in targets)
    with ThreadPoolExecutor(options.jobs) as pool:
        passed = list(pool.map(lambda target: fuzz(target, options.seconds, options.seed), targets))
    return not all(passed)


if __name__ == "__main__":
    sys.exit(main())
