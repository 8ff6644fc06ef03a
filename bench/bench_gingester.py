#!/usr/bin/env python3
"""Turns the order file into JSON Lines with a Gingester command line, against `millrace convert`.

Exits 1 if that takes over twice as long, or if its memory grows with the file.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from race import PROGRAM, Command, measure, orders, race

ROWS = 2_500_000
GINGESTER: Command = [PROGRAM, "gingester", "-sft", "PathSearch", "*.csv", "-t", "DsvToJson", "-stt", "Join",
                      "-t", "PathWrite", "${path.tail}.ndjson"]
CONVERT: Command = [PROGRAM, "convert", "orders.csv", "orders.jsonl"]


def main(folder: Path) -> int:
    def clear() -> None:
        for output in folder.glob("*json*"):
            output.unlink()

    def peak_mib(rows: int) -> float:
        (folder / "orders.csv").unlink(missing_ok=True)
        (folder / "orders.csv").symlink_to(orders("csv", rows))
        return measure(GINGESTER, folder, before=clear).peak_mib

    small, large = peak_mib(ROWS // 10), peak_mib(ROWS)
    print(f"Memory: {small:.0f} MiB for {ROWS // 10:,} rows, and {large:.0f} MiB for {ROWS:,}")
    measure(CONVERT, folder)
    with open(folder / "orders.csv.ndjson", "a") as joined:
        joined.write("\n")  # Join puts none after the last line.
    subprocess.run(["cmp", *folder.glob("*json*")], check=True)
    is_fast = race("CSV to a JSON Lines file", GINGESTER, "millrace convert", CONVERT, folder, 0.5, before=clear)
    return 0 if is_fast and large < 1.25 * small else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
