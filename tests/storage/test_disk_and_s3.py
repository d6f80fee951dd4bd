import uuid

import pytest
from s3_server import s3_server
from storage_contract import HISTORY, HelperContract, RunContract, read, write
from support import wikiflow

from wikiflow import hdfs
from wikiflow.core.errors import InputError
from wikiflow.storage.files import find_files


@pytest.fixture(scope="module")
def bucket():
    with s3_server() as url:
        yield url


class TestDisk(HelperContract):
    @pytest.fixture
    def place(self, tmp_path):
        return str(tmp_path / "place")

    def test_rm_of_a_link_leaves_what_it_points_to(self, tmp_path):
        write(tmp_path / "folder" / "file")
        (tmp_path / "link").symlink_to("folder")
        hdfs.rm(f"{tmp_path}/link/", recursive=True)
        assert [entry.name for entry in hdfs.ls(tmp_path, recursive=True)] == ["folder", "file"]

    def test_rm_refuses_the_current_folder(self, tmp_path):
        write(tmp_path / "file")
        assert "never removed" in wikiflow("rm", "-r", ".", cwd=tmp_path, status=1).stderr
        assert read(tmp_path / "file") == b"x"


class TestS3(HelperContract, RunContract):
    @pytest.fixture
    def place(self, bucket):
        return f"{bucket}/{uuid.uuid4().hex}"

    def test_a_missing_bucket_is_named(self, bucket):
        done = wikiflow("run", "revisions", HISTORY, "-o", "s3://no-such/out.tsv", status=1)
        assert "s3://no-such/out.tsv: there is no such bucket" in done.stderr

    def test_an_input_that_changes_fails_the_run(self, place):
        write(f"{place}/log", b"one")
        (file,) = find_files(place)
        write(f"{place}/log", b"three")
        with pytest.raises(InputError, match="changed during the run"):
            file.open()
