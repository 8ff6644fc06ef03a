#!/usr/bin/env python3
"""Converts the gzipped order file, against zcat, which only unpacks it. Exits 1 if that is faster."""

import subprocess
import sys
import tempfile
from pathlib import Path

from race import PROGRAM, TYPES, Command, measure, orders, race

ROWS = 2_500_000


def gzipped(plain: Path) -> Path:
    path = plain.with_name(plain.name + ".gz")
    if not path.exists():
        subprocess.run(["gzip", "--keep", plain], check=True)
    return path


def convert(source: Path) -> Command:
    return [PROGRAM, "convert", source, "-", "--types", ",".join(f"{name}={kind}" for name, kind in TYPES.items())]


def main(folder: Path) -> int:
    plain = orders("csv", ROWS)
    packed = gzipped(plain)
    for source in (plain, packed):
        measure(convert(source), folder, folder / f"{source.name}.jsonl")
    subprocess.run(["cmp", *folder.glob("*.jsonl")], check=True)
    return 0 if race("Gzipped CSV to typed JSON Lines", convert(packed), "zcat", ["zcat", packed], folder, 1) else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
