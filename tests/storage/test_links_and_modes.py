"""Symbolic links in globs and folders, and who may read a copy."""

import pytest
from storage_contract import write
from support import wikiflow

from wikiflow import hdfs
from wikiflow.storage.files import find_files


@pytest.fixture
def tree(tmp_path):
    for name in ("d/a.log", "d/sub/b.log", "keep/c.log", "outside.log"):
        write(tmp_path / name)
    for link, target in {"d/l": "../keep", "d/again": ".", "d/sub/up": "../..", "keep/back": "../d"}.items():
        (tmp_path / link).symlink_to(target)
    return tmp_path


@pytest.mark.parametrize("arguments", [["d/**/*.log"], ["-r", "d/**"], ["-r", "d/**/*"]])
def test_rm_does_not_descend_through_links(tree, arguments):
    wikiflow("rm", *arguments, cwd=tree)
    assert sorted(path.name for path in tree.rglob("*.log")) == ["c.log", "outside.log"]


@pytest.mark.parametrize("pattern", ["d", "d/**", "d/**/*.log", "d/**/**/*.log"])
def test_inputs_follow_links_but_no_loops(tree, pattern):
    names = [file.name.rpartition("/")[2] for file in find_files(f"{tree}/{pattern}")]
    assert sorted(names) == ["a.log", "b.log", "c.log"]


@pytest.mark.parametrize(
    ("source", "replaced", "copy"),
    [
        (0o600, 0o600, 0o600),
        (0o600, 0o644, 0o600),
        (0o644, 0o600, 0o600),
        (0o640, None, 0o640),
        (0o755, None, 0o755),
    ],
)
def test_a_copy_is_no_more_readable_than_its_source_or_what_it_replaces(tmp_path, source, replaced, copy):
    for name, mode in {"source": source, "copy": replaced}.items():
        if mode:
            write(tmp_path / name)
            (tmp_path / name).chmod(mode)
    wikiflow("put", "--overwrite", "source", "copy", cwd=tmp_path, umask=0o022)
    assert (tmp_path / "copy").stat().st_mode & 0o777 == copy


def test_private_folders_and_rewritten_files_stay_private(tmp_path):
    write(tmp_path / "private/file")
    (tmp_path / "private").chmod(0o700)
    (tmp_path / "private/file").chmod(0o600)
    hdfs.get(tmp_path / "private", tmp_path / "copy")
    write(tmp_path / "copy/file")
    assert [(tmp_path / name).stat().st_mode & 0o777 for name in ("copy", "copy/file")] == [0o700, 0o600]
