"""State and rejects of every format version, as that version wrote them, still open whole.

Run this file as a script to add tests/stored/VERSION, when the format gets a new version. Never change an older one.
"""

import json
import shutil
import sqlite3
import subprocess
import sys

import pytest

from harness import PROGRAM, ROOT, Workspace

STORED = ROOT / "tests/stored"
ROWS = 400_000
FLOW = {"read": {"types": {"id": "integer"}}, "checkpoint": "0s", "sink": "-",
        "steps": [{"validate": "id != 2"}, {"route": {"sums": {
            "when": "kind = 'sum'", "steps": [{"aggregate": {"compute": {"sum": "sum(id)"}}}], "sink": "-"}}},
            {"dedupe": {"key": "kind", "within": "flow"}}]}


def write_inputs(work):
    """The stored run finished the first two, and was stopped in the third."""
    work.write("in/a.csv", "id;kind\n1;early\n2;refused\nx;unreadable\n")
    work.write("in/b.json", "[{")
    work.write("in/c.csv",
               "id;kind\n" + "".join(f"{n};{'sum' if n % 2 else 'even'}\n" for n in range(4, ROWS)) + "3;late\n")


def version_of(state):
    with sqlite3.connect(state) as database:
        return str(database.execute("select version from millrace_format").fetchone()[0])


@pytest.mark.parametrize("version", sorted(path.name for path in STORED.glob("*")))
def test_a_stored_run_goes_on(work, version):
    shutil.copytree(STORED / version / "state", work / ".millrace")
    shutil.copytree(STORED / version / "rejects", work / "rejects")
    write_inputs(work)
    (work / "in/b.json").unlink()
    work.flow(**FLOW)
    before = work.status()
    assert [(file["name"], file["status"]) for file in before] == [
        ("a.csv", "completed"), ("b.json", "failed"), ("c.csv", "running")]

    rest = work.millrace("run", "flow.yaml", "--once").stdout.splitlines()
    assert sorted(rest) == ['{"id":3,"kind":"late"}', f'{{"sum":{sum(range(5, ROWS, 2))}}}']
    after = work.status()
    assert (after[:2], after[2]["resumed_from_byte"]) == (before[:2], before[2]["offset"])

    work.flow(**FLOW | {"steps": FLOW["steps"][1:]})
    replayed = work.millrace("replay", "flow.yaml", "rejects/a.csv.rejects.jsonl", status=3).stdout.splitlines()
    assert '{"id":2,"kind":"refused"}' in replayed
    assert [reject["raw"] for reject in work.rejects("a.csv")] == ["x;unreadable"]


def test_the_current_version_is_stored(work):
    work.flow()
    work.run_once()
    assert (STORED / version_of(work / ".millrace/test.db")).is_dir()


def store(work):
    write_inputs(work)
    work.flow(**FLOW)
    with subprocess.Popen([PROGRAM, "run", "flow.yaml"], cwd=work.root, stdout=subprocess.PIPE) as run:
        next(line for line in run.stdout if json.loads(line).get("kind") == "even")
        run.terminate()
    folder = STORED / version_of(work / ".millrace/test.db")
    shutil.copytree(work / "rejects", folder / "rejects")
    (folder / "state").mkdir()
    shutil.copy(work / ".millrace/test.db", folder / "state")


if __name__ == "__main__":
    store(Workspace(ROOT / sys.argv[1]))  # An empty folder to run in.
