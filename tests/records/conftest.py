import textwrap

import pytest


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file in the test's own working folder, and gives its name."""
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        data = content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode()
        (tmp_path / name).write_bytes(data)
        return name

    return write
