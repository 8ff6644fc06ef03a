"""Dates and timestamps as people type them give ISO 8601, or a reject that names the option to set."""

import datetime
import json
import random

import pytest


def read(work, kind, cells, *options):
    """Returns the value of each cell, or else the reason for its reject after a "!"."""
    work.write("a.csv", "n;v\n" + "".join(f"{n};{cell}\n" for n, cell in enumerate(cells)))
    done = work.millrace("convert", "a.csv", "-", "--types", f"n=integer,v={kind}", "--rejects", "bad.jsonl", *options,
                         status=(0, 3))
    results = {record["n"]: record["v"] for record in map(json.loads, done.stdout.splitlines())}
    results |= {reject["record"] - 1: "!" + reject["reason"] for reject in work.records("bad.jsonl")}
    return [results[n] for n in range(len(cells))]


def check(work, kind, table, *options):
    for (cell, expected), got in zip(table.items(), read(work, kind, list(table), *options)):
        if str(expected).startswith("!"):
            assert got.startswith("!") and expected[1:] in got, cell
        else:
            assert got == expected, cell


def test_a_date_that_can_mean_one_day_is_read(work):
    spellings = ["2025-03-14", " 2025-3-14 ", "2025/03/14", "20250314", "14.03.2025", "3/14/2025", "14-Mar-2025",
                 "Friday, March 14th, 2025", "2025年3月14日", "2025-03-14 00:00:00", "3/14/2025 12:00 AM"]
    check(work, "date", dict.fromkeys(spellings, "2025-03-14") | {"": None, "03/03/2025": "2025-03-03"})


def test_any_other_date_names_its_cause(work):
    check(work, "date", {
        "03/04/2025": "!set date_order", "14-Mar-25": "!year of two digits", "2025-02-29": "!does not exist",
        "0000-00-00": "!does not exist", "2025-03-14 09:30": "!the type timestamp", "45730": "!spreadsheet",
        "2025-03": "!not a date", "n/a": "!add it to nulls"})


@pytest.mark.parametrize("order, table", [
    ("dmy", {"03/04/2025": "2025-04-03", "3.4.68": "2068-04-03", "3-Apr-69": "1969-04-03", "03042025": "2025-04-03",
             "04/13/2025": "!date_order"}),
    ("mdy", {"03/04/2025": "2025-03-04", "3/4/25": "2025-03-04", "3 Apr 2025": "2025-04-03",
             "13/04/2025": "!date_order"}),
    ("ymd", {"03/04/05": "2003-04-05", "03/04/2025": "!dmy or mdy"}),
])
def test_date_order_settles_a_date_and_leaves_iso_alone(work, order, table):
    check(work, "date", table | {"2025-03-04": "2025-03-04", "20250304": "2025-03-04"}, "--date-order", order)


def test_a_timestamp_keeps_its_digits_and_is_given_no_zone(work):
    check(work, "timestamp", {
        "2025-03-14T09:30:00Z": "2025-03-14T09:30:00Z",
        "2025-03-14 09:30:00Z": "2025-03-14T09:30:00Z",
        "2025-03-14 00:30:00+01": "2025-03-13T23:30:00Z",
        "1969-12-31T23:59:59,123456789-0530": "1970-01-01T05:29:59.123456789Z",
        "Fri, 14 Mar 2025 09:30:00 GMT": "2025-03-14T09:30:00Z",
        "2025-03-14 09:30:00": "2025-03-14T09:30:00",
        "3/14/2025 9:30 PM": "2025-03-14T21:30:00",
        "20250314093000": "2025-03-14T09:30:00",
        "2025-03-14": "2025-03-14T00:00:00",
        "2025-03-14T24:00:00": "!does not exist",
        "2025-03-14T09:60:00": "!does not exist",
        "2025-03-14 09:30.15": "!is not a timestamp",
        "2025-03-14 09:30 CST": "!time zone",
        "9999-12-31T23:00:00-05:00": "!outside the years",
        "1741944600": "!from_epoch"})


def test_the_quick_path_agrees_with_the_calendar(work):
    def exists(text):
        try:
            return datetime.datetime.fromisoformat(text).isoformat()
        except ValueError:
            return "!does not exist"

    draw = random.Random(7).randrange
    cells = [f"{draw(0, 2500, 50):04}-{draw(14):02}-{draw(26, 33):02} {draw(26):02}:{draw(63):02}:{draw(63):02}"
             for _ in range(3000)]
    check(work, "timestamp", {cell: exists(cell) for cell in cells})


def test_booleans_in_a_spreadsheets_language(work):
    check(work, "boolean", {"WAHR": True, "FALSCH": False, "VRAI": True, "FALSO": False, "Yes": True, "ja?": "!not a"})
