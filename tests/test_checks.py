"""What a file is held to as a whole: max_rejects, its trailer, its SHA-256, and not having come before."""

import hashlib

import pytest

from harness import wait_until

TYPES = {"types": {"id": "integer"}}
MOVES = {"done": {"move": "done"}, "failed": {"move": "failed"}}


def ids(work, name="out.jsonl"):
    return [record["id"] for record in work.records(name)]


def numbers(count, is_bad=lambda n: False):
    return "id,pad\n" + "".join(f"{n}{'x' if is_bad(n) else ''},{'y' * 60}\n" for n in range(count))


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def run_through_kills(work, step):
    """Returns the number of kills. Unlike the harness, it lets the last run fail."""
    for kills in range(1000):
        with work.running("run", "flow.yaml", "--once") as run:
            target = work.size("out.jsonl") + step
            wait_until(lambda: run.poll() is not None or work.size("out.jsonl") >= target, "progress")
            if run.returncode is not None:
                return kills
    raise AssertionError("no run came to an end")


@pytest.mark.parametrize("limit, passes", [(2, True), (1, False), (0, False), ("20%", True), ("19.9 %", False),
                                           (0.2, True), (0.1, False)])
def test_max_rejects_is_the_most_that_passes(work, limit, passes):
    work.write("in/a.csv", numbers(10, lambda n: n in (3, 7)))
    work.write("in/b.csv", "id\n")
    work.flow(MOVES, read=TYPES, max_rejects=limit, commit="file")
    log = work.run_once(status=3 if passes else 1)
    assert (len(ids(work)), work.names("failed")) == ((8, []) if passes else (0, ["a.csv"]))
    assert ("max_rejects" in log) != passes and "b.csv" in work.names("done")


@pytest.mark.parametrize("threads, steps, kills", [("1", [], False), ("6", [{"chunk": 1}, "explode"], False),
                                                   (None, [], True)])
def test_a_count_stops_the_file_at_the_same_record(work, threads, steps, kills):
    work.write("in/a.csv", numbers(120_000, lambda n: n % 1000 == 999))
    work.flow(read=TYPES, steps=steps, max_rejects=100, checkpoint="0s")
    if kills:
        assert run_through_kills(work, 1_500_000) > 0
    else:
        work.millrace("run", "flow.yaml", "--once", "--threads", threads, status=1)
    assert ids(work) == [n for n in range(100_999) if n % 1000 != 999]
    (file,) = work.status()
    assert (file["status"], file["read"], len(work.rejects("a.csv"))) == ("failed", 100_999, 100)
    assert "a.csv:101001" in file["error"] and '"100999x"' in file["error"]


def test_rejects_of_steps_count_and_the_file_is_taken_back_from_dedupe(work):
    steps = [{"dedupe": {"key": "id", "within": "flow"}}, {"chunk": 2},
             {"js": "if (record.some(row => row.pad == 'bad')) throw 'no'"}, "explode"]
    work.write("in/a.csv", "id,pad\n1,ok\n2,ok\n3,bad\n")
    work.write("in/b.csv", "id,pad\n1,ok\n2,ok\n3,ok\n")
    work.flow(read=TYPES, steps=steps, max_rejects=0, commit="file", checkpoint="0s",
              on_failure={"sink": {"file": "failures.jsonl"}})
    assert "1 of its 3 records were rejected" in work.run_once(status=1)
    work.write("in/c.csv", "id,pad\n3,ok\n4,ok\n")
    work.run_once()
    assert ids(work) == [1, 2, 3, 4]
    assert [failure["file"] for failure in work.records("failures.jsonl")] == ["a.csv"]


def test_a_kept_file_is_tried_again_when_the_limit_is_raised(work):
    work.write("in/a.csv", "id\n1\nx\n")
    work.flow(read=TYPES, max_rejects=0, commit="file")
    work.run_once(status=1)
    work.run_once()
    work.flow(read=TYPES, max_rejects=1, commit="file")
    work.run_once(status=3)
    assert ids(work) == [1]


CELLS = {"count": 1, "total": 2, "sum": "amount"}
TABLE = "id,name,amount\n1,a,1000.10\n2,b,\n3,c,-0.2\n"


@pytest.mark.parametrize("name, content, trailer", [
    ("a.csv", TABLE + "T,3,999.90\n", CELLS),
    ("a.csv", TABLE + '"T", 0000003 ,"+000999.9",,\r\n,,\r\n\x1a', CELLS),
    ("a.csv", TABLE + "T,5", {"count": 1, "extra_lines": 2}),
    ("a.csv", TABLE + "T000003000099990\n", {"count": r"^T(\d{6})", "total": r"(\d{9})$", "sum": "amount * 100"}),
    ("a.csv", "id;amount\n1;1000,10\n2;0,5\n3;234\nSumme;3;1.234,60\n", CELLS),
    ("a.jsonl", '{"amount":1}\n{"amount":2}\n{}\n{"rows": 3}\n', {"count": r'"rows": *(\d+)'}),
    ("a.txt", "a\nb\nc\n3 rows\n", {"count": r"(\d+) rows"}),
])
def test_trailers_that_agree(work, name, content, trailer):
    work.write(f"in/{name}", content)
    work.flow(read={"types": {"amount": "number"}} if name == "a.csv" else None, trailer=trailer)
    work.run_once()
    assert len(work.records()) == 3


@pytest.mark.parametrize("content, message", [
    (TABLE + "T,4,999.90\n", "a count of 4, but it has 3 records"),
    (TABLE + "T,3,999.91\n", "a total of 999.91, but the sum of amount is 999.90"),
    (TABLE + "4,d,five\nT,4,1004.90\n", "without 1 records that could not be read or added (record 4"),
    (TABLE + "4,d\nT,4,1004.90\n", "without 1 records"),
    (TABLE, 'ends with "3,c,-0.2", which is not a trailer with a count'),
    (TABLE + "T,3\n", "not a trailer with a total"),
    (TABLE + "T,3.0,999.9\n", "not a trailer with a count"),
    ("", "not a trailer"),
])
def test_trailers_that_do_not(work, content, message):
    work.write("in/a.csv", content)
    work.flow(MOVES, trailer=CELLS, commit="file")
    assert message in work.run_once(status=1)
    assert (work.records(), work.names("failed")) == ([], ["a.csv"])


@pytest.mark.parametrize("error", [0, 1])
def test_a_control_total_through_kills(work, error):
    rows = 100_000
    work.write("in/a.csv", numbers(rows) + f"T,{rows},{sum(range(rows)) + error}\n")
    work.flow(read=TYPES, steps=[{"filter": "id % 3 > 0"}], trailer={**CELLS, "sum": "id"}, checkpoint="0s")
    assert run_through_kills(work, 1_000_000) > 0
    (file,) = work.status()
    assert (file["status"], ids(work)) == ("failed" if error else "completed", [n for n in range(rows) if n % 3])


GOOD = "id\n1\n"
DIGEST = sha256(GOOD)


@pytest.mark.parametrize("sidecar", [
    DIGEST,
    f"{DIGEST}  a.csv\n",
    f"{DIGEST.upper()} *export 7.csv\r\n",
    f"SHA256 (a.csv) = {DIGEST}\n",
    f"{'0' * 64}  data.csv\n{DIGEST}  ./out/a.csv\n{'1' * 64}  a.csv.bak\n",
    f"SHA256 hash of a.csv:\r\n{bytes.fromhex(DIGEST).hex(' ')}\r\nCertUtil: -hashfile command completed.\r\n",
    f"\r\nAlgorithm  Hash  Path\r\n---  ---  ---\r\nSHA256  {DIGEST.upper()}  C:\\Zoë\\a.csv\r\n".encode("utf-16"),
])
def test_checksums_as_tools_write_them(work, sidecar):
    work.write("in/a.csv", GOOD)
    work.write("in/a.csv.sha256", sidecar)
    work.flow({**MOVES, "sha256": True})
    work.run_once()
    assert (ids(work), work.names("in"), work.names("done")) == (["1"], [], ["a.csv", "a.csv.sha256"])
    assert [file["name"] for file in work.status()] == ["a.csv"]


@pytest.mark.parametrize("sidecar, message", [
    ("0" * 64, f"its SHA-256 is {DIGEST}, but a.csv.sha256 says 0000"),
    (hashlib.sha512(GOOD.encode()).hexdigest(), "holds no SHA-256"),
    (f"{DIGEST}  b.csv\n{DIGEST}  c.csv\n", "holds no SHA-256"),
])
def test_nothing_is_read_of_a_file_that_fails_its_checksum(work, sidecar, message):
    work.write("in/a.csv", GOOD)
    work.write("in/a.csv.sha256", sidecar)
    work.flow({**MOVES, "sha256": True})
    assert message in work.run_once(status=1)
    assert (work.records(), work.names("failed")) == ([], ["a.csv", "a.csv.sha256"])


def test_a_file_waits_for_its_checksum_and_its_marker(work):
    work.write("in/a.csv", GOOD)
    work.flow({"done": "delete", "sha256": "*.sum", "marker": ".ok"})
    for name, content, why in [("a.csv.ok", "", "marker a.csv.ok"), ("a.sum", "", "checksum a.sum is not there"),
                               ("a.sum", DIGEST, "still empty")]:
        assert why in work.run_once() and not work.records()
        work.write(f"in/{name}", content)
    work.run_once()
    assert (ids(work), work.names("in")) == (["1"], [])


@pytest.mark.parametrize("late, wrong", [("a.csv", "id\n"), ("a.csv.sha256", "0" * 64)])
def test_a_kept_file_is_tried_again_when_either_is_put_right(work, late, wrong):
    right = {"a.csv": GOOD, "a.csv.sha256": DIGEST + "\n"}
    for name, content in {**right, late: wrong}.items():
        work.write(f"in/{name}", content)
    work.flow({"sha256": True}, checkpoint="100ms")
    with work.running("run", "flow.yaml"):
        wait_until(lambda: work.status()[0]["status"] == "failed" and "why" not in work.status()[0], "the failure")
        work.write("next", right[late]).rename(work / "in" / late)
        wait_until(work.records, "the record")
    work.run_once()
    assert ids(work) == ["1"]


def test_duplicates_are_skipped_under_any_name(work):
    for name, content in [("a.csv", GOOD), ("b.csv", GOOD), ("c.csv", "id\n2\n"), ("d.csv", GOOD)]:
        work.write(f"in/{name}", content)
    work.flow({**MOVES, "skip_duplicates": True})
    assert "b.csv is skipped: it has the same content as a.csv" in work.run_once()
    work.write("in/a.csv", "id\n2\n")
    work.run_once()
    assert (ids(work), work.names("in"), len(work.names("done"))) == (["1", "2"], [], 5)
    assert [file.get("duplicate_of") for file in work.status()] == [None, "a.csv", None, "a.csv", "c.csv"]


def test_only_content_that_completed_and_is_remembered_counts(work):
    work.write("in/a.json", GOOD)
    work.write("in/b.csv", GOOD)
    work.flow({"skip_duplicates": True})
    work.run_once(status=1)
    work.write("in/c.csv", GOOD)
    work.run_once()
    assert ids(work) == ["1"]
    work.millrace("forget", "flow.yaml", "b.csv")
    work.run_once()
    assert ids(work) == ["1", "1"]


def test_duplicates_and_checksums_through_kills(work):
    for number in range(12):
        content = numbers(10_000 + number % 4)
        work.write(f"in/{number:02}.csv", content)
        work.write(f"in/{number:02}.csv.sha256", sha256(content))
    work.flow({"skip_duplicates": True, "sha256": True, "done": "delete"}, read=TYPES, checkpoint="0s")
    assert run_through_kills(work, 600_000) > 0
    assert ids(work) == [n for number in range(4) for n in range(10_000 + number)]
    assert work.names("in") == []


def test_nodes_of_a_cluster_deliver_content_once(work, database):
    for number in range(12):
        work.write(f"in/{number:02}.csv", numbers(5000 + number // 4))
    work.flow({"skip_duplicates": True, "done": "delete"}, sink={"file": "out/${file_stem()}.jsonl"})
    command = ("run", "flow.yaml", "--once", "--state", database.url)
    with work.running(*command) as one, work.running(*command) as other:
        assert (one.wait(), other.wait()) == (0, 0)
    assert sorted(len(work.records(f"out/{name}")) for name in work.names("out")) == [5000, 5001, 5002]
    assert work.names("in") == []


def test_checks_hold_in_the_tests_of_a_flow(work):
    work.flow({"sha256": True}, trailer={"count": 1}, tests=[
        {"input": "id,n\n1,1\nT,1\n", "expect": [{"id": "1", "n": "1"}]},
        {"input": "id,n\nT,1\n", "expect": [], "fails": True},
        {"input": [{"id": 1}], "expect": [{"id": 1}]}])
    work.millrace("test", "flow.yaml")


@pytest.mark.parametrize("source, sections, message", [
    ({}, {"max_rejects": "many"}, "a share such as 5%"),
    ({}, {"max_rejects": -1}, "a share such as 5%"),
    ({}, {"max_rejects": "101%"}, "a share such as 5%"),
    ({}, {"max_rejects": 1.5}, "a share such as 5%"),
    ({}, {"trailer": {"total": 2}}, "total and sum go together"),
    ({}, {"trailer": {"count": "rows"}}, "one group"),
    ({}, {"trailer": {"extra_lines": 1}}, "needs count or total"),
    ({}, {"trailer": {"count": 1}, "read": "json"}, "made of lines"),
    ({"sha256": "a/b"}, {}, "the ending of a name"),
    ({"follow": True, "skip_duplicates": True}, {}, "not with follow"),
])
def test_mistakes_in_the_flow(work, source, sections, message):
    work.flow(source, **sections)
    assert message in work.millrace("check", "flow.yaml", status=2).stderr
