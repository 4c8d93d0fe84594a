"""Starts the example service under uvicorn, on a free loopback port."""

import contextlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@contextlib.contextmanager
def running_service(model):
    """Yields a client of the service."""
    httpx, *_ = map(pytest.importorskip, ["httpx", "fastapi", "uvicorn"])
    command = [sys.executable, "-m", "uvicorn", "service:app", "--app-dir", ROOT / "examples", "--no-access-log"]
    command += ["--host", "127.0.0.1", "--port", "0"]
    environment = os.environ | {"CDTREE_MODEL": str(model)}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as service:
        try:
            log = ""
            while not (address := re.search(r"http://127\.0\.0\.1:\d+", log)):
                line = service.stderr.readline()
                assert line, log
                log += line
            headers = {"Content-Type": "application/json"}
            with httpx.Client(base_url=address[0], headers=headers, timeout=30, trust_env=False) as client:
                yield client
        finally:
            service.kill()
