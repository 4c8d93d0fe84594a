"""A headless Chromium, driven over a pipe, that can reach no network."""

import contextlib
import itertools
import json
import subprocess

FLAGS = [
    "--headless",
    "--no-sandbox",  # Chromium's sandbox does not start as root or in a container.
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--disable-features=IsolateSandboxedIframes",  # Keeps a frame in the page's process, where it can be inspected.
    "--no-first-run",
    "--window-size=1000,800",
    "--remote-debugging-pipe",
]


class Browser:
    def __init__(self, process, folder):
        self.process, self.folder, self.ids, self.session = process, folder, itertools.count(1), {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)

    def receive(self):
        data = bytearray()
        while (byte := self.process.stdout.read(1)) != b"\0":
            assert byte, "Chromium has stopped"
            data += byte
        return json.loads(data)

    def call(self, method, **params):
        request = {"id": next(self.ids), "method": method, "params": params} | self.session
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while (reply := self.receive()).get("id") != request["id"]:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def open(self, html):
        path = self.folder / f"{next(self.ids)}.html"
        path.write_text(html, encoding="utf-8")
        self.call("Page.navigate", url=path.as_uri())
        while self.evaluate("document.readyState + location.href") != "complete" + path.as_uri():
            pass

    def evaluate(self, expression, **context):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True, **context)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def press(self, key, code, text=""):
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key, windowsVirtualKeyCode=code, text=text)
        self.call("Input.dispatchKeyEvent", type="keyUp", key=key, windowsVirtualKeyCode=code)


@contextlib.contextmanager
def chromium(folder):
    # Chromium reads commands from descriptor 3 and answers on 4.
    command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", *FLAGS, f"--user-data-dir={folder}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Browser(process, folder)
        finally:
            process.terminate()
