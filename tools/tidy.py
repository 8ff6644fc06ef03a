#!/usr/bin/env python3
"""Runs clang-tidy on the given sources, or on all, skipping those that passed before with the same content."""

import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build/release"
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "millrace/tidy"
INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)


@cache
def includes(path: Path) -> list[Path]:
    headers = (ROOT / "src" / name for name in INCLUDE.findall(path.read_text()))
    return [header for header in headers if header.exists()]


def digest(source: Path) -> str:
    """Covers the source, every header of ours that it reaches, and the choice of checks."""
    reached = [source]
    for path in reached:
        reached += [header for header in includes(path) if header not in reached]
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in [ROOT / ".clang-tidy", *reached])).hexdigest()


def check(source: Path) -> bool:
    stamp = PASSED / digest(source)
    if stamp.exists():
        return True
    command = ["clang-tidy-22", "--quiet", "-p", str(BUILD), "--extra-arg=-Wno-everything", str(source)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        print(done.stdout or done.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    compiled = {Path(entry["file"]) for entry in json.loads((BUILD / "compile_commands.json").read_text())}
    chosen = [Path(name).resolve() for name in sys.argv[1:]] or [ROOT]
    sources = sorted(source for source in compiled if any(source.is_relative_to(path) for path in chosen))
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(int(os.environ.get("JOBS", os.cpu_count() or 1))) as pool:
        failed = list(pool.map(check, sources)).count(False)
    print(f"clang-tidy: {failed} of {len(sources)} files have findings")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
