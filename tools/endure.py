#!/usr/bin/env python3
"""Long trials of the real program. Each exits 1 if a record is lost or repeated.

    endure.py kills [COUNT]     kill -9 at random moments, with files, rejects and PostgreSQL as outputs
    endure.py soak [MINUTES]    files keep arriving over SFTP while links drop; memory and descriptors must stay flat
"""

import json
import random
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))

from harness import Workspace, wait_until  # noqa: E402
from servers.link import Link  # noqa: E402
from servers.postgres import Database, Postgres  # noqa: E402
from servers.ssh import OpenSsh  # noqa: E402

BAD_EVERY = 997
GROUP = 10


class Trial:
    """Hands out files of numbered rows, and checks what became of them."""

    def __init__(self, work: Workspace, database: Database) -> None:
        self.work, self.database = work, database
        self.rows = self.files = 0
        database.sql("create table rows (id bigint)")

    def write_flow(self, source: dict[str, object], database_url: str, checkpoint: str) -> None:
        ids = {"select": ["id"]}
        sinks = [{"steps": [ids], "sink": {"postgres": {"url": database_url, "table": "rows"}}},
                 {"steps": [ids], "sink": {"file": {"path": "all.csv", "header": False}}},
                 {"steps": [{"dedupe": f"floor(id / {GROUP})"}, ids],
                  "sink": {"file": {"path": "firsts/part.csv", "header": False, "roll": {"size": "100KB"}}}}]
        self.work.flow({"done": "delete", **source}, read={"types": {"id": "integer"}}, sink=sinks,
                       checkpoint=checkpoint)

    def drop(self, folder: Path, rows: int) -> None:
        numbers = range(self.rows, self.rows + rows)
        text = "".join(f'{n}{"x" * (n % BAD_EVERY == 0)},"né\n{n:080}"\n' for n in numbers)
        (folder / ".incoming").write_text("id,note\n" + text)
        (folder / ".incoming").rename(folder / f"{self.files:06}.csv")
        self.rows += rows
        self.files += 1

    def verdict(self) -> bool:
        def numbers(*names: str) -> list[int]:
            return [int(line) for name in names for line in (self.work / name).read_text().split()]

        good = [n for n in range(self.rows) if n % BAD_EVERY]
        rejects = [json.loads(line)["raw"] for name in self.work.names("rejects")
                   for line in (self.work / "rejects" / name).read_text().splitlines()]
        checks = {
            "the appended file": numbers("all.csv") == good,
            "the table": self.database.sql("select count(*), count(distinct id), sum(id) from rows")
            == f"{len(good)}|{len(good)}|{sum(good)}",
            "the rolled files": numbers(*(f"firsts/{name}" for name in self.work.names("firsts")))
            == [n + (n % BAD_EVERY == 0) for n in range(0, self.rows, GROUP)],
            "the rejects": [int(raw.partition("x")[0]) for raw in rejects] == list(range(0, self.rows, BAD_EVERY)),
        }
        for name, is_right in checks.items():
            print(f"{name}: {'every record once' if is_right else 'WRONG'}")
        print(f"{self.rows} records in {self.files} files")
        return all(checks.values())


def kills(trial: Trial, count: int = 1000) -> bool:
    work, dice = trial.work, random.Random(1)
    trial.write_flow({}, trial.database.url, "0s")
    mid_work = 0
    for _ in range(count):
        while len(work.names("in")) < 4:
            trial.drop(work / "in", GROUP * dice.randint(1, 3000))
        size = work.size("all.csv")
        with work.running("run", "flow.yaml") as process:
            if dice.random() < 0.8:  # The others fall in start-up and recovery.
                # The files may all be through already, and only be waiting to be put away.
                wait_until(lambda: work.size("all.csv") > size or not work.names("in") or process.poll() is not None,
                           "new output")
                time.sleep(dice.uniform(0, 0.01))
                mid_work += work.size("all.csv") > size
            else:
                time.sleep(dice.uniform(0, 0.06))
            if process.poll() is not None:
                sys.exit((work / "background.log").read_text()[-2000:])
    work.run_once(status=(0, 3))
    print(f"{count} kills, {mid_work} of them after new output")
    return trial.verdict()


def soak(trial: Trial, minutes: int = 20) -> bool:
    work, dice = trial.work, random.Random(1)
    samples: list[tuple[float, int]] = []
    with OpenSsh() as server:
        folder = server.data / "in"
        folder.mkdir()
        links = [Link(), trial.database.link]
        port = server.route(links[0])
        source: dict[str, object] = {"uri": server.uri(port, "in"), "poll": "200ms",
                                     "connection": server.connection(port) | {"retry_delay": "10ms"}}
        trial.write_flow(source, trial.database.url_over(), "100ms")
        with work.running("run", "flow.yaml", "--listen", "0") as process:
            proc = Path(f"/proc/{process.pid}")
            end = time.monotonic() + 60 * minutes
            while time.monotonic() < end:
                trial.drop(folder, GROUP * dice.randint(1, 300))
                if dice.random() < 0.05:
                    dice.choice(links).cut_after(dice.randint(1, 20_000), dice.choice(["up", "down"]))
                time.sleep(0.4)
                resident = re.findall(r"VmRSS:\s+(\d+)", (proc / "status").read_text())[0]
                samples.append((int(resident) / 1024, len(list((proc / "fd").iterdir()))))
            cuts = sum(link.faults for link in links)
            wait_until(lambda: not any(folder.iterdir()), "the last file", 300)
            process.terminate()
            process.wait()
    quarter = len(samples) // 4
    early, late = ([statistics.median(column) for column in zip(*part)]
                   for part in (samples[quarter:2 * quarter], samples[-quarter:]))
    print(f"{cuts} links cut. From the second quarter to the last: {early[0]:.1f} to {late[0]:.1f} MiB, "
          f"{early[1]:.0f} to {late[1]:.0f} descriptors")
    return trial.verdict() and late[0] <= 1.1 * early[0] and late[1] <= early[1] + 2


def main() -> int:
    trials: dict[str, Callable[..., bool]] = {"kills": kills, "soak": soak}
    if len(sys.argv) < 2 or sys.argv[1] not in trials:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder, Postgres() as server, server.new_database() as database:
        return 0 if trials[sys.argv[1]](Trial(Workspace(Path(folder)), database), *map(int, sys.argv[2:])) else 1


if __name__ == "__main__":
    sys.exit(main())
