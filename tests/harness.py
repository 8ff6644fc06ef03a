"""Drives the built program as a user would. MILLRACE names another build of it."""

import json
import os
import subprocess
import time
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = Path(os.environ.get("MILLRACE", ROOT / "build/release/millrace")).resolve()


def wait_until(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.002)


class Workspace:
    """A scratch folder with a drop folder, in/, in which the program runs."""

    def __init__(self, root):
        self.root = root
        (root / "in").mkdir()

    def __truediv__(self, name):
        return self.root / name

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def flow(self, source=None, **sections):
        """Writes flow.yaml, from in/ to out.jsonl, with the given sections laid over it."""
        source = {"uri": "in", "stable_for": "0s", **(source or {})}
        flow = {"name": "test", "source": source, "sink": {"file": "out.jsonl"}, **sections}
        self.write("flow.yaml", json.dumps({key: value for key, value in flow.items() if value is not None}, indent=1))

    def millrace(self, *args, status=0, stdin="", env=None):
        done = subprocess.run([PROGRAM, *args], cwd=self.root, input=stdin, env=os.environ | (env or {}), timeout=120,
                              capture_output=True, encoding="utf-8", errors="surrogateescape")
        assert done.returncode in (status if isinstance(status, tuple) else (status,)), done.stderr
        return done

    def run_once(self, flow="flow.yaml", **options):
        """Returns the log."""
        return self.millrace("run", flow, "--once", **options).stderr

    @contextmanager
    def running(self, *args):
        """Runs the program in the background, logging to background.log, and kills it on the way out."""
        with open(self / "background.log", "ab") as log:
            process = subprocess.Popen([PROGRAM, *args], cwd=self.root, stdin=subprocess.DEVNULL, stdout=log,
                                       stderr=log)
        try:
            yield process
        finally:
            process.kill()
            process.wait()

    def kill_repeatedly(self, *args, progress, step):
        """Kills the program each time progress() has grown by `step`, until a run ends. Returns the kills."""
        for kills in range(1000):
            with self.running(*args) as process:
                target = progress() + step
                wait_until(lambda: process.poll() is not None or progress() >= target, "progress")
                if process.returncode is not None:
                    assert process.returncode in (0, 3), (self / "background.log").read_text()
                    return kills
        raise AssertionError("no run came to an end")

    def size(self, name):
        return (self / name).stat().st_size if (self / name).exists() else 0

    def names(self, folder):
        return sorted(str(path.relative_to(self / folder)) for path in (self / folder).rglob("*") if path.is_file())

    def records(self, name="out.jsonl"):
        """Reads numbers exactly. A missing file holds no records."""
        lines = (self / name).read_bytes().split(b"\n") if (self / name).exists() else []
        return [json.loads(line, parse_float=Decimal) for line in lines if line]

    def rejects(self, name):
        return self.records(f"rejects/{name}.rejects.jsonl")

    def status(self, flow="flow.yaml"):
        return json.loads(self.millrace("status", flow, "--json").stdout)["files"]
