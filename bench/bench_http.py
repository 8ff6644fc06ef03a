#!/usr/bin/env python3
"""Measures what requests in flight gain against a backend on loopback that takes 20 ms: 32 at a time against one.

Exits 1 if the gain is under 25.
"""

import asyncio
import json
import re
import sys
import tempfile
import time
from pathlib import Path

from race import PROGRAM

LATENCY_SECONDS = 0.020
ROUNDS = 200  # Requests for each place in flight, so that both runs take about as long.
IN_FLIGHT = 32
TARGET = 25


class Backend:
    def __init__(self) -> None:
        self.answered = 0

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                length = re.search(rb"content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"), re.IGNORECASE)
                await reader.readexactly(int(length[1]) if length else 0)
                await asyncio.sleep(LATENCY_SECONDS)
                self.answered += 1
                writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")
        except asyncio.IncompleteReadError:
            writer.close()


async def rate(in_flight: int) -> float:
    """Requests a second, over the whole run of the program."""
    backend, count = Backend(), ROUNDS * in_flight
    async with await asyncio.start_server(backend.serve, "127.0.0.1", 0) as server:
        with tempfile.TemporaryDirectory() as name:
            work = Path(name)
            (work / "in").mkdir()
            (work / "in/orders.jsonl").write_text("".join(f'{{"order_id":{n}}}\n' for n in range(count)))
            sink = {"url": f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/orders", "concurrency": in_flight}
            flow = {"source": {"uri": "in", "stable_for": "0s"}, "sink": {"http": sink}}
            (work / "flow.yaml").write_text(json.dumps(flow))
            start = time.perf_counter()
            run = await asyncio.create_subprocess_exec(PROGRAM, "run", work / "flow.yaml", "--once",
                                                       stderr=asyncio.subprocess.PIPE)
            _, log = await run.communicate()
            elapsed = time.perf_counter() - start
    if run.returncode != 0 or backend.answered != count:
        sys.exit(f"exit status {run.returncode} after {backend.answered} of {count} requests:\n{log.decode()}")
    return count / elapsed


def main() -> int:
    one, many = (asyncio.run(rate(in_flight)) for in_flight in (1, IN_FLIGHT))
    print(f"1 in flight: {one:.1f} requests/s; {IN_FLIGHT}: {many:.0f}; {many / one:.1f} times (target {TARGET})")
    return 0 if many / one >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
