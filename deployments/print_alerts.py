"""A webhook on loopback that prints alerts, to try them out: python3 print_alerts.py PORT"""

import json
import sys
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        alert = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        print(alert["title"], alert["message"], sep="\n", flush=True)
        self.send_response(200)
        self.end_headers()


if __name__ == "__main__":
    port = int(sys.argv[1]) if sys.argv[1:] else 8099
    print(f"Waiting for alerts to json://127.0.0.1:{port}", flush=True)
    with HTTPServer(("127.0.0.1", port), Webhook) as server, suppress(KeyboardInterrupt):
        server.serve_forever()
