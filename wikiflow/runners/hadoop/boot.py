"""The first Python that a task runs: boot.py ROLE VERSION PACKAGE [ENVIRONMENT].

Until HDFS can be reached, only the exit status gets to the client. Any Python can run this file.
"""

import os
import site
import sys
import traceback

NO_PYTHON, WRONG_PYTHON, NO_LIBRARIES = 90, 91, 92

if __name__ == "__main__":
    if sys.argv[2].split(".") != [str(number) for number in sys.version_info[:2]]:
        sys.exit(WRONG_PYTHON)
    shipped = os.path.dirname(os.path.abspath(__file__))
    sys.path.insert(0, os.path.abspath(sys.argv[3]))
    for environment in sys.argv[4:]:
        site.addsitedir(os.path.abspath(environment))
    for variable in ("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS"):  # a container has one core
        os.environ.setdefault(variable, "1")
    try:
        import hdfs_native  # noqa: F401

        from wikiflow.runners.hadoop.node import main
    except ImportError:
        traceback.print_exc()
        sys.exit(NO_LIBRARIES)
    main(sys.argv[1], shipped)
