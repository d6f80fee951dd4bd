"""The folder in which tasks find each --file by its base name."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_PREFIX = f"wikiflow-links-{os.uname().nodename}-"  # on a shared disk, another machine's lock may not show


@contextmanager
def folder_with(files: Sequence[Path], tmp_dir: Path | None) -> Iterator[str | None]:
    """Links to these files by base name, and to all else in the working folder. None if it has them."""
    _clear_abandoned(tmp_dir or Path(tempfile.gettempdir()))
    if all(os.path.exists(file.name) and file.samefile(file.name) for file in files):
        yield None
        return
    with ExitStack() as cleanup:
        folder = _new_folder(tmp_dir, cleanup)
        for name, path in {path.name: path for path in [*Path().iterdir(), *files]}.items():
            Path(folder, name).symlink_to(path.absolute())
        yield os.path.abspath(folder)


def _new_folder(tmp_dir: Path | None, cleanup: ExitStack) -> str:
    while True:
        folder = tempfile.mkdtemp(prefix=_PREFIX, dir=tmp_dir)
        with suppress(FileNotFoundError, BlockingIOError):  # another run took it for abandoned
            cleanup.enter_context(_owned(folder))
            return folder


def _clear_abandoned(tmp_dir: Path) -> None:
    for folder in tmp_dir.glob(f"{_PREFIX}*"):
        with suppress(OSError), _owned(folder):
            pass


@contextmanager
def _owned(folder: str | Path) -> Iterator[None]:
    """Lock a folder, and remove it at the end. The lock dies with its process, even on SIGKILL."""
    lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    with ExitStack() as cleanup:
        cleanup.callback(os.close, lock)
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        os.stat(folder)  # its last owner may have removed it since we opened it
        cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        yield
