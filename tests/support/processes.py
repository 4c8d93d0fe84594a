"""Runs code in a new Python."""

import os
import subprocess
import sys
import textwrap

import pytest

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
linux_only = pytest.mark.skipif(
    sys.platform != "linux" or "ASAN_OPTIONS" in os.environ, reason="needs /proc, resource limits and the usual malloc"
)


def run_python(code, stdin=b"", **environment):
    command = [sys.executable, "-P", "-c", textwrap.dedent(code)]
    done = subprocess.run(command, input=stdin, capture_output=True, env=os.environ | environment, timeout=120)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout
