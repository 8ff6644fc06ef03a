"""What the benchmarks share: the order files, and running two commands in turn."""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = ROOT / "build/release/millrace"
TYPES = {"order_id": "integer", "quantity": "integer", "unit_price": "number", "paid": "boolean"}
RACES = 5

Command = list[str | Path]


def orders(form: str, rows: int) -> Path:
    """The reference file, made once and kept in the build folder."""
    path = ROOT / f"build/bench/orders-{rows}.{form}"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path.with_suffix(".tmp"), "wb") as out:
            subprocess.run([sys.executable, ROOT / "bench/orders.py", form, str(rows)], stdout=out, check=True)
        path.with_suffix(".tmp").rename(path)
    return path


@dataclass
class Cost:
    seconds: float
    peak_mib: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak_mib:.0f} MiB"


def measure(command: Command, folder: Path, output: Path = Path("/dev/null"),
            before: Callable[[], None] = lambda: None) -> Cost:
    """Runs a command with no state from earlier runs. `before` is not timed."""
    before()
    shutil.rmtree(folder / ".millrace", ignore_errors=True)
    with tempfile.NamedTemporaryFile("r") as peak, open(output, "wb") as out:
        start = time.perf_counter()
        done = subprocess.run(["time", "-f", "%M", "-o", peak.name, *command], cwd=folder, stdin=subprocess.DEVNULL,
                              stdout=out, stderr=subprocess.PIPE, text=True)
        seconds = time.perf_counter() - start
        if done.returncode != 0:
            sys.exit(f"{command[0]} ended with status {done.returncode}:\n{done.stderr}")
        return Cost(seconds, int(peak.read()) / 1024)


def race(job: str, ours: Command, peer: str, theirs: Command, folder: Path, target: float,
         before: Callable[[], None] = lambda: None) -> bool:
    """Prints the median of the ratios, and returns whether it meets the target."""
    pairs = [(measure(ours, folder, before=before), measure(theirs, folder, before=before)) for _ in range(RACES)]
    ratio = statistics.median(their.seconds / our.seconds for our, their in pairs)
    our, their = (Cost(statistics.median(cost.seconds for cost in side), max(cost.peak_mib for cost in side))
                  for side in zip(*pairs))
    print(f"{job}: {ratio:.2f} times the speed of {peer} (target {target}); millrace {our}; {peer} {their}", flush=True)
    return ratio >= target
