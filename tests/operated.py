"""Runs the program with --listen, and talks to it."""

import json
import re
import urllib.error
import urllib.request
from contextlib import contextmanager
from urllib.parse import urlencode

from harness import wait_until

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Operated:
    def __init__(self, work, process):
        self.work, self.process = work, process
        wait_until(lambda: "status page is at" in self.log() or process.poll() is not None, "the server")
        self.url = re.findall(r"status page is at (http://[\d.:]+)/", self.log())[-1]

    def log(self):
        return (self.work / "background.log").read_text()

    def request(self, path, method="GET", headers=None, **parameters):
        """Returns the status and the body."""
        request = urllib.request.Request(f"{self.url}{path}?{urlencode(parameters)}", method=method,
                                         data=b"" if method == "POST" else None, headers=headers or {})
        try:
            with DIRECT.open(request, timeout=60) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def get(self, name, **parameters):
        status, body = self.request(f"/api/{name}", **parameters)
        assert status == 200, body
        return json.loads(body)

    def post(self, name, status=202, **parameters):
        answer = self.request(f"/api/{name}", "POST", **parameters)
        assert answer[0] == status, answer
        return json.loads(answer[1])

    def flow(self, index=0):
        return self.get("flows")["flows"][index]

    def await_flow(self, index=0, **wanted):
        wait_until(lambda: wanted.items() <= self.flow(index).items(), f"the flow to have {wanted}")

    def metrics(self):
        lines = self.request("/metrics")[1].splitlines()
        samples = [line.rsplit(" ", 1) for line in lines if line[0] != "#"]
        assert len(dict(samples)) == len(samples), "a series is repeated"
        return {name: float(value) for name, value in samples}


@contextmanager
def operating(work, *flows):
    with work.running("run", *(flows or ["flow.yaml"]), "--listen", "0") as process:
        yield Operated(work, process)


def drop(work, name, content):
    work.write("incoming", content).rename(work / "in" / name)
