"""Configs as people paste them, and given to the wrong command."""

import pytest
from support import wikiflow

from wikiflow.core.errors import UsageError
from wikiflow.launch.yaml_file import read_yaml


def test_no_break_spaces_are_spaces_except_within_values(tmp_path):
    config = tmp_path / "pasted.yaml"
    config.write_text("dim:~page\nlabel~: a~b\nkeep:\n~~-~title\n".replace("~", "\xa0"), "utf-8")
    assert read_yaml(config) == {"dim": "page", "label": "a\xa0b", "keep": ["title"]}


def test_a_markdown_fence_is_named(tmp_path):
    (tmp_path / "pasted.yaml").write_text("```yaml\ndim: page\n```\n")
    with pytest.raises(UsageError, match="Markdown"):
        read_yaml(tmp_path / "pasted.yaml")


@pytest.mark.parametrize("arguments", [["nightly.yaml"], ["ipcount", "-c", "nightly.yaml"]])
def test_a_batch_given_to_run_points_to_batch(tmp_path, arguments):
    (tmp_path / "nightly.yaml").write_text("jobs:\n  ipcount:\n    top: 1\n")
    assert "`wikiflow batch nightly.yaml`" in wikiflow("run", *arguments, status=2, cwd=tmp_path).stderr
