#!/usr/bin/env python3
"""Races DuckDB on CSV of other shapes than the order file's, all as text. Exits 1 if any is under 3 times its speed."""

import csv
import io
import random
import sys
import tempfile
from pathlib import Path

from bench_duckdb import compare
from orders import COLUMNS, rows_without_id
from race import PROGRAM

SIZE = 250 << 20
WORDS = ["доставка", "παραγγελία", "注文を確認", "배송 완료", "шкаф", "تم الدفع", "größer", "请轻放"]


def write(path: Path, header: list[str], rows: list[list[str]], quote_all: bool = False) -> Path:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL).writerows(
        [header, *rows])
    first, _, body = text.getvalue().encode().partition(b"\n")
    path.write_bytes(first + b"\n" + body * (SIZE // len(body)))
    return path


def main(folder: Path) -> int:
    dice = random.Random(7)
    orders = [[str(value) or "none" for value in row] for row in rows_without_id()]
    numbers = [[str(dice.randrange(10 ** dice.randint(1, 6))) for _ in range(300)] for _ in range(3000)]
    phrases = [[" ".join(dice.choices(WORDS, k=dice.randint(1, 3))) for _ in COLUMNS] for _ in range(30_000)]
    shapes = {"Every cell quoted": (COLUMNS[1:], orders, True),
              "300 columns": ([f"c{n}" for n in range(300)], numbers, False),
              "Mostly not ASCII": (COLUMNS, phrases, False)}
    met = []
    for job, shape in shapes.items():
        path = write(folder / "table.csv", *shape)
        met.append(compare(job, [PROGRAM, "convert", path, "-"], f"from read_csv('{path}', all_varchar=true)", "*",
                           folder, 3))
    return 0 if all(met) else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
