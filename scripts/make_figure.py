"""Draws docs/intertimes.png, the README's picture. Its data are simulated, not measured.

The gaps are seeded draws from the mixtures that Halfaker et al. 2015 fitted to Wikipedia edits and to
AOL searches.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

GAPS = 100_000
# Each component's weight, and its mean and deviation in log2 seconds.
MIXTURES = {
    "Wikipedia edits (simulated)": [(0.83, 6.8, 2.5), (0.16, 15.4, 2.7), (0.01, 22.6, 1.9)],
    "AOL searches (simulated)": [(0.70, 6.7, 2.9), (0.30, 16.8, 2.2)],
}


def draw(rng: np.random.Generator, label: str) -> pl.DataFrame:
    weights, means, deviations = np.array(MIXTURES[label]).T
    chosen = rng.choice(len(weights), GAPS, p=weights)
    seconds = 2 ** rng.normal(means[chosen], deviations[chosen])
    return pl.DataFrame({"intertime": seconds.round().astype(np.int64), "type": label})


if __name__ == "__main__":
    rng = np.random.default_rng(2015)
    picture = Path(__file__).parent.parent / "docs" / "intertimes.png"
    with tempfile.NamedTemporaryFile(suffix=".tsv") as gaps:
        pl.concat(draw(rng, label) for label in MIXTURES).write_csv(gaps.name, separator="\t")
        subprocess.run(
            [sys.executable, "-m", "wikiflow", "plot", gaps.name, "-o", picture, "--overwrite"], check=True
        )
    Image.open(picture).convert("RGB").quantize(128).save(picture, optimize=True)  # a third of the size
