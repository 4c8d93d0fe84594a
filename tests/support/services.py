"""Starts the example service, and sends it requests."""

import contextlib
import http.client
import json
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parents[1]


def post(port, body):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        connection.request("POST", "/", body)
        reply = connection.getresponse()
        return reply.status, json.loads(reply.read())
    finally:
        connection.close()


@contextlib.contextmanager
def running_service(model):
    command = [sys.executable, HERE.parent / "examples" / "service.py", model, "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as service:
        try:
            yield int(service.stdout.readline().split()[-1])
        finally:
            service.kill()
