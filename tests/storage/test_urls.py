import os
import socket

import pytest
from s3_server import s3_environment
from storage_contract import HISTORY
from support import PATIENCE, wikiflow

from wikiflow.core.errors import UsageError
from wikiflow.storage.remote import locate

NO_HADOOP = {name: value for name, value in os.environ.items() if not name.startswith("HADOOP")}


@pytest.fixture
def own_port():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield closed


@pytest.mark.parametrize(
    "url",
    [
        "s3://AKIA:hunter2@bucket/key",
        "s3://AKIA:hun/ter2+hunter2@bucket/key",
        "s3a://AKIA:123/hunter2@bucket/key",
        "s3://bucket/key?X-Amz-Credential=hunter2&X-Amz-Signature=hunter2",
        "hdfs://ann:hunter2@127.0.0.1:8020/logs",
        "https://ann:hunter2@127.0.0.1/dump.xml",
        "https://127.0.0.1/dump.xml?token=hunter2",
    ],
)
def test_credentials_in_a_url_are_refused_and_never_shown(url):
    with pytest.raises(UsageError) as refusal:
        locate(url)
    assert "hunter2" not in str(refusal.value)


def test_no_command_shows_credentials(tmp_path, own_port):
    url, environment = "s3://AKIA:hunter2@bucket/key", NO_HADOOP | s3_environment(own_port.getsockname()[1])
    for command in (
        ["ls", url],
        ["run", "revisions", url, "-o", "out.tsv"],
        ["run", "revisions", HISTORY, "-o", url],
    ):
        done = wikiflow(*command, status=2, cwd=tmp_path, env=environment)
        assert "AWS_ACCESS_KEY_ID" in done.stderr and "hunter2" not in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("hdfs://127.0.0.1:8020/user/ann@lab/a#b%20", "hdfs://127.0.0.1:8020/user/ann@lab/a#b%20"),
        ("HDFS:///logs//2026/../2025/", "hdfs:///logs/2025"),
        ("s3a://bucket/day=1/part-?", "s3://bucket/day=1/part-?"),
    ],
)
def test_spellings(typed, meant):
    assert str(locate(typed)) == meant


@pytest.mark.parametrize("silent", [False, True])
def test_an_unreachable_name_node_is_an_error_and_not_an_absence(own_port, silent):
    if silent:
        own_port.listen()
    root = f"hdfs://127.0.0.1:{own_port.getsockname()[1]}"
    environment = NO_HADOOP if silent else NO_HADOOP | {"WIKIFLOW_HDFS_TIMEOUT": "1"}
    done = wikiflow("exists", f"{root}/logs", status=2, env=environment, timeout=PATIENCE)
    assert done.stderr.startswith(f"wikiflow: Can't reach the name node at {root}")


def test_an_unreachable_s3_server(own_port):
    environment = NO_HADOOP | s3_environment(own_port.getsockname()[1])
    done = wikiflow("ls", "s3://bucket/logs", status=1, env=environment, timeout=PATIENCE)
    assert "AWS_ENDPOINT_URL" in done.stderr and "Traceback" not in done.stderr


def test_with_no_configuration_the_message_names_it():
    assert "HADOOP_CONF_DIR" in wikiflow("ls", "hdfs:///logs", status=2, env=NO_HADOOP).stderr
