"""wikiflow init DIR"""

import shlex
import shutil
import sys
from pathlib import Path

import click

import wikiflow

_STARTER = Path(wikiflow.__file__).parent / "starter"


@click.command("init")
@click.argument("folder", metavar="[DIR]", type=click.Path(file_okay=False, path_type=Path), default=".")
def command(folder: Path) -> None:
    """Write starter configs, sample data and a crontab line. No existing file is replaced.

    \b
    Example:
      wikiflow init stats && cd stats && wikiflow run intertime --dim user
    """
    # An installed package carries copies of the checkout's folders.
    origin = _STARTER if _STARTER.is_dir() else _STARTER.parent.parent
    for source in sorted([*origin.glob("conf/*.yaml"), *origin.glob("datasets/**/*.*")]):
        if _is_free(target := folder / source.relative_to(origin)):
            shutil.copyfile(source, target)
    batch = shlex.join(
        [sys.executable, "-P", "-m", "wikiflow", "batch", "-q", str(folder.resolve() / "conf/nightly.yaml")]
    )
    # cron takes a bare % for the end of the command.
    line = "15 3 * * * " + batch.replace("%", r"\%")
    if _is_free(folder / "crontab"):
        (folder / "crontab").write_text(
            f"# Add this with `crontab -e`. It is silent unless a job fails.\n{line}\n"
        )
    click.echo(f"Wrote conf/, datasets/ and crontab in {folder}. Next:")
    click.echo(f"  cd {shlex.quote(str(folder))} && wikiflow run intertime --dim user")
    click.echo(f"To run conf/nightly.yaml every night, add this with `crontab -e`:\n  {line}")


def _is_free(target: Path) -> bool:
    if target.exists() or target.is_symlink():
        click.echo(f"Kept your {target}", err=True)
        return False
    target.parent.mkdir(parents=True, exist_ok=True)
    return True
