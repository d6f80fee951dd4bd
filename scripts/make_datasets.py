"""Write the samples in datasets/, or in the folder given. They are seeded, so they never vary."""

import runpy
import sys
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent

if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else SCRIPTS.parent / "datasets"
    folder.mkdir(parents=True, exist_ok=True)
    sys.path.insert(0, str(SCRIPTS / "samples"))
    for sample in sorted(SCRIPTS.glob("samples/*.py")):
        runpy.run_path(str(sample))["write"](folder)
