"""A command's time and peak memory."""

import json
import subprocess
import sys
from typing import NamedTuple

# On Linux a child's peak memory starts at its parent's, so the parent must be small, unlike pytest.
LAUNCHER = """
import json, resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
wall, used = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([wall, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024]), file=sys.stderr)
"""


class Measured(NamedTuple):
    wall: float
    cpu: float
    megabytes: float
    output: bytes


def measured(command, cwd=None):
    done = subprocess.run([sys.executable, "-c", LAUNCHER, *command], cwd=cwd, capture_output=True)
    assert done.returncode == 0, done.stderr
    return Measured(*json.loads(done.stderr.splitlines()[-1]), done.stdout)
