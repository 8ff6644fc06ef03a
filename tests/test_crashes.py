"""The real program, killed, stopped, starved of disk, and with its files changed under it."""

import filecmp
import json
import resource
import signal
import sqlite3
import subprocess

import pytest

from harness import PROGRAM, wait_until

ROWS = 200_000
GOOD = [n for n in range(ROWS) if n % 997]
BAD = [n for n in range(ROWS) if n % 997 == 0]
TYPES = {"types": {"id": "integer"}}


def orders(form):
    ids = [str(n) if n % 997 or form == "json" else f"{n}x" for n in range(ROWS)]
    if form == "csv":
        return "id,note\n" + "".join(f'{n},"né\n{n}"\n' for n in ids)
    objects = [f'{{"id":{n},"note":"né"}}' for n in ids]
    return "\n".join(objects) if form == "jsonl" else '{"a":[1],"orders":[' + ",".join(objects) + '],"z":1}'


def delivered(work):
    return [record["id"] for name in work.names("out") for record in work.records(f"out/{name}")]


def written(work):
    """Counts drafts too, which can vanish while they are being counted."""
    total = 0
    for path in [*work.root.glob("out/*"), *work.root.glob(".millrace/*.spool/*")]:
        try:
            total += path.stat().st_size
        except FileNotFoundError:
            pass
    return total


def start_and_stop(work, stop_signal, *flags):
    """Stops a run after its first commit, and returns its exit status."""
    with work.running("run", "flow.yaml", *flags) as run:
        wait_until(lambda: written(work) > 1_000_000, "some output")
        run.send_signal(stop_signal)
        return run.wait()


@pytest.fixture
def slow(work):
    """A flow that commits every batch of a long file."""
    work.write("in/a.txt", "".join(f"{n}\n" for n in range(3_000_000)))
    work.flow(sink={"file": "out/all.txt"}, checkpoint="0s")
    return work


@pytest.mark.parametrize("charset", ["UTF-8", "UTF-16", "ISO-8859-1"])
def test_kills_in_csv(work, charset):
    work.write("in/a.csv", orders("csv").encode(charset))
    work.flow(read={**TYPES, "charset": charset}, sink={"file": "out/all.jsonl"}, checkpoint="0s")
    assert work.kill_repeatedly("run", "flow.yaml", "--once", progress=lambda: written(work), step=1_500_000) > 0
    assert work.records("out/all.jsonl") == [{"id": n, "note": f"né\n{n}"} for n in GOOD]
    assert [reject["record"] - 1 for reject in work.rejects("a.csv")] == BAD


@pytest.mark.parametrize("form, sink, commit", [
    ("json", "out/all.jsonl", "stream"),
    ("jsonl", "out/all.jsonl", "file"),
    ("jsonl", "out/${file_stem()}.jsonl", "stream"),
    ("csv", {"path": "out/p.jsonl", "roll": {"size": "300KB"}}, "stream"),
    ("csv", {"path": "out/p.jsonl", "roll": {"size": "300KB"}}, "file"),
])
def test_kills_with_each_sink(work, form, sink, commit):
    work.write(f"in/a.{form}", orders(form))
    read = {"csv": TYPES, "json": {"path": "$.orders[*]"}, "jsonl": {}}[form]
    work.flow({"done": "delete"}, read=read, sink={"file": sink}, commit=commit, checkpoint="0s")
    assert work.kill_repeatedly("run", "flow.yaml", "--once", progress=lambda: written(work), step=1_200_000) > 0
    assert delivered(work) == (list(range(ROWS)) if form == "json" else GOOD)
    (file,) = work.status()
    assert (file["status"], file["read"], work.names("in")) == ("completed", ROWS, [])
    assert file["resumed_from_byte"] > 0


def test_output_does_not_depend_on_the_threads(work):
    work.write("a.csv", orders("csv"))
    runs = [work.millrace("convert", "a.csv", "-", "--types", "id=integer", "--threads", threads, "--rejects",
                          f"{threads}.jsonl", status=3) for threads in ("1", "7")]
    is_same = runs[0].stdout == runs[1].stdout  # A diff of these would take minutes.
    assert is_same and runs[0].stdout.count("\n") == len(GOOD)
    assert work.records("1.jsonl") == work.records("7.jsonl") != []


@pytest.mark.parametrize("stop_signal, flags, status", [(signal.SIGTERM, [], 0), (signal.SIGINT, ["--once"], 1)])
def test_a_signal_commits_what_is_in_flight(slow, stop_signal, flags, status):
    assert start_and_stop(slow, stop_signal, *flags) == status
    (file,) = slow.status()
    assert (file["status"], file["offset"]) == ("running", slow.size("out/all.txt"))
    assert f"resumes at byte {file['offset']}" in slow.run_once()
    assert (slow / "out/all.txt").read_bytes() == (slow / "in/a.txt").read_bytes()


def test_a_checkpoint_is_not_trusted_for_other_content(slow):
    start_and_stop(slow, signal.SIGTERM)
    before = (slow / "out/all.txt").read_text()
    replacement = (slow / "in/a.txt").read_text().replace("\n5000\n", "\nfive\n")
    slow.write("in/a.txt", replacement)
    assert "its checkpoint cannot be trusted" in slow.run_once()
    assert (slow / "out/all.txt").read_text() == before + replacement


def test_a_file_that_vanished_part_way_is_reported(slow):
    start_and_stop(slow, signal.SIGTERM)
    (slow / "in/a.txt").unlink()
    assert "it vanished at byte" in slow.run_once(status=1)


def test_a_file_that_grows_while_it_is_read_is_read_to_its_end(slow):
    with slow.running("run", "flow.yaml", "--once") as run:
        wait_until(lambda: written(slow) > 0, "some output")
        with open(slow / "in/a.txt", "a") as file:
            file.write("late\n")
        assert run.wait() == 0
    assert (slow / "out/all.txt").read_bytes() == (slow / "in/a.txt").read_bytes()


def test_output_that_was_cut_short_stops_the_flow(slow):
    start_and_stop(slow, signal.SIGTERM)
    slow.write("out/all.txt", "0\n")
    assert "is not as millrace left it" in slow.run_once(status=1)


def test_a_full_disk_loses_nothing(work):
    work.write("in/a.csv", orders("csv"))
    work.flow({"done": "delete", "failed": "delete"}, read=TYPES, sink={"file": "out/all.jsonl"}, checkpoint="0s")
    full = subprocess.run([PROGRAM, "run", "flow.yaml", "--once"], cwd=work.root, capture_output=True, text=True,
                          preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000)))
    assert (full.returncode, "out/all.jsonl" in full.stderr, work.names("in")) == (1, True, ["a.csv"])
    work.run_once(status=3)
    assert delivered(work) == GOOD


def test_a_watching_flow_rides_out_a_sink_that_is_down(work):
    work.write("in/a.csv", "id\n1\n")
    blocker = work.write("out", "a file in the folder's place")
    work.flow({"failed": "delete"}, sink={"file": "out/all.jsonl"})
    with work.running("run", "flow.yaml"):
        wait_until(lambda: "is paused" in (work / "background.log").read_text(), "the error")
        blocker.unlink()
        wait_until(lambda: work.records("out/all.jsonl") == [{"id": "1"}], "the record")


def test_a_second_process_is_locked_out_but_status_works(work):
    work.write("in/a.csv", "id\n1\n")
    work.flow()
    with work.running("run", "flow.yaml") as run:
        wait_until(lambda: [file["status"] for file in work.status()] == ["completed"], "the file")
        run.send_signal(signal.SIGSTOP)
        assert "already running" in work.run_once(status=1)


@pytest.mark.parametrize("damage, message", [
    ("UPDATE millrace_format SET version = 99", "format version 99"),
    ("UPDATE millrace_files SET detail = replace(detail, '\"offset\":5', '\"offset\":3')", "damaged"),
])
def test_state_that_cannot_be_trusted_is_refused(work, damage, message):
    work.write("in/a.csv", "id\n1\n")
    work.flow()
    work.run_once()
    database = sqlite3.connect(work / ".millrace/test.db", isolation_level=None)
    database.execute(damage)
    database.close()
    assert message in work.run_once(status=1)
    assert work.records() == [{"id": "1"}]


def test_state_that_is_not_a_database_is_refused(work):
    work.flow()
    work.write(".millrace/test.db", "x" * 5000)
    assert "test.db" in work.run_once(status=1)


def test_convert_resumes(work):
    work.write("a.txt", "line\n" * 19_999_999 + "last\n")
    with work.running("convert", "a.txt", "out.jsonl") as run:
        wait_until(lambda: work.size("out.jsonl") > 0, "some output")
        run.send_signal(signal.SIGTERM)
        assert run.wait() == 1
    assert "resumes at byte" in work.millrace("convert", "a.txt", "out.jsonl").stderr
    assert work.size("out.jsonl") == work.size("a.txt") + 2 * 20_000_000
    assert json.loads(subprocess.check_output(["tail", "-1", work / "out.jsonl"])) == "last"
    assert list(work.root.glob(".millrace*")) == []


def test_a_file_that_vanished_part_way_goes_on_when_it_is_back(slow):
    start_and_stop(slow, signal.SIGTERM)
    (slow / "in/a.txt").rename(slow / "a.txt")
    slow.run_once(status=1)
    (slow / "a.txt").rename(slow / "in/a.txt")
    assert "is back" in slow.run_once()
    assert filecmp.cmp(slow / "out/all.txt", slow / "in/a.txt", shallow=False)


@pytest.mark.parametrize("sink", [{"file": "out/other.txt"}, {"file": "out/${file_stem()}.txt"},
                                  {"name": "renamed", "file": "out/all.txt"}])
def test_a_sink_cannot_be_changed_between_a_crash_and_its_recovery(slow, sink):
    start_and_stop(slow, signal.SIGKILL)
    slow.flow(sink=sink)
    assert "run the flow with --once as it was" in slow.run_once(status=1)


def test_output_that_is_deleted_while_it_is_written_stops_the_flow(slow):
    with slow.running("run", "flow.yaml", "--once") as run:
        wait_until(lambda: written(slow) > 1_000_000, "some output")
        (slow / "out/all.txt").unlink()
        assert run.wait() == 1
    assert "was deleted or emptied" in (slow / "background.log").read_text()


def test_a_torn_last_commit_falls_back_to_the_one_before(slow):
    start_and_stop(slow, signal.SIGKILL, "--once")
    log = slow / ".millrace/test.db-wal"
    log.write_bytes(log.read_bytes()[:-5000] + b"\xff" * 5000)
    slow.run_once()
    assert filecmp.cmp(slow / "in/a.txt", slow / "out/all.txt", shallow=False)
