#!/usr/bin/env python3
"""Times a file of one row, of 0.5 GB and of 5 GB, and a restart after a kill at nine tenths of the last."""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from race import PROGRAM, RACES, TYPES, Command, Cost, measure, orders

ROWS = 5_000_000
RUN: Command = [PROGRAM, "run", "flow.yaml", "--once"]


def cost_of(source: Path, folder: Path) -> Cost:
    flow = {"source": {"uri": str(source), "stable_for": "0s"}, "read": {"types": TYPES}, "sink": "-",
            "checkpoint": "100ms"}
    (folder / "flow.yaml").write_text(json.dumps(flow))
    costs = [measure(RUN, folder) for _ in range(RACES)]
    return Cost(statistics.median(cost.seconds for cost in costs), max(cost.peak_mib for cost in costs))


def resume(folder: Path, rows: int) -> tuple[float, int]:
    """Returns the seconds to the first record, and its number."""
    shutil.rmtree(folder / ".millrace")
    with subprocess.Popen(RUN, cwd=folder, stdout=subprocess.PIPE) as first:
        assert first.stdout is not None
        while rows > 0:
            rows -= first.stdout.read(1 << 20).count(b"\n")
        first.kill()
    start = time.perf_counter()
    with subprocess.Popen(RUN, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as second:
        assert second.stdout is not None
        record = json.loads(second.stdout.readline())
        seconds = time.perf_counter() - start
        second.kill()
    return seconds, record["order_id"]


def main(folder: Path) -> int:
    tiny, small, large = (cost_of(orders("csv", rows), folder) for rows in (1, ROWS, 10 * ROWS))
    seconds, number = resume(folder, 9 * ROWS)
    print(f"One row, with new state: {tiny.seconds * 1000:.0f} ms (target 50)\n0.5 GB: {small}\n5 GB: {large}\n"
          f"Resumed at row {number} of {10 * ROWS} in {seconds * 1000:.0f} ms (target 1000)")
    is_flat = large.seconds < 12 * small.seconds and large.peak_mib < 1.1 * small.peak_mib
    return 0 if tiny.seconds < 0.05 and is_flat and seconds < 1 and number > 8 * ROWS else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
