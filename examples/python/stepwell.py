"""A Stepwell client and worker, on the standard library alone."""

import http.client
import json
import os
import threading
import time
import urllib.error
import urllib.parse
import urllib.request

# Longer than the longest wait that this file asks for, and than a stream's keep-alives.
TIMEOUT_S = 45
POLL_MS = 30_000


class Refused(Exception):
    """The server said no. `code` is stable, such as "run_not_found"."""

    def __init__(self, status, code, message):
        super().__init__(f"{code}: {message}")
        self.status, self.code = status, code


class Away(Exception):
    """The server could not be reached. A command may have taken effect."""


class Fatal(Exception):
    """Raise it in a task to fail the task with no retry."""


class Client:
    def __init__(self, url=None, api_key=None):
        self.url = (url or os.environ.get("STEPWELL_URL", "http://127.0.0.1:7333")).rstrip("/")
        self.api_key = api_key or os.environ["STEPWELL_API_KEY"]

    def open(self, method, path, body=None, **headers):
        request = urllib.request.Request(
            f"{self.url}/v1/api{path}",
            data=None if body is None else json.dumps(body, allow_nan=False).encode(),
            headers={"Authorization": f"Bearer {self.api_key}", "Content-Type": "application/json", **headers},
            method=method,
        )
        try:
            return urllib.request.urlopen(request, timeout=TIMEOUT_S)
        except urllib.error.HTTPError as error:
            if error.code >= 500 or error.code == 429:
                raise Away(error) from None
            problem = json.load(error)
            raise Refused(error.code, problem["error"], problem["message"]) from None

    def call(self, method, path, body=None):
        try:
            with self.open(method, path, body) as response:
                return json.load(response)
        except (OSError, http.client.HTTPException) as error:
            raise Away(error) from None

    def persist(self, method, path, body=None):
        """As `call`, until the server answers. Only for calls that are safe to repeat."""
        while True:
            try:
                return self.call(method, path, body)
            except Away:
                time.sleep(0.5)

    def start(self, workflow, input=None, **options):
        return self.call("POST", "/runs", {"workflow": workflow, "input": input, **options})

    def get(self, run):
        return self.call("GET", run_path(run))

    def publish(self, event, key, payload=None, event_id=None):
        body = {"event": event, "key": key, "payload": payload, "event_id": event_id}
        return self.call("POST", "/events", body)["outcome"]

    def watch(self, run, after=-1):
        """Yields the run's journal to its end, resuming whenever the connection is lost."""
        while True:
            try:
                path = f"{run_path(run)}/events?after={after}"
                with self.open("GET", path, Accept="text/event-stream") as stream:
                    kind = None
                    for line in stream:
                        if not line.endswith(b"\n"):
                            break
                        field, _, value = line.decode().rstrip("\n").partition(": ")
                        if field == "event":
                            kind = value
                        elif field == "data":
                            data = json.loads(value)
                            if kind == "end":
                                return
                            if kind == "error":
                                raise Refused(200, data["error"], data["message"])
                            after = data["seq"]
                            yield data
            except (Away, OSError, http.client.HTTPException):
                pass
            time.sleep(0.5)


def run_path(run):
    return "/runs/" + urllib.parse.quote(run, safe="")


def serve(client, worker_id, tasks, definitions=()):
    """Serves tasks one at a time, for ever. Each function in `tasks` gets the task's input and its lease.

    `lease["lost"]` is a `threading.Event` that is set when the task is no longer this worker's.
    """
    client.persist("POST", "/workers/register", {"worker_id": worker_id, "definitions": list(definitions)})
    claim = {"worker_id": worker_id, "types": list(tasks), "wait_ms": POLL_MS}
    while True:
        answer = client.persist("POST", "/steps/claim", claim)
        for lease in answer["leases"]:
            attempt(client, lease, tasks[lease["type"]], answer["heartbeat_ms"] / 1000)


def attempt(client, lease, function, heartbeat_s):
    path = f"/steps/{lease['lease_id']}"
    done = threading.Event()
    lease["lost"] = threading.Event()

    def beat():
        while not done.wait(heartbeat_s):
            try:
                client.call("POST", f"{path}/heartbeat")
            except Refused:
                return lease["lost"].set()
            except Away:
                pass

    def fail(kind, error):
        failure = {"class": kind, "name": type(error).__name__, "message": str(error)[:10_000]}
        client.persist("POST", f"{path}/fail", {"error": failure})

    threading.Thread(target=beat, daemon=True).start()
    try:
        if lease["effect"] == "at_most_once":
            client.persist("POST", f"{path}/started")
        try:
            output = function(lease["input"], lease)
        except Exception as error:
            return fail("fatal" if isinstance(error, Fatal) else "retryable", error)
        try:
            client.persist("POST", f"{path}/complete", {"output": output})
        except (Refused, TypeError, ValueError) as error:
            # The output itself cannot be stored, or the lease is gone and this is refused too.
            fail("fatal", error)
    except Refused as error:
        # 409: the lease is no longer ours, or our report had landed already.
        if error.status != 409:
            raise
    finally:
        done.set()
