#!/usr/bin/env python3
"""Measures how the rate grows from 1 to 8 nodes, on a flow that is bound by a backend which takes 20 ms.

The nodes, the backend and PostgreSQL share one machine. Exits 1 if 8 nodes give less than 7 times the rate of one.
"""

import asyncio
import json
import sys
import tempfile
import time
from pathlib import Path

from bench_http import Backend
from race import PROGRAM, ROOT

sys.path.append(str(ROOT / "tests"))

from servers.postgres import Postgres  # noqa: E402

IN_FLIGHT = 4  # For each node.
FILES = 40  # For each node, so that every run takes about as long.
RECORDS = 100
TARGET = 7


class DurablePostgres(Postgres):
    settings = []


async def rate(nodes: int, state: str, work: Path) -> float:
    """Records a second, from starting the nodes until the last has exited."""
    backend, count = Backend(), nodes * FILES * RECORDS
    (work / "in").mkdir()
    for number in range(nodes * FILES):
        (work / f"in/{number:04}.jsonl").write_text("".join(f'{{"order_id":{n}}}\n' for n in range(RECORDS)))
    async with await asyncio.start_server(backend.serve, "127.0.0.1", 0) as server:
        sink = {"url": f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/orders", "concurrency": IN_FLIGHT}
        flow = {"source": {"uri": "in", "stable_for": "0s", "done": "delete"}, "sink": {"http": sink}}
        (work / "flow.yaml").write_text(json.dumps(flow))
        start = time.perf_counter()
        arguments = ["run", "flow.yaml", "--once", "-q", "--state", state]
        runs = [await asyncio.create_subprocess_exec(PROGRAM, *arguments, cwd=work)
                for _ in range(nodes)]
        statuses = [await run.wait() for run in runs]
        elapsed = time.perf_counter() - start
    if any(statuses) or backend.answered != count:
        sys.exit(f"exit statuses {statuses} after {backend.answered} of {count} requests")
    return count / elapsed


def main() -> int:
    rates = {}
    with DurablePostgres() as server:
        for nodes in (1, 2, 4, 8):
            with server.new_database() as database, tempfile.TemporaryDirectory() as work:
                rates[nodes] = asyncio.run(rate(nodes, database.url, Path(work)))
            growth = rates[nodes] / rates[1]
            print(f"{nodes} in the cluster: {rates[nodes]:.0f} records/s, {growth:.2f} times", flush=True)
    return 0 if rates[8] / rates[1] >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
