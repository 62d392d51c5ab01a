"""A parcel's journey as an HTTP flow, with nothing but the standard library.

    STEPWELL_FLOW_SECRET=... python3 endpoint.py [port]
"""
import base64
import hmac
import json
import os
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = base64.b64decode(os.environ["STEPWELL_FLOW_SECRET"].removeprefix("whsec_"))
TOLERANCE_SECONDS = 300
MAX_CALL_BYTES = 4 * 1024 * 1024
INSURED_ABOVE_CENTS = 20_000


def is_signed(headers, body):
    """Checks a Standard Webhooks signature. An old one is refused, so that it cannot be replayed."""
    timestamp = headers.get("webhook-timestamp", "")
    if not timestamp.isdecimal() or abs(time.time() - float(timestamp)) > TOLERANCE_SECONDS:
        return False
    signed = f"{headers.get('webhook-id')}.{timestamp}.".encode() + body
    expected = b"v1," + base64.b64encode(hmac.digest(KEY, signed, "sha256"))
    given = headers.get("webhook-signature", "").encode().split()
    return any(hmac.compare_digest(expected, signature) for signature in given)


def answer(call):
    step, parcel, state = call["step"], call["input"], call["state"]
    if step in ("failed", "cancelled"):
        print(f"{call['run']} {step}: {call['reason']}", flush=True)
        return {}
    if not isinstance(parcel, dict) or "to" not in parcel:
        return {"fail": "A parcel needs someone to go to."}
    if step == "start":
        label = {"label": f"{parcel['to']}/{call['run'][-6:]}"}
        if parcel.get("cents", 0) <= INSURED_ABOVE_CENTS:
            return {"next": "close", "state": label}
        wait = {"event": "signed", "timeout": "7d", "otherwise": "return"}
        return {"next": "close", "state": label, "wait": wait}
    if step == "close":
        signed_by = (call["event"] or {}).get("name")
        return {"done": True, "output": {**state, "delivered": True, "signedBy": signed_by}}
    if step == "return":
        return {"done": True, "output": {**state, "delivered": False}}
    return {"fail": f"This flow has no step {step}."}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        length = self.headers.get("content-length", "")
        if not length.isdecimal() or int(length) > MAX_CALL_BYTES:
            return self.send_error(413)
        body = self.rfile.read(int(length))
        if not is_signed(self.headers, body):
            return self.reply(401, {"error": "The signature does not match."})
        if self.headers.get("x-wirl-flow") != "parcel":
            return self.reply(404, {"error": "This endpoint answers the flow parcel."})
        self.reply(200, answer(json.loads(body)))

    def reply(self, status, value):
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8090), Handler)
    print(f"Listening on http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
