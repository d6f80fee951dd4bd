"""One run as it was asked for, by flags, a config or a Python call."""

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from wikiflow.core.errors import UsageError
from wikiflow.core.options import Option, build_options, nearest
from wikiflow.launch.beside import with_files_beside_configs
from wikiflow.launch.catalog import JobDefinition
from wikiflow.launch.counter_names import check_counter_name
from wikiflow.launch.dates import Dates, check_configured_output, check_placeholders
from wikiflow.launch.settings import RunOptions
from wikiflow.launch.starter import DUMBOS_OWN
from wikiflow.runners.hadoop.properties import reducers_in
from wikiflow.storage.files import STANDARD_STREAM, is_remote

_OWN_KEYS = ("job", "input", "output")


@dataclass(frozen=True)
class Request:
    """`values` holds the options that were given, unconverted, under their field names."""

    job: JobDefinition
    inputs: Sequence[str] = ()
    output: str | None = None
    values: Mapping[str, Any] = field(default_factory=dict)
    configs: Sequence[Path] = field(default=(), compare=False)  # the files that it was read from
    dates: Dates | None = field(default=None, compare=False)  # those that it was filled with
    folders: Mapping[str, Path] = field(default_factory=dict, compare=False)  # of each value's config

    def _settled_values(self) -> Mapping[str, Any]:
        """Less those that a starter may yet take for its own, with a meaning of its own."""
        if not (self.job.has_starter and self.job.prepare):
            return self.values
        unsettled = self.job.all_options.keys() - DUMBOS_OWN
        return {name: value for name, value in self.values.items() if name not in unsettled}

    def options[T](self, holder: type[T]) -> T:
        defined = (
            self.job.all_options["define"].convert(self.values["define"]) if "define" in self.values else ()
        )
        implied = {"reducers": number} if (number := reducers_in(defined)) else {}
        return build_options(holder, {**implied, **self._settled_values()})

    def option_values(self) -> dict[str, Any]:
        holders: list[Any] = [self.options(group) for group in self.job.option_groups.values()]
        return {one.name: getattr(holder, one.name) for holder in holders for one in fields(holder)}

    def check_values(self) -> None:
        """Check each value alone, since a config may leave the rest to flags."""
        known = self.job.all_options
        for name, value in self._settled_values().items():
            if name not in known:
                raise UsageError(
                    f"{self.job.name} has no option {name!r}. {nearest(name, [*known, *_OWN_KEYS])}"
                )
            known[name].convert(value)

    def check_options(self) -> None:
        self.check_values()
        for holder in self.job.option_groups.values():
            self.options(holder)
        for name, _ in self.options(RunOptions).max_counter if self.job.built_in else ():
            check_counter_name(name, self.job.name, self.options(self.job.options))

    def overridden_by(self, other: Request) -> Request:
        values = {**self.values, **other.values}
        if "define" in self.values and "define" in other.values:  # a -D overrides its own property alone
            given = (self.job.all_options["define"].convert(each.values["define"]) for each in (self, other))
            values["define"] = ["=".join(setting) for settings in given for setting in settings]
        return Request(
            self.job,
            other.inputs or self.inputs,
            other.output or self.output,
            values,
            (*self.configs, *other.configs),
            folders={name: at for name, at in self.folders.items() if name not in other.values}
            | dict(other.folders),
        )

    def on(self, dates: Dates) -> Request:
        """With its date placeholders filled."""
        check_placeholders(self.output or "", str(self.values.get("label", "")))
        inputs, output, values = dates.fill([list(self.inputs), self.output, dict(self.values)])
        return replace(self, inputs=inputs, output=output, values=values, dates=dates)

    def prepared(self) -> Request:
        """As its program's starter leaves it, which may add placeholders of its own."""
        if not self.job.prepare:
            return with_files_beside_configs(self)
        request: Request = self.job.prepare(with_files_beside_configs(self))
        return request.on(self.dates) if self.dates else request


def normal_keys(config: Any, where: object) -> dict[str, Any]:
    """A config's settings, whose keys may be in any case and have dashes."""
    if not isinstance(config, dict | None):
        raise UsageError(f"{where}: expected lines of `name: value`.")
    settings: dict[str, Any] = {}
    for key, value in (config or {}).items():
        name = key.strip().lower().replace("-", "_").replace(" ", "_")
        name = "input" if name == "inputs" else name
        if name in settings:
            raise UsageError(f"{where}: {name!r} is given twice.")
        settings[name] = value
    return {name: value for name, value in settings.items() if value is not None}


@contextmanager
def blaming(where: object) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{where}: {error}") from None


def read_settings(path: Path) -> dict[str, Any]:
    from wikiflow.launch.yaml_file import read_yaml  # a run with no config starts faster without it

    return normal_keys(read_yaml(path), path)


def libraries_in(settings: Mapping[str, Any], folder: Path = Path()) -> list[str]:
    """Their `libegg`, which is needed before the program is read, and so before its options are known."""
    given = settings.get("libegg")
    paths = given if isinstance(given, list | tuple) else [given]
    return [_path_in(folder, os.fspath(path)) for path in paths if isinstance(path, str | os.PathLike)]


def read_config(job: JobDefinition, path: Path) -> Request:
    settings = read_settings(path)
    with blaming(path):
        if "jobs" in settings and "jobs" not in job.all_options:
            raise UsageError(f"this lists the jobs of a batch. Run it with `wikiflow batch {path}`.")
        request = configured(job, settings, path.parent)
        request.on(Dates.of()).check_values()
    return replace(request, configs=[path])


def configured(job: JobDefinition, settings: Mapping[str, Any], folder: Path) -> Request:
    """The request that a config in `folder` makes."""
    settings = _with_hadoop_block(settings)
    named, given, output = map(settings.get, _OWN_KEYS)
    if named and Path(str(named)).stem.lower() != job.name.lower():
        raise UsageError(f"this config is for the job {named}, not {job.name}.")
    inputs = given if isinstance(given, list) else [given] if given else []
    if not all(isinstance(path, str) for path in [*inputs, output or ""]):
        raise UsageError("`input` takes a path or a list of paths, and `output` one path.")
    options = job.all_options
    values = {
        name: _configured_value(options[name], value, folder) if name in options else value
        for name, value in settings.items()
        if name not in _OWN_KEYS
    }
    if output:
        check_configured_output(output := _path_in(folder, output))
    return Request(
        job,
        [_input_in(folder, path) for path in inputs],
        output,
        values,
        folders=dict.fromkeys(values, folder),
    )


def _with_hadoop_block(settings: Mapping[str, Any]) -> Mapping[str, Any]:
    """The options in a `hadoop:` block are as good as any outside it."""
    if not isinstance(settings.get("hadoop"), dict):
        return settings
    names = {"home": "hadoop", "d": "define", "name": "job_name"}
    block = {
        names.get(name, name): value for name, value in normal_keys(settings["hadoop"], "hadoop").items()
    }
    outside = {name: value for name, value in settings.items() if name != "hadoop"}
    for name in block.keys() & outside.keys():
        raise UsageError(f"{name!r} is given both in the `hadoop:` block and outside it.")
    return block | outside


def _configured_value(option: Option, value: Any, folder: Path) -> Any:
    if option.item_type is not Path:
        return value
    if isinstance(value, list):
        return [_configured_value(option, item, folder) for item in value]
    return _path_in(folder, value) if isinstance(value, str) else value


def _path_in(folder: Path, path: str) -> str:
    if path == STANDARD_STREAM or is_remote(path):
        return path
    return os.path.join(folder, os.path.expanduser(path)).removeprefix("./")


def _input_in(folder: Path, pattern: str) -> str:
    literal = _path_in(folder, pattern)
    is_glob = glob.escape(pattern) != pattern and not os.path.exists(literal)
    return _path_in(Path(glob.escape(str(folder))), pattern) if is_glob else literal
