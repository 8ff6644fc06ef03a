#!/usr/bin/env python3
"""Races a flow into a real file, with its commits, against dd writing and syncing the same bytes."""

import json
import sys
import tempfile
from pathlib import Path

from race import PROGRAM, ROOT, TYPES, Command, measure, orders, race


def main(folder: Path) -> int:
    source = {"uri": str(orders("csv", 5_000_000)), "stable_for": "0s"}
    (folder / "flow.yaml").write_text(json.dumps({"source": source, "read": {"types": TYPES}, "sink": "out.jsonl"}))
    ours: Command = [PROGRAM, "run", "flow.yaml", "--once"]
    measure(ours, folder)
    (folder / "out.jsonl").rename(folder / "ready.jsonl")
    met = race("CSV to a file of typed JSON Lines", ours, "dd",
               ["dd", "if=ready.jsonl", "of=out.jsonl", "bs=1M", "conv=fsync"], folder, 0.8,
               before=lambda: (folder / "out.jsonl").unlink(missing_ok=True))
    return 0 if met else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as scratch:  # /tmp may be in memory.
        sys.exit(main(Path(scratch)))
