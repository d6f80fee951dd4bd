"""A full-text history dump, for the bzip2 and 7z workloads."""

import runpy
from pathlib import Path

SAMPLE_SCRIPT = Path(__file__).parent.parent / "scripts" / "samples" / "history.py"


def write_history(path: Path, scale: float, seed: int) -> None:
    """Plain XML. At scale 1 it has 50,000 revisions of about 20 KB each, near English Wikipedia's mean."""
    wiki = runpy.run_path(str(SAMPLE_SCRIPT))["Wiki"]
    with open(path, "w", encoding="utf-8") as out:
        out.writelines(wiki(seed, max(int(1000 * scale), 5), int(50_000 * scale), sentences=360).xml())
