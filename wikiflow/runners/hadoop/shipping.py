"""The archives that let a node with nothing but Python run a task: packages, wikiflow, and the user's code.

They are tar files, which keep their members' times, so that compiled modules stay valid.
"""

import hashlib
import io
import os
import re
import shlex
import sys
import sysconfig
import tarfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

from isal import isal_zlib

import wikiflow
from wikiflow.core.errors import UsageError
from wikiflow.runners.hadoop import boot
from wikiflow.runners.hadoop.packages import Needs

# What the archives are called in a task's working folder.
CODE, OURSELVES, ENVIRONMENT = "wikiflow-code", "wikiflow-package", "wikiflow-environment"
PYTHON_VERSION = "{}.{}".format(*sys.version_info)

_NEVER_RUN = re.compile(r"/tests/|\.(pyi|pxd|pxi|pyx|h|c|cc|a)$")

type Members = Mapping[str, Path | bytes]


def write_tar(members: Members, stream: BinaryIO) -> None:
    def plain(member: tarfile.TarInfo) -> tarfile.TarInfo:
        return member.replace(uid=0, gid=0, uname="", gname="", mtime=int(member.mtime), deep=False)

    with tarfile.open(fileobj=stream, mode="w", dereference=True, copybufsize=1 << 20) as tar:  # type: ignore[call-overload]
        for name, content in members.items():
            if isinstance(content, Path):
                tar.add(content, name, recursive=False, filter=plain)
            else:
                member = tarfile.TarInfo(name)
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))


def digest(members: Mapping[str, Path]) -> str:
    """Of names and content. Compiled modules come and go, and are left out."""
    whole = hashlib.sha256(f"{PYTHON_VERSION} {sysconfig.get_platform()}".encode())
    for name, path in members.items():
        if "__pycache__" not in name:
            checksum = 0
            with open(path, "rb", buffering=0) as file:
                while piece := file.read(1 << 18):
                    checksum = isal_zlib.crc32(piece, checksum)
                whole.update(os.fsencode(f"{name}\0{file.tell()} {checksum}\0"))
    return whole.hexdigest()[:32]


def environment_members(needs: Needs) -> dict[str, Path]:
    members: dict[str, Path] = {}
    for path in needs.top_level_paths():
        members |= _tree(path, path.name)
    return {name: path for name, path in members.items() if not _NEVER_RUN.search(name)}


def own_members() -> dict[str, Path]:
    """Always shipped, so that the nodes run the very version that planned the job."""
    members = _tree(Path(wikiflow.__file__).parent, "wikiflow")
    return {name: path for name, path in members.items() if not _NEVER_RUN.search(name)}


def code_members(
    modules: Iterable[Path],
    files: Iterable[Path],
    libraries: Iterable[Path],
    python: str | None,
    packed: bool,
) -> Members:
    """The user's modules and files, and the script that starts a task."""
    members: dict[str, Path | bytes] = {}
    for module in modules:
        members |= {} if module.name == "wikiflow" else _tree(module, f"modules/{module.name}")
    for folder, paths in (("files", files), ("libraries", libraries)):
        for number, path in enumerate(dict.fromkeys(paths)):
            if not path.exists():
                raise UsageError(f"There is no {path} to ship with the job. Check the path.")
            members |= _tree(path, f"{folder}/{number:06}/{path.absolute().name}")
    return members | {"boot.py": Path(boot.__file__), "start.sh": _start_script(python, packed)}


def _start_script(python: str | None, packed: bool) -> bytes:
    """The packed environment is used alone: the node's own packages can't get in its way."""
    ours = os.path.realpath(sys.executable)
    candidates = [python] if python else [f"python{PYTHON_VERSION}", ours, "python3"]
    flags, environment = ("-I -S", ENVIRONMENT) if packed else ("-I", "")
    return f"""for python in {shlex.join(candidates)}; do
  if command -v "$python" > /dev/null; then
    exec "$python" {flags} -X utf8 {CODE}/boot.py "$1" {PYTHON_VERSION} {OURSELVES} {environment}
  fi
done
exit {boot.NO_PYTHON}
""".encode()


def modules_in(folder: Path) -> Iterator[Path]:
    """Those beside a program, which it may import by names that it works out."""
    yield from (path for path in folder.glob("*.py") if path.is_file())
    yield from (marker.parent for marker in folder.glob("*/__init__.py"))


def _tree(path: Path, name: str) -> dict[str, Path]:
    """A file, or all the files in a folder, under their names in an archive."""
    if not path.is_dir():
        return {name: path}
    found = {}
    for folder, folders, files in os.walk(path, followlinks=True):
        folders[:] = sorted(set(folders) - {".git"})
        within = os.path.normpath(os.path.join(name, os.path.relpath(folder, path))) + "/"
        for file in sorted(files):
            if os.path.isfile(full := os.path.join(folder, file)):
                found[(within + file).removeprefix("./")] = Path(full)
    return found
