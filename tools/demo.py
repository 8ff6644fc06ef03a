#!/usr/bin/env python3
"""Drops an order file with a few bad rows, kills the run part-way, resumes it, and checks every record."""

import json
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = ROOT / "build/release/millrace"
FOLDER = ROOT / "build/demo"
ROWS = 3_000_000
SPOILED = (1881, 1_500_000, 2_999_999)


def say(text: str) -> None:
    print(f"\n== {text}", flush=True)


def millrace(*args: str) -> None:
    print("$ millrace", *args, flush=True)
    subprocess.run([PROGRAM, *args], cwd=FOLDER)


def drop_orders() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    shutil.copytree(ROOT / "examples/demo", FOLDER)
    orders = subprocess.check_output([sys.executable, ROOT / "bench/orders.py", "csv", str(ROWS)])
    for row in SPOILED:
        orders = orders.replace(b"\n%d," % row, b"\n%dx," % row, 1)
    (FOLDER / "in").mkdir()
    (FOLDER / "in/orders.csv").write_bytes(orders)


def committed_records() -> int:
    status = json.loads(subprocess.check_output([PROGRAM, "status", "flow.yaml", "--json"], cwd=FOLDER))
    return sum(file["read"] for file in status["files"])


def run_and_kill() -> None:
    print("$ millrace run flow.yaml", flush=True)
    run = subprocess.Popen([PROGRAM, "run", "flow.yaml"], cwd=FOLDER)
    try:
        while run.poll() is None and committed_records() == 0:
            time.sleep(0.005)
    finally:
        run.kill()
        run.wait()


def delivered_ids() -> list[int]:
    with open(FOLDER / "out/orders.jsonl", "rb") as lines:
        return [int(line[len(b'{"order_id":'):line.index(b",")]) for line in lines]


def main() -> int:
    say(f"Dropping {ROWS:,} orders, {len(SPOILED)} of them bad, on {FOLDER.relative_to(ROOT)}/in")
    drop_orders()
    say("Running the flow, and killing it with SIGKILL after its first commit")
    run_and_kill()
    millrace("status", "flow.yaml")
    say("Running it again")
    millrace("run", "flow.yaml", "--once")
    millrace("status", "flow.yaml")

    say("The rejects")
    rejects = (FOLDER / "rejects/orders.csv.rejects.jsonl").read_text()
    print(rejects, end="")
    rejected = tuple(int(number) for number in re.findall(r'"record":(\d+)', rejects))
    exact = rejected == SPOILED and delivered_ids() == [row for row in range(1, ROWS + 1) if row not in SPOILED]
    say("Every order is in the output or the rejects, once" if exact else "Orders were lost or repeated")
    return 0 if exact else 1


if __name__ == "__main__":
    sys.exit(main())
