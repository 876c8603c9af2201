"""Time proxframe beside its peers, to the same accuracy, and judge each target. Exits with 1 on a miss.

Run it in the environment that benchmarks/make_environment.sh builds. The public data sets are read from the folder
that PROXFRAME_DATA names. Each file in benchmarks/suites/ is a suite.
"""

import sys

from benchmarks.harness.command import main

if __name__ == "__main__":
    sys.exit(main(__doc__))
