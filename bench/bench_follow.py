#!/usr/bin/env python3
"""Follows 10,000 idle files, and times appends to one of them. Exits 1 if a target is missed."""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from race import PROGRAM

FILES = 10_000
CHECKPOINT_MS = 100
IDLE_SECONDS = 30


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def await_size(path: Path, size: int) -> None:
    while not path.exists() or path.stat().st_size < size:
        time.sleep(0.0005)


def delays_ms(log: Path, output: Path) -> list[float]:
    delays = []
    for _ in range(100):
        time.sleep(random.random() * CHECKPOINT_MS / 1000)
        size, start = output.stat().st_size, time.monotonic()
        with open(log, "a") as file:
            file.write("more\n")
        await_size(output, size + 1)
        delays.append(1000 * (time.monotonic() - start))
    return delays


def main(work: Path) -> bool:
    (work / "in").mkdir()
    for number in range(FILES):
        (work / f"in/{number:05}.log").write_text(f"{number:05}\n")
    flow = {"source": {"uri": "in", "follow": True}, "sink": "out.txt", "checkpoint": f"{CHECKPOINT_MS}ms"}
    (work / "flow.yaml").write_text(json.dumps(flow))
    with subprocess.Popen([PROGRAM, "run", "flow.yaml"], cwd=work) as run:
        try:
            await_size(work / "out.txt", FILES * len("00000\n"))
            time.sleep(2)
            before = cpu_seconds(run.pid)
            time.sleep(IDLE_SECONDS)
            share = (cpu_seconds(run.pid) - before) / IDLE_SECONDS
            descriptors = len(os.listdir(f"/proc/{run.pid}/fd"))
            delays = delays_ms(work / "in/00000.log", work / "out.txt")
        finally:
            run.terminate()
    print(f"{FILES} idle files: {share:.2%} of a core, {descriptors} descriptors")
    print(f"an append among them reaches the sink in {statistics.median(delays):.1f} ms, and {max(delays):.1f} ms at "
          f"worst, with a checkpoint every {CHECKPOINT_MS} ms")
    return share < 0.01 and max(delays) <= CHECKPOINT_MS + 50


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(0 if main(Path(folder)) else 1)
