"""What reaches output files and reject files, and when."""

import base64

import pytest

from harness import wait_until

BROKEN = '[{"id":1},{"id":2},{"id"'


def texts(work, folder="out"):
    return {name: (work / folder / name).read_text() for name in work.names(folder)}


def test_an_appended_csv_has_one_header_across_runs_and_column_orders(work):
    work.flow(sink={"file": "out/all.csv"})
    work.write("in/a.csv", "id,note\n1,one\n")
    work.run_once()
    work.write("in/b.csv", 'note,id\n"two, too",2\n')
    work.run_once()
    assert texts(work) == {"all.csv": 'id,note\n1,one\n2,"two, too"\n'}


def test_a_field_that_the_csv_has_no_column_for_is_rejected(work):
    work.flow(sink={"file": "out/all.csv"})
    work.write("in/a.jsonl", '{"id":1}\n{"id":2,"note":"new"}\n')
    work.run_once(status=3)
    (reject,) = work.rejects("a.jsonl")
    assert (reject["stage"], reject["record"], "note" in reject["reason"]) == ("sink", 2, True)


def test_a_file_that_was_there_before_is_appended_to(work):
    work.write("out/all.csv", "id\n0")
    work.write("in/a.csv", "id\n1\n")
    work.flow(sink={"file": "out/all.csv"})
    work.run_once()
    assert texts(work) == {"all.csv": "id\n0\n1\n"}


@pytest.mark.parametrize("name, there", [
    ("all.csv", "name\nAda\n"),
    ("all.csv", "id,name\n7,Ada\n"),
    ("all.csv", "id card\n7\n"),
    ("all.tsv", "id\tname\n7\tAda\n"),
])
def test_a_csv_with_another_header_is_not_appended_to(work, name, there):
    work.write(f"out/{name}", there)
    work.write("in/a.csv", "id\n1\n")
    work.flow(sink={"file": f"out/{name}"})
    assert "header" in work.run_once(status=1)
    assert texts(work) == {name: there}


@pytest.mark.parametrize("text", ["", '{"id":"0"}\r\n'])
def test_a_file_in_utf_16_is_not_appended_to(work, text):
    there = ("\ufeff" + text).encode("utf-16-le")
    work.write("out.jsonl", there)
    work.write("in/a.csv", "id\n1\n")
    work.flow()
    assert "UTF-16" in work.run_once(status=1)
    assert (work / "out.jsonl").read_bytes() == there


def test_output_may_be_taken_away_between_files_but_not_edited(work):
    work.flow()
    work.write("in/a.csv", "id\n1\n2\n")
    work.run_once()
    work.write("out.jsonl", '{"id":"1"}\n')
    work.write("in/b.csv", "id\n3\n")
    assert "is not as millrace left it" in work.run_once(status=1)
    (work / "out.jsonl").unlink()
    work.run_once()
    assert work.records() == [{"id": "3"}]


def test_output_that_is_moved_away_from_a_running_flow_starts_again(work):
    work.flow()
    work.write("in/a.csv", "id\n1\n")
    with work.running("run", "flow.yaml"):
        wait_until(lambda: [file["status"] for file in work.status()] == ["completed"], "the first file")
        (work / "out.jsonl").rename(work / "taken.jsonl")
        work.write("b.csv", "id\n2\n").rename(work / "in/b.csv")
        wait_until(lambda: work.records() == [{"id": "2"}], "the second file")
    assert work.records("taken.jsonl") == [{"id": "1"}]


def test_a_file_for_each_input_never_replaces_one(work):
    work.flow({"done": "delete"}, sink={"file": "out/${file_stem()}.txt"})
    for line in ("one\n", "two\n"):
        work.write("in/a.txt", line)
        work.run_once()
    assert texts(work) == {"a.txt": "one\n", "a.2.txt": "two\n"}


def test_rolling_by_size(work):
    work.write("in/a.csv", "id\n1\n2\n3\n12345678\n4\n")
    work.flow(sink={"file": {"path": "out/p.csv", "roll": {"size": 7}}})
    work.run_once()
    assert texts(work) == {"p-000001.csv": "id\n1\n2\n", "p-000002.csv": "id\n3\n", "p-000003.csv": "id\n12345678\n",
                           "p-000004.csv": "id\n4\n"}


def test_rolling_by_count_goes_on_across_inputs(work):
    work.write("in/a.csv", "id\n1\n2\n3\n")
    work.write("in/b.csv", "id\n4\n5\n")
    work.flow(sink={"file": {"path": "out/p.csv", "roll": {"records": 2}}})
    work.run_once()
    assert texts(work) == {"p-000001.csv": "id\n1\n2\n", "p-000002.csv": "id\n3\n4\n", "p-000003.csv": "id\n5\n"}


@pytest.mark.parametrize("limit", ["every", "idle"])
def test_rolling_by_time_needs_no_further_record(work, limit):
    work.write("in/a.txt", "one\n")
    work.flow(sink={"file": {"path": "out/${part}.txt", "roll": {limit: "200ms"}}})
    with work.running("run", "flow.yaml"):
        wait_until(lambda: list(work.root.glob("out/[0-9]*")), "the rolled file")
    assert list(texts(work).values()) == ["one\n"]


@pytest.mark.parametrize("sink", [
    "out/all.jsonl", "out/${file_stem()}.jsonl", {"path": "out/p.jsonl", "roll": {"size": 10}}])
def test_with_commit_file_a_failed_file_leaves_nothing(work, sink):
    work.write("in/a.json", '[{"id":0}]')
    work.write("in/b.json", BROKEN)
    work.write("in/c.json", '[{"id":3}]')
    work.flow(sink={"file": sink}, commit="file", checkpoint="0s")
    work.run_once(status=1)
    assert "".join(texts(work).values()) == '{"id":0}\n{"id":3}\n'
    assert [(file["status"], file["delivered"]) for file in work.status()] == [
        ("completed", 1), ("failed", 0), ("completed", 1)]


def test_formulas_can_be_kept_as_text(work):
    work.write("in/a.jsonl", '{"a":"=1+1","b":-5}\n')
    work.flow(sink={"file": {"path": "out/a.csv", "escape_formulas": True}})
    work.run_once()
    assert texts(work) == {"a.csv": "a,b\n\"'=1+1\",-5\n"}


def test_standard_output_holds_only_records(work):
    work.write("in/a.csv", "id\n1\n")
    work.flow(sink={"file": "-"})
    assert work.millrace("run", "flow.yaml", "--once").stdout == '{"id":"1"}\n'


def test_a_reject_says_where_why_and_what(work):
    work.write("in/a.csv", b'id,note\n1,"two\nlines"\n12x,Ada\n3,caf\xe9\n')
    work.flow(read={"types": {"id": "integer"}, "charset": "UTF-8"})
    assert "a.csv completed: 3 read, 1 delivered, 0 filtered, 2 rejected" in work.run_once(status=3)
    typed, undecodable = work.rejects("a.csv")
    assert typed == {"file": "a.csv", "record": 2, "line": 4, "offset": 22, "stage": "parse",
                     "reason": 'column id: "12x" is not an integer', "raw": "12x,Ada",
                     "version": 1, "replay": {"flow": "test", "input": 1}}
    assert base64.b64decode(undecodable["raw_base64"]) == b"3,caf\xe9"
    assert "charset" in undecodable["reason"]


def test_a_later_file_of_the_same_name_has_its_own_reject_file(work):
    work.flow({"done": "delete"}, read={"types": {"id": "integer"}})
    for cell in "xy":
        work.write("in/a.csv", f"id\n{cell}\n")
        work.run_once(status=3)
    assert [[reject["raw"] for reject in work.rejects(name)] for name in ("a.csv", "a.csv.2")] == [["x"], ["y"]]
