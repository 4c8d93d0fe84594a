"""The example service answers on loopback."""

import contextlib
import http.client
import json
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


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


def test_the_service_answers_rows_and_explains_bad_ones():
    with running_service(HERE / "models" / "v1-c45.cdtree") as port:
        assert post(port, '{"sky": "sun", "day": "2020-01-02"}') == (200, {"prediction": "yes"})
        status, reply = post(port, '{"sky": "sun"}')
        assert status == 400
        assert "'day'" in reply["error"]
        assert post(port, "not JSON")[0] == 400
