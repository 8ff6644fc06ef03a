#!/usr/bin/env python3
"""Races DuckDB on the order file, after checking that both print the same rows. Exits 1 if a target is missed."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from race import PROGRAM, TYPES, Command, measure, orders, race

CSV_ROWS, JSON_ROWS = 5_000_000, 2_500_000
FILTER_STEPS = [{"filter": "paid and quantity >= 10"}, {"set": {"total": "quantity * unit_price"}},
                {"select": ["order_id", "sku", "total"]}]
FILTER_QUERY = "select order_id, sku, quantity * unit_price as total from {} where paid and quantity >= 10"


def duckdb(query: str) -> Command:
    return ["duckdb", "-c", f"copy ({query}) to '/dev/stdout' (format json, use_tmp_file false)"]


def digest(command: Command, folder: Path) -> bytes:
    """Covers the names, types, values and order of the rows."""
    measure(command, folder, folder / "rows.jsonl")
    query = "select count(*), sum(hash(n, to_json(r))) from (select row_number() over () n, r from 'rows.jsonl' r)"
    return subprocess.check_output(["duckdb", "-csv", "-c", query], cwd=folder)


def compare(job: str, ours: Command, query: str, corrected: str, folder: Path, target: float) -> bool:
    """`corrected` is the select list that undoes DuckDB's nulls for empty text, and its binary fractions."""
    if digest(ours, folder) != digest(duckdb(f"select {corrected} from ({query})"), folder):
        sys.exit(f"{job}: millrace and DuckDB print different rows")
    return race(job, ours, "DuckDB", duckdb(query), folder, target)


def filtering(source: Path, read: dict[str, object], folder: Path) -> Command:
    flow = {"source": {"uri": str(source), "stable_for": "0s"}, "read": read, "steps": FILTER_STEPS, "sink": "-"}
    (folder / f"{source.name}.yaml").write_text(json.dumps(flow))
    return [PROGRAM, "run", f"{source.name}.yaml", "--once"]


def main(folder: Path) -> int:
    csv, lines, nested = orders("csv", CSV_ROWS), orders("jsonl", JSON_ROWS), orders("json", JSON_ROWS)
    read_csv = f"read_csv('{csv}', types={{'unit_price': 'decimal(9,2)', 'ordered_at': 'varchar'}})"
    read_json = f"read_json('{lines}')"
    types = ",".join(f"{column}={kind}" for column, kind in TYPES.items())
    exact_total = "* replace (total::decimal(12,2) as total)"
    met = [
        compare("CSV to typed JSON Lines", [PROGRAM, "convert", csv, "-", "--types", types], f"from {read_csv}",
                "* replace (coalesce(note, '') as note)", folder, 8),
        compare("Filter and compute on CSV", filtering(csv, {"types": TYPES}, folder), FILTER_QUERY.format(read_csv),
                exact_total, folder, 6),
        compare("Filter and compute on JSON Lines", filtering(lines, {}, folder), FILTER_QUERY.format(read_json),
                exact_total, folder, 2),
        compare("A JSON array to JSON Lines", [PROGRAM, "convert", nested, "-", "--path", "$.orders[*]"],
                f"from {read_json}", "*", folder, 4),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
