"""Hadoop's -D on a local run."""

import pytest
from support import wikiflow


@pytest.mark.parametrize(("command", "flag"), [("run", "-D"), ("start", "-jobconf")])
def test_a_property_reaches_job_conf(write, command, flag):
    program = """
        import wikiflow.pydoop as api
        class Mapper(api.Mapper):
            def map(self, context):
                context.emit(context.job_conf.get("my.x", "default"), 1)
        def __main__():
            api.run_task(api.Factory(Mapper))
    """
    done = wikiflow(command, write("prog.py", program), write("in", "a"), flag, "my.x=given")
    assert done.stdout == "given\t1\n"


def test_a_command_sees_a_property_and_tuning_is_harmless(write):
    flags = ["-D", "my.x=given", "-D", "mapreduce.task.io.sort.mb=1", "-D", "mapreduce.job.maps=9"]
    assert wikiflow("stream", write("in", "a"), "--mapper", "cat; echo $my_x", *flags).stdout == "a\ngiven\n"


@pytest.mark.parametrize(
    ("name", "instead"),
    [
        ("stream.num.map.output.key.fields", "--key-fields"),
        ("mapreduce.partition.keycomparator.options", "--sort-by"),
        ("mapred.output.key.comparator.class", "--sort-by"),
        ("mapred.text.key.partitioner.options", "--partition-by"),
        ("map.output.key.field.separator", "tabs"),
    ],
)
def test_a_property_that_changes_rows_is_refused(write, name, instead):
    message = wikiflow("stream", write("in", "a"), "-D", f"{name}=2", status=2).stderr
    assert name in message and instead in message


def test_so_is_a_steps_own(write):
    write(
        "prog.py",
        "import wikiflow\nwikiflow.run('cat', opts=[('jobconf', 'map.output.key.field.separator=.')])",
    )
    assert "tabs" in wikiflow("run", "prog.py", write("in", "a"), status=2).stderr


def test_the_number_of_reducers_is_heeded(write):
    lines = write("in", "b\na\n")
    flags = ["--mapper", "cat", "--reducer", "wc -l", "-D", "mapreduce.job.reduces=0"]
    assert wikiflow("stream", lines, *flags).stdout == "b\na\n"
    assert wikiflow("stream", lines, *flags, "--reducers", 1).stdout == "2\n"
    write(
        "prog.py",
        "import wikiflow\nwikiflow.run('cat', 'wc -l', opts=[('jobconf', 'mapred.reduce.tasks=0')])",
    )
    assert wikiflow("run", "prog.py", lines).stdout.split() == ["b", "a"]
