"""One target under libFuzzer. run.py starts it: engine.py TARGET CORPUS_OR_FILE [libFuzzer's flags]."""

import importlib
import sys
from pathlib import Path

import atheris

name, inputs, *flags = sys.argv[1:]
with atheris.instrument_imports(include=["wikiflow"], enable_loader_override=False):
    target = importlib.import_module(f"targets.{name}")

build = Path(sys.modules["wikiflow"].__file__).parent.parent
if build.name != "fuzz":
    sys.exit(f"The package in {build} has no sanitizers. Use `make fuzz`.")

if not Path(inputs).is_file():
    Path(inputs).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.seeds()):
        Path(inputs, f"seed-{number}").write_bytes(seed)
    words = ("".join(f"\\x{byte:02x}" for byte in word) for word in target.WORDS)
    (build / f"{name}.dict").write_text("".join(f'"{word}"\n' for word in words))
    flags.append(f"-dict={build / name}.dict")

atheris.Setup([sys.argv[0], inputs, *flags], target.check)
atheris.Fuzz()
