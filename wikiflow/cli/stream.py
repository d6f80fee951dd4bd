"""wikiflow stream [INPUT]..."""

from wikiflow.cli.job_command import command_for
from wikiflow.launch import streaming
from wikiflow.launch.catalog import defined_by

command = command_for(defined_by(vars(streaming), "stream"), "stream")
