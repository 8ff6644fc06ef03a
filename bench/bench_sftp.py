#!/usr/bin/env python3
"""Races an ingest over SFTP, CSV to typed JSON Lines, against OpenSSH's sftp only downloading the same file.

Both log in to one OpenSSH server on loopback, first directly and then through a relay that adds 20 ms to a round trip,
and discard their output. Exits 1 if millrace is the slower.
"""

import json
import sys

from race import PROGRAM, ROOT, TYPES, Command, measure, orders, race

sys.path.append(str(ROOT / "tests"))

from servers.link import LOOPBACK, Link  # noqa: E402
from servers.ssh import ACCOUNT, OpenSsh  # noqa: E402

ROWS = 2_500_000


def ingest(server: OpenSsh, port: int) -> Command:
    source = {"uri": server.uri(port, "orders.csv"), "connection": server.connection(port), "stable_for": "0s"}
    (server.home / "flow.yaml").write_text(json.dumps({"source": source, "read": {"types": TYPES}, "sink": "-"}))
    return [PROGRAM, "run", "flow.yaml", "--once"]


def download(server: OpenSsh, port: int, *options: str) -> Command:
    (server.home / "known_hosts").write_text(f"[{LOOPBACK}]:{port} {server.public_key()}\n")
    return ["sftp", "-q", "-F", "/dev/null", "-i", "id", "-o", "IdentityAgent=none", "-o",
            "UserKnownHostsFile=known_hosts", "-P", str(port), *options,
            f"{ACCOUNT}@{LOOPBACK}:{server.data}/orders.csv", "/dev/null"]


def compare(job: str, server: OpenSsh, port: int) -> bool:
    measure(ingest(server, port), server.home, server.home / "rows.jsonl")
    with open(server.home / "rows.jsonl", "rb") as rows:
        if sum(1 for _ in rows) != ROWS:
            sys.exit(f"{job}: millrace did not deliver every row")
    (server.home / "rows.jsonl").unlink()
    return race(job, ingest(server, port), "sftp", download(server, port), server.home, 1)


def main() -> int:
    with OpenSsh() as server:
        (server.data / "orders.csv").symlink_to(orders("csv", ROWS))
        met = [compare("SFTP on loopback", server, server.port),
               compare("SFTP with a round trip of 20 ms", server, server.route(Link(round_trip=0.020)))]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
