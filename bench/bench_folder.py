#!/usr/bin/env python3
"""Times a folder of 10,000 small files and one of 100,000, each file read and moved. Exits 1 unless time is linear."""

import json
import sys
import tempfile
from pathlib import Path

from race import PROGRAM, measure

SMALL, LARGE = 10_000, 100_000
SLACK = 1.5


def seconds(files: int) -> float:
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        (work / "in").mkdir()
        for number in range(files):
            (work / f"in/{number:06}.csv").write_text(f"id,note\n{number},one\n{number},two\n")
        flow = {"source": {"uri": "in", "stable_for": "0s", "done": {"move": "done"}}, "sink": "out.jsonl"}
        (work / "flow.yaml").write_text(json.dumps(flow))
        cost = measure([PROGRAM, "run", "flow.yaml", "--once"], work)
        if (work / "out.jsonl").read_text().count("\n") != 2 * files:
            sys.exit("records are missing")
    print(f"{files} files: {cost}, {files / cost.seconds:.0f} files/s", flush=True)
    return cost.seconds


if __name__ == "__main__":
    sys.exit(0 if seconds(SMALL) * LARGE / SMALL * SLACK >= seconds(LARGE) else 1)
