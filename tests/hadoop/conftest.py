"""These tests need scripts/cluster.py's cluster: `make test-hadoop`. None may be skipped."""

import os
import uuid

import pytest

from wikiflow import hdfs

ROOT_URL = "hdfs://127.0.0.1:8020"


@pytest.fixture(scope="session", autouse=True)
def cluster():
    if not os.environ.get("WIKIFLOW_TEST_CLUSTER"):
        pytest.exit("There is no test cluster. Run these tests with: make test-hadoop", returncode=1)


@pytest.fixture
def place():
    """The URL of a folder on HDFS that holds nothing yet."""
    url = f"{ROOT_URL}/tests/{uuid.uuid4().hex[:8]}"
    yield url
    if hdfs.exists(url):
        hdfs.rm(url, recursive=True)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped:
        report.outcome = "failed"
    return report


pytest_make_collect_report = pytest_runtest_makereport
