"""Answer JSON requests with a saved model. Needs only NumPy and cdtree.

python examples/service.py penguins.cdtree 8000
curl -d '{"island": "Dream", "bill_length_mm": 49.5, ...}' http://127.0.0.1:8000
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cdtree

MAX_BODY = 1_000_000
model = cdtree.load(sys.argv[1])


class Handler(BaseHTTPRequestHandler):
    timeout = 10

    def do_POST(self) -> None:
        try:
            size = int(self.headers.get("Content-Length", 0))
            if not 0 < size <= MAX_BODY:
                raise ValueError(f"Send one row as JSON, in at most {MAX_BODY} bytes.")
            status, reply = 200, {"prediction": model.predict_one(json.loads(self.rfile.read(size)))}
        except (ValueError, TypeError, RecursionError) as error:
            status, reply = 400, {"error": str(error)}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


with ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler) as server:
    print(f"Listening on port {server.server_port}", flush=True)
    server.serve_forever()
