#!/usr/bin/env python3
"""Races psql's \\copy of the order file into one table, after checking that both load the same rows."""

import json
import sys
import tempfile
from pathlib import Path

from race import PROGRAM, ROOT, TYPES, Command, measure, orders, race

sys.path.append(str(ROOT / "tests"))
from servers.postgres import Database, Postgres  # noqa: E402

ROWS = 2_000_000
TARGET = 0.9
TABLE = """drop table if exists orders, millrace_progress, millrace_commits;
create table orders (order_id bigint, customer text, email text, sku text, quantity int, unit_price numeric,
    paid boolean, ordered_at timestamptz, note text);
checkpoint"""


class DurablePostgres(Postgres):
    settings: list[str] = []


def main(database: Database, folder: Path) -> int:
    csv = orders("csv", ROWS)
    flow = {"source": {"uri": str(csv), "stable_for": "0s"}, "read": {"types": TYPES},
            "sink": {"postgres": {"url": database.url, "table": "orders"}}}
    (folder / "flow.yaml").write_text(json.dumps(flow))
    ours: Command = [PROGRAM, "run", "flow.yaml", "--once"]
    theirs = database.psql("-c", f"\\copy orders from '{csv}' csv header force not null note")

    def empty() -> None:
        database.sql(TABLE)

    def digest(command: Command) -> str:
        measure(command, folder, before=empty)
        return database.sql("select count(*), sum(hashtext(orders::text)) from orders")

    if digest(ours) != digest(theirs):
        sys.exit("millrace and psql load different rows")
    return 0 if race("CSV into PostgreSQL", ours, "psql", theirs, folder, TARGET, before=empty) else 1


if __name__ == "__main__":
    with DurablePostgres() as server, server.new_database() as fresh, tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(fresh, Path(scratch)))
