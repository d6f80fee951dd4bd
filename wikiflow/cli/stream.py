"""wikiflow stream [INPUT]..."""

from wikiflow.cli.job_command import command_for
from wikiflow.launch.catalog import find_job

command = command_for(find_job("stream"), "stream")
