"""What the Hadoop runner does before it needs a cluster. tests/hadoop/ has the rest."""

import io
import os
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, wikiflow

from wikiflow.core.errors import WikiflowError
from wikiflow.runners.hadoop import shipping, wire
from wikiflow.runners.hadoop.packages import Needs
from wikiflow.runners.hadoop.tasks import Received

EDITS, WORDCOUNT = ROOT / "datasets" / "edits.tsv", ROOT / "examples" / "wordcount.py"
BARE = {"PATH": os.defpath}
OFFLINE = ["--dry-run", "--hdfs-dir", "hdfs://127.0.0.1:1/work"]


@pytest.fixture
def home(tmp_path):
    """The layout of Apache's release. A dry run starts nothing, so the files are empty."""
    for name in ("bin/hadoop", "bin/mapred", "share/hadoop/tools/lib/hadoop-streaming-3.4.1.jar"):
        (tmp_path / "hadoop" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "hadoop" / name).touch(0o755)
    return tmp_path / "hadoop"


def commands(*arguments, **popen):
    printed = wikiflow(*arguments, *OFFLINE, **{"env": BARE} | popen).stdout
    return [shlex.split(line, comments=line.startswith("#")) for line in printed.splitlines()]


def test_a_dry_run_prints_the_command_and_writes_nothing(home, tmp_path):
    options = ["--queue", "q", "--job-name", "a b", "--reducers", 7, "-D", "x=1, '2'", "-o", tmp_path / "out"]
    unsafe = ["-D", "mapreduce.map.failures.maxpercent=50"]
    (words,) = commands("run", "intertime", EDITS, "--hadoop", home, *options, *unsafe)
    assert words[:3] == [str(home / "bin/hadoop"), "jar", str(next(home.rglob("*.jar")))]
    expected = {
        "mapreduce.job.queuename=q",
        "mapreduce.job.name=a b",
        "x=1, '2'",
        "mapreduce.map.failures.maxpercent=0",
    }
    assert expected <= set(words[: words.index("-input")]) and unsafe[1] not in words
    assert words[words.index("-numReduceTasks") + 1] == "7"
    assert words.count("-files") == words.count("-archives") == 1
    assert list(tmp_path.iterdir()) == [home]


def test_a_dry_run_stops_where_results_decide(home):
    found = commands("run", "intertime", ROOT / "datasets" / "history.xml.bz2", "--hadoop", home)
    assert [bool(words) for words in found] == [True, True, False]


def test_hadoop_is_found_by_its_home_the_path_or_its_command(home):
    run = ("run", WORDCOUNT, EDITS, "--runner", "hadoop")
    assert commands(*run, env=BARE | {"HADOOP_HOME": str(home)})[0][0] == str(home / "bin/hadoop")
    assert commands(*run, env={"PATH": str(home / "bin")})[0][0] == str(home / "bin/hadoop")
    by_mapred = commands(*run, "--hadoop", home / "bin/mapred", "--streaming-jar", EDITS)[0]
    assert by_mapred[:3] == [str(home / "bin/mapred"), "org.apache.hadoop.util.RunJar", str(EDITS)]


def test_what_is_missing_is_named(home, tmp_path):
    run = ("run", WORDCOUNT, EDITS)
    assert "--hadoop" in wikiflow(*run, "--hadoop", tmp_path, status=2, env=BARE).stderr
    assert "--streaming-jar" in wikiflow(*run, "--hadoop", home, "--streaming-jar", "no.jar", status=2).stderr
    assert "HADOOP_CONF_DIR" in wikiflow(*run, "--hadoop", home, status=2, env=BARE).stderr
    assert "--runner hadoop" in wikiflow(*run, "--dry-run", status=2).stderr


def test_the_local_runner_refuses_java_classes(tmp_path):
    (tmp_path / "job.py").write_text(
        "import wikiflow\nwikiflow.run('org.apache.hadoop.mapred.lib.IdentityMapper')"
    )
    assert "only with --runner hadoop" in wikiflow("run", tmp_path / "job.py", EDITS, status=2).stderr


@given(st.integers(1, 100_000).flatmap(lambda n: st.tuples(st.integers(0, n - 1), st.just(n))))
def test_an_address_reaches_its_partition(place):
    code = 1  # WritableComparator.hashBytes
    for byte in memoryview(wire.address(*place)).cast("b"):
        code = (31 * code + byte) % 2**32
    assert code % 2**31 % place[1] == place[0]


def test_blocks_are_joined_again_and_a_loss_is_noticed():
    large = os.urandom(2 * wire.BLOCK_BYTES + 5)
    sender = wire.Sender(stream := io.BytesIO(), 0, 1)
    sender.send(0, large)
    sender.send(0, b"small")
    assert [message.data for message in wire.receive(io.BytesIO(stream.getvalue()))] == [large, b"small"]
    with pytest.raises(WikiflowError, match="cut short"):
        list(wire.receive(io.BytesIO(stream.getvalue()[:-1])))
    with pytest.raises(WikiflowError, match="incomplete"):
        Received(io.BytesIO(stream.getvalue()), mappers=1)


def test_imports_within_functions_and_helpers_are_shipped(tmp_path, monkeypatch):
    (tmp_path / "job.py").write_text("def mapper():\n    import own_helper\n")
    (tmp_path / "own_helper.py").write_text(
        "import os\ntry:\n    import psutil, absent\nexcept ImportError: pass"
    )
    monkeypatch.syspath_prepend(tmp_path)
    needs = Needs.of([], [tmp_path / "job.py"])
    assert needs.modules == [tmp_path / "own_helper.py"]
    assert {"psutil", "polars", "hdfs-native"} <= set(needs.installed) and "pytest" not in needs.installed


def test_an_environment_is_named_by_its_content(tmp_path):
    (file := tmp_path / "module.py").write_text("A = 1")
    first = shipping.digest({"module.py": file})
    os.utime(file, (0, 0))
    assert shipping.digest({"module.py": file, "__pycache__/module.pyc": file}) == first
    file.write_text("A = 2")
    assert shipping.digest({"module.py": file}) != first
