import json
import re
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from log_support import inputs_of, small_runner
from sklearn.mixture import GaussianMixture
from support import ROOT, wikiflow

from wikiflow import run_job
from wikiflow.analysis import summaries
from wikiflow.analysis.histograms import Durations, binned, count_values
from wikiflow.analysis.mixture import fit_mixture
from wikiflow.core.errors import InputError, UsageError
from wikiflow.core.progress import Progress
from wikiflow.launch import looking

WIKIPEDIA = [(0.83, 6.8, 2.5), (0.16, 15.4, 2.7), (0.01, 22.6, 1.9)]
AOL = [(0.70, 6.7, 2.9), (0.30, 16.8, 2.2)]
LOG = ROOT / "datasets/access.log"


def draw(mixture, size, seed=0):
    rng = np.random.default_rng(seed)
    weights, means, deviations = np.array(mixture).T
    chosen = rng.choice(len(weights), size, p=weights)
    return 2 ** rng.normal(means[chosen], deviations[chosen])


def fitted(seconds, components=None):
    values = binned(pl.Series(seconds, dtype=pl.Float64))
    return fit_mixture(Durations.of(count_values(pl.repeat("", len(values), eager=True), values)), components)


@pytest.mark.parametrize(("mixture", "minutes"), [(WIKIPEDIA, 82), (AOL, 120)])
@pytest.mark.parametrize("clock", [np.asarray, np.round, np.floor, np.ceil])
def test_the_papers_mixtures_are_recovered(mixture, minutes, clock):
    found = fitted(clock(draw(mixture, 500_000)))
    assert found.threshold_seconds == pytest.approx(minutes * 60, rel=0.1)
    assert found.names == ["within", "between", "break"][: len(mixture)]
    assert np.array(found.components) == pytest.approx(np.array(mixture), rel=0.15)


def test_the_histogram_fits_as_scikit_learn_does_on_every_gap():
    seconds = draw(AOL, 20_000)
    model = GaussianMixture(2, tol=1e-7, max_iter=500, random_state=0).fit(np.log2(seconds)[:, None])
    expected = np.column_stack([model.weights_, model.means_, np.sqrt(model.covariances_[:, 0])])
    assert np.array(fitted(seconds, 2).components) == pytest.approx(
        expected[expected[:, 1].argsort()], abs=0.01
    )


def test_a_crowd_of_short_gaps_does_not_take_the_threshold():
    mixture = [(0.4, 1.5, 1), *((0.6 * weight, mean + 1, deviation - 0.7) for weight, mean, deviation in AOL)]
    found = fitted(np.round(draw(mixture, 50_000)))
    assert found.names == ["short", "within", "between"] and 3600 < found.threshold_seconds < 8 * 3600


@pytest.mark.parametrize("size", [30, 300, 20_000])
def test_one_kind_of_gap_has_no_valley(size):
    rng = np.random.default_rng(1)
    shapes = [
        2 ** rng.normal(8, 3, size),
        rng.exponential(600, size),
        rng.exponential(3, size),
        np.full(size, 1),
    ]
    shapes += [2 ** rng.uniform(0, 22, size), rng.uniform(0, 86400, size), 10 * rng.pareto(0.5, size)]
    shapes += [np.full(size, 1080), draw([(0.5, 8, 2.5), (0.5, 11, 2.5)], size)]
    assert [fitted(np.round(seconds)).threshold for seconds in shapes] == [None] * len(shapes)


@pytest.fixture
def typed_gaps(tmp_path):
    seconds = np.round([*draw(AOL, 30_000), *draw([(1, 8, 2)], 5000)]).astype(int)
    rows = pl.DataFrame({"intertime": seconds, "type": ["search"] * 30_000 + ["$5 <b> & $6"] * 5000})
    rows.write_csv(tmp_path / "gaps.tsv", separator="\t")
    return tmp_path / "gaps.tsv"


def test_fit_as_json_and_as_text(typed_gaps):
    result = json.loads(wikiflow("fit", typed_gaps, "--json").stdout)
    search, other = result["types"].values()
    assert result["gaps"] + result["zero_gaps"] == 35_000 and result["threshold_seconds"]
    assert search["threshold_seconds"] == pytest.approx(7200, rel=0.1) and other["threshold_seconds"] is None
    assert [round(component["mean"]) for component in search["components"]] == [7, 17]
    text = wikiflow("fit", "-", stdin=typed_gaps.read_bytes()).stdout
    assert f"({search['threshold_seconds']:.0f} s)" in text and "no valley" in text


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("intertime\n5\n-3\n", InputError, "'-3' is no number from 0 up"),
        ("intertime\n5\ninf\n", InputError, "'inf' is no number"),
        ("intertime\n", InputError, "no rows"),
        ("user\ttimestamp\na\t5\n", UsageError, "Run `wikiflow run intertime` on it first"),
        ("intertime\ttype\n" + "".join(f"5\tt{n}\n" for n in range(61)), InputError, "more than 60 values"),
    ],
)
def test_fit_refuses(tmp_path, text, error, message):
    (tmp_path / "in.tsv").write_text(text)
    with pytest.raises(error, match=message):
        looking.fit([str(tmp_path / "in.tsv")], {}, Progress())


def words_in(picture):
    return [text.text for text in ElementTree.parse(picture).iterfind(".//{*}text")]


def test_intertimes_get_a_panel_for_each_type(typed_gaps, tmp_path):
    wikiflow("plot", typed_gaps, "-o", tmp_path / "gaps.svg")
    words = words_in(tmp_path / "gaps.svg")
    assert [words.count(unit) for unit in ("second", "minute", "hour", "day", "month", "year")] == [2] * 6
    assert {"search", "$5 <b> & $6"} < set(words) and words.count("threshold") == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["gaps.svg", "gaps.tsv"]
    assert "--overwrite" in wikiflow("plot", typed_gaps, "-o", tmp_path / "gaps.svg", status=2).stderr


@pytest.mark.parametrize(("format", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml")])
def test_each_format_is_repeatable(tmp_path, format, start):
    (tmp_path / "in.tsv").write_text("intertime\n0\n0.25\n")
    for name in "ab":
        looking.plot([str(tmp_path / "in.tsv")], f"{tmp_path}/{name}.{format}", {}, Progress())
    first, second = (path.read_bytes() for path in tmp_path.glob(f"*.{format}"))
    assert first == second and first.startswith(start)


@pytest.mark.parametrize(
    ("job", "options", "label"),
    [
        ("sessions", {}, "events in a session"),
        ("ipcount", {}, "10.0.0.7"),
        ("ipcount", {"by": "day"}, "Requests over time"),
    ],
)
def test_other_outputs_get_their_own_plots(tmp_path, job, options, label):
    looking.plot(
        [run_job(job, LOG, tmp_path / "out.tsv", **options).path], f"{tmp_path}/out.svg", {}, Progress()
    )
    assert label in words_in(tmp_path / "out.svg")


def test_counts_by_the_hour_are_added_up_for_each_client(tmp_path):
    counts = run_job("ipcount", LOG).to_polars()
    with small_runner(500) as runner:
        clients = summaries.clients(
            runner, inputs_of(run_job("ipcount", LOG, tmp_path / "h.tsv", by="hour").path), "hour"
        )
    assert clients.busiest.rows() == counts.head(15).rows()
    assert dict(clients.sizes["value", "n"].rows()) == dict(counts["count"].value_counts(name="n").rows())
    assert (clients.timeline.height, clients.timeline["count"].sum()) == (48, counts["count"].sum())


def test_plot_refuses_other_names_and_tables(tmp_path):
    for name, message in (("x.jpg", ".png, .svg or .pdf"), ("x.png", "not the output of intertime")):
        with pytest.raises(UsageError, match=re.escape(message)):
            looking.plot([str(LOG)], str(tmp_path / name), {}, Progress())
    assert not list(tmp_path.iterdir())
