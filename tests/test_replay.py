"""millrace replay: each reject goes through once more, and only where it is owed."""

import base64
import json
import signal

import pytest

from harness import wait_until

REJECTS = "rejects/a.csv.rejects.jsonl"
TYPES = {"types": {"id": "integer"}}


def replay(work, path=REJECTS, *flags, status=0):
    return work.millrace("replay", "flow.yaml", path, *flags, status=status).stderr


def edit(work, change, path=REJECTS):
    """Rewrites each line of a reject file as another program would."""
    lines = [json.loads(line) for line in (work / path).read_text().splitlines()]
    for line in lines:
        change(line)
    work.write(path, "".join(json.dumps(line) + "\n" for line in lines))


def mend(work, old, new, path=REJECTS):
    edit(work, lambda line: line.update(raw=line["raw"].replace(old, new)), path)


def column(work, name="out.jsonl", field="id"):
    return [record[field] for record in work.records(name)]


def must(condition):
    """A step that rejects the rows for which the condition is false."""
    return {"validate": [condition]}


def branch(name, *steps):
    return {"steps": list(steps), "sink": {"file": f"{name}.jsonl", "name": name}}


@pytest.fixture
def typed(work):
    work.write("in/a.csv", "id,name\n1,Ada\n2x,Bob\n3,Cy\n4y,Di\n")
    work.flow(read=TYPES)
    work.run_once(status=3)
    return work


def test_mended_records_go_once_and_the_rest_are_kept(typed):
    work = typed
    mend(work, "2x", "2")
    assert "1 delivered, 0 filtered, 1 rejected again" in replay(work, status=3)
    replay(work, status=3)
    assert column(work) == [1, 3, 2]
    (kept,) = work.rejects("a.csv")
    assert (kept["file"], kept["record"], kept["line"], kept["offset"], kept["raw"]) == ("a.csv", 4, 5, 26, "4y,Di")

    work.flow()
    replay(work)
    replay(work)
    work.run_once()
    assert column(work) == [1, 3, 2, "4y"]
    assert not [name for name in work.names("rejects") if not name.endswith(".replayed")]
    assert [(file["read"], file["delivered"]) for file in work.status()] == [(4, 2), (2, 1), (1, 0), (1, 1)]


def test_copies_of_a_reject_file_deliver_nothing_twice(typed):
    work = typed
    first, second = (work / REJECTS).read_text().splitlines(keepends=True)
    work.write("mine.jsonl", first + first)
    work.flow()
    assert "1 replayed before" in replay(work, "mine.jsonl")
    replay(work, "mine.jsonl")
    assert (column(work), (work / "mine.jsonl").read_text()) == ([1, 3, "2x"], first + first)
    replay(work, "a.csv.rejects.jsonl")
    work.write(REJECTS, second + first)
    assert "2 replayed before" in replay(work)
    assert column(work) == [1, 3, "2x", "4y"]


@pytest.mark.parametrize("encoding, end", [("utf-8-sig", "\r\n"), ("utf-16", "\r\n\r\n")])
def test_a_reject_file_as_an_editor_saves_it(typed, encoding, end):
    text = (typed / REJECTS).read_text().replace('"2x,Bob', '"2,Zoë').replace('"4y', '"4')
    typed.write(REJECTS, text.rstrip().replace("\n", end).encode(encoding))
    replay(typed)
    assert typed.records()[2:] == [{"id": 2, "name": "Zoë"}, {"id": 4, "name": "Di"}]


def test_each_file_is_replayed_in_its_own_header_and_dialect(work):
    work.write("in/a.csv", 'Report\n\nnote;id;price\n"x;\ny";1;1,50\nplain;2;2,25\n')
    work.write("in/b.csv", "price,id,note\n3.5,1,z\n")
    steps = [{"set": {"row": "record_number()", "from": "file_name()"}}]
    read = {"types": {"id": "integer", "price": "number"}}
    work.flow({"done": "delete"}, read=read, steps=[must("id > 1"), *steps])
    work.run_once(status=3)
    work.write("both.jsonl", (work / "rejects/b.csv.rejects.jsonl").read_text() + (work / REJECTS).read_text())
    work.write("in/c.csv", "id,price\n9,9\n")
    work.flow({"done": "delete"}, read=read, steps=steps)
    replay(work, "both.jsonl")
    assert (work / "out.jsonl").read_text().splitlines()[1:] == [
        '{"note":"x;\\ny","id":1,"price":1.50,"row":1,"from":"a.csv"}',
        '{"price":3.5,"id":1,"note":"z","row":1,"from":"b.csv"}']
    assert work.names("in") == ["c.csv"]


@pytest.mark.parametrize("name, content, read, second", [
    ("a.json", '{"all": [{"id": 1},\n {"id":\n 2}]}', {"path": "$.all[*]"}, {"id": 2}),
    ("a.jsonl", '{"id":1}\n{"id":2}', {}, {"id": 2}),
    ("a.txt", "1\n\n", {}, ""),
    ("a.tsv", "1\tx\n2\ty", {"header": False}, ["2", "y"]),
    ("a.csv", "id\n1\n2\nEND\n", {"skip_last_lines": 1}, {"id": "2"}),
    ("a.csv", "id\né\nü\n".encode("utf-16"), {}, {"id": "ü"}),
    ("a.bin", b"ab\xff\n", {"chunk_size": "2B"}, "/wo="),
])
def test_every_format(work, name, content, read, second):
    work.write(f"in/{name}", content)
    work.flow(read=read, steps=[{"js": "if (context.record_number == 2) throw 'no'"}])
    work.run_once(status=3)
    work.flow(read=read)
    replay(work, f"rejects/{name}.rejects.jsonl")
    assert work.records()[1:] == [second]


def test_bytes_that_were_not_text(work):
    work.write("in/a.csv", b"id,name\n" + b"1,Ada\n" * 3 + b"2,Zo\xeb\n3,Ren\xe9\n")
    work.flow(read={"charset": "UTF-8"})
    work.run_once(status=3)
    edit(work, lambda line: line.update({"raw": "2,Zoe"} if line["record"] == 4 else {}))
    replay(work, status=3)
    assert base64.b64decode(work.rejects("a.csv")[0]["raw_base64"]) == b"3,Ren\xe9"
    work.flow(read={"charset": "windows-1252"})
    replay(work)
    assert column(work, field="name")[3:] == ["Zoe", "René"]


def test_a_bad_edit_spoils_only_its_own_record(work):
    work.write("in/a.csv", "id,name\n0,a\n" + "x,b\n" * 4)
    work.flow(read=TYPES)
    work.run_once(status=3)
    edits = iter(['1,"open', "2,b\n3,c", "", '4,"c"'])
    edit(work, lambda line: line.update(raw=next(edits)))
    replay(work, status=3)
    assert column(work) == [0, 4]
    for reject, cause in zip(work.rejects("a.csv"), ["quote", "more than one", "no record"], strict=True):
        assert cause in reject["reason"]


def test_the_start_of_a_long_line_is_never_taken_for_all_of_it(work):
    path = "rejects/a.txt.rejects.jsonl"
    work.write("in/a.txt", "x" * 9000 + "\n")
    work.flow(read={"max_record": "5000B"})
    work.run_once(status=3)
    work.flow()
    replay(work, path, status=3)
    assert work.records() == [] and "only a piece" in work.rejects("a.txt")[0]["reason"]
    edit(work, lambda line: (line.update(raw="x" * 9000), line["replay"].pop("cut")), path)
    replay(work, path)
    assert work.records() == ["x" * 9000]


def test_only_the_sinks_that_failed_get_it(work):
    def flow(left, right):
        work.flow(read=TYPES, on_complete={"sink": {"file": "audit.jsonl", "name": "audit"}},
                  sink=[branch("all"), branch("left", must(left)), branch("right", must(right)),
                        branch("total", {"aggregate": {"compute": {"n": "count()"}}}),
                        {"file": "each/${file_stem()}.jsonl"}])

    work.write("in/a.csv", "id\n1\n2\n3\n4\n")
    flow("id > 2", "id % 2 = 0")
    work.run_once(status=3)
    flow("true", "id <> 1")
    replay(work, status=3)
    assert (sorted(column(work, "left.jsonl")), column(work, "right.jsonl")) == ([1, 2, 3, 4], [2, 4, 3])
    flow("true", "true")
    replay(work)
    assert (sorted(column(work, "left.jsonl")), column(work, "right.jsonl")) == ([1, 2, 3, 4], [2, 4, 3, 1])
    assert (column(work, "all.jsonl"), work.records("total.jsonl")) == ([1, 2, 3, 4], [{"n": 4}])
    assert (len(work.records("audit.jsonl")), work.names("each")) == (1, ["a.jsonl"])


def test_a_sink_that_is_gone_fails_the_replay_and_loses_nothing(work):
    work.write("in/a.csv", "id\n1\n")
    work.flow(sink=[branch("all"), branch("some", must("false"))])
    work.run_once(status=3)
    before = (work / REJECTS).read_text()
    work.flow(sink=[branch("all"), branch("other")])
    assert '"some", which the flow no longer has' in replay(work, status=1)
    assert (work / REJECTS).read_text() == before
    work.flow(sink=[branch("all"), branch("some")])
    replay(work)
    assert [column(work, f"{name}.jsonl") for name in ("all", "some", "other")] == [["1"], ["1"], []]


def test_a_mended_record_may_take_another_route(work):
    work.write("in/a.csv", "id\n-1\n")
    work.flow(read=TYPES, steps=[{"route": {"low": {"when": "id < 5", **branch("low", must("id > 0"))}}}])
    work.run_once(status=3)
    mend(work, "-1", "7")
    replay(work)
    assert (column(work), work.records("low.jsonl")) == ([7], [])


def test_dedupe_passes_what_it_has_seen_and_judges_what_it_has_not(work):
    dedupe = {"dedupe": {"key": "id", "within": "flow"}}
    work.write("in/a.csv", "id\n1\n2\n1x\n3x\n")
    work.flow(read=TYPES, steps=[dedupe, must("id <> 2")])
    work.run_once(status=3)
    work.flow(read=TYPES, steps=[dedupe])
    mend(work, "x", "")
    assert "2 delivered, 1 filtered" in replay(work)
    assert sorted(column(work)) == [1, 2, 3]


ITEMS = "rejects/a.jsonl.rejects.jsonl"


def test_only_the_items_that_failed_go_again(work):
    work.write("in/a.jsonl", '{"n":[[1,-2],[3],[-4,5,-6]]}\n{"n":[[-7,-8]]}\n')
    work.flow(steps=[{"explode": "n"}, {"explode": "n"}, {"js": "record.seen = true"}, must("n > 0")])
    work.run_once(status=3)
    mend(work, "-4", "4", ITEMS)
    mend(work, "-7,-8", "7,8,9", ITEMS)
    replay(work, ITEMS, status=3)
    assert column(work, field="n") == [1, 3, 5, 4, 7, 8, 9]

    mend(work, "[1,-2]", "[1]", ITEMS)
    mend(work, "-6", "6", ITEMS)
    replay(work, ITEMS, status=3)
    assert "it had 2 items" in work.rejects("a.jsonl")[0]["reason"]
    mend(work, "[1]", "[1,2]", ITEMS)
    replay(work, ITEMS)
    assert sorted(column(work, field="n")) == list(range(1, 10))


def test_items_are_not_sent_twice_when_their_step_is_renamed(work):
    work.write("in/a.jsonl", '{"n":[1,-2]}\n')
    work.flow(steps=[{"explode": "n"}, must("n > 0")])
    work.run_once(status=3)
    work.flow(steps=[{"explode": "n", "name": "items"}])
    replay(work, ITEMS, status=3)
    assert column(work, field="n") == [1] and "no longer has that step" in work.rejects("a.jsonl")[0]["reason"]


def test_rows_that_were_made_from_several_records(work):
    work.write("in/a.csv", "id\n1\n-2\n3\n-4\n5\n")
    work.flow(read=TYPES, steps=[{"chunk": 4}, "explode", must("id > 0")])
    work.run_once(status=3)
    before = (work / REJECTS).read_text()
    mend(work, "-2", "2")
    assert 'mend the row under "rows"' in replay(work, status=2)
    work.write(REJECTS, before.replace(r'\":-2', r'\":2'))
    replay(work, status=3)
    mend(work, "-4", "4")
    replay(work)
    assert column(work) == [1, 3, 5, 2, 4]


def test_a_script_that_makes_rows_of_its_own(work):
    script = {"js": {"chunk": 2, "script": "return [...records, {id: -records.length}]"}}
    work.write("in/a.csv", "id\n1\n2\n3\n")
    work.flow(read=TYPES, steps=[script, must("id > 1")])
    work.run_once(status=3)
    work.flow(read=TYPES, steps=[script, must("true")])
    replay(work)
    assert sorted(column(work)) == [-2, -1, 1, 2, 3]


def test_a_total_that_was_rejected(work):
    total = {"aggregate": {"by": "id", "compute": {"n": "count()"}}}
    work.write("in/a.csv", "id\na\nb\na\nc\na\nb\n")
    work.flow(steps=[total, must("n < 2")])
    work.run_once(status=3)
    work.flow(steps=[total, must("true")])
    replay(work)
    assert work.records() == [{"id": "c", "n": 1}, {"id": "a", "n": 3}, {"id": "b", "n": 2}]


@pytest.mark.parametrize("commit, threads", [("stream", "1"), ("stream", "4"), ("file", "4")])
def test_kills_with_items_chunks_and_branches(work, commit, threads):
    """Each record has three items. One branch rejects items, and the other whole chunks, which straddle records."""
    def flow(item, chunk):
        picky = {"js": f"if (record.some(item => {chunk})) throw 'no'"}
        work.flow(steps=[{"explode": "n"}, {"select": ["n"]}], commit=commit, checkpoint="0s",
                  sink=[branch("items", must(item)), branch("chunks", {"chunk": 7}, picky)])

    def progress():
        store = work / ".millrace/test.db-wal"
        return work.size("items.jsonl") + (store.stat().st_size if store.exists() else 0)

    def through_kills(*command):
        return work.kill_repeatedly(*command, "--threads", threads, progress=progress, step=60_000)

    records = 12_000
    work.write("in/a.jsonl", "".join(f'{{"n":[{3 * n},{3 * n + 1},{3 * n + 2}],"pad":"{"x" * 150}"}}\n'
                                     for n in range(records)))
    flow("n % 4 = 0", "item.n % 10 == 0")
    through_kills("run", "flow.yaml", "--once")
    assert len(work.rejects("a.jsonl")) == work.status()[0]["rejected"] == records
    flow("n % 1000 <> 1", "item.n % 1000 == 0")
    assert through_kills("replay", "flow.yaml", ITEMS) > 0
    assert 0 < len(work.rejects("a.jsonl")) < records / 10
    flow("true", "false")
    through_kills("replay", "flow.yaml", ITEMS)
    assert sorted(column(work, "items.jsonl", "n")) == list(range(3 * records))
    assert sorted(item["n"] for chunk in work.records("chunks.jsonl") for item in chunk) == list(range(3 * records))
    assert not work.rejects("a.jsonl") and not work.names(".millrace/test.spool/replays")


@pytest.fixture
def many(work):
    work.write("in/a.csv", "id,pad\n" + "".join(f"{n}x,{'x' * 100}\n" for n in range(30_000)))
    work.flow(read=TYPES)
    work.run_once(status=3)
    work.flow(checkpoint="0s")
    return work


def interrupt_replay(work, how):
    with work.running("replay", "flow.yaml", REJECTS) as process:
        wait_until(lambda: work.size("out.jsonl") > 600_000, "some output")
        process.send_signal(how)
        return process.wait()


def test_the_next_run_finishes_a_replay_that_was_killed(many):
    interrupt_replay(many, signal.SIGKILL)
    many.write("in/b.csv", "id,pad\nlast,x\n")
    many.run_once()
    assert "30000 replayed before" in replay(many) or not (many / REJECTS).exists()
    assert column(many) == [f"{n}x" for n in range(30_000)] + ["last"]


def test_two_replays_at_once(many):
    with many.running("replay", "flow.yaml", REJECTS) as other:
        replay(many)
        assert other.wait() == 0
    assert column(many) == [f"{n}x" for n in range(30_000)]


def test_a_file_that_was_cut_short_is_finished_first(work):
    rows = 200_000
    work.write("in/a.csv", "id,pad\n" + "".join(f"{n}{'' if n % 997 else 'x'},{'y' * 50}\n" for n in range(rows)))
    work.flow(read=TYPES, checkpoint="0s")
    with work.running("run", "flow.yaml"):
        wait_until(lambda: work.size(REJECTS) > 0, "a reject")
    work.write("in/b.csv", "id\n-1\n")
    replay(work, status=3)
    mend(work, "x", "")
    replay(work)
    assert sorted(column(work)) == list(range(rows))


@pytest.mark.parametrize("follow", [False, True])
def test_a_running_flow_takes_the_records(work, follow):
    work.write("in/a.csv", "id\n1\n2x\n3y\n")
    work.flow({"follow": follow}, read=TYPES, checkpoint="100ms")
    with work.running("run", "flow.yaml") as run:
        wait_until(lambda: work.size(REJECTS) > 0 and "put away" not in work.status()[0].get("why", ""), "the rejects")
        mend(work, "2x", "2")
        assert "is running" in replay(work, status=3)
        kept = "rejects/a.csv.replay.rejects.jsonl" if follow else REJECTS
        mend(work, "3y", "3", kept)
        replay(work, kept)
        work.write("b.csv", "id\n4\n").rename(work / "in/b.csv")
        wait_until(lambda: len(work.records()) == 4, "the next file")
        run.terminate()
        assert run.wait() == 0
    work.run_once()
    assert column(work) == [1, 2, 3, 4]


@pytest.mark.parametrize("commit", ["stream", "file"])
def test_rows_that_postgres_refused(work, database, commit):
    rows = 20_000
    database.sql("create table t (id int constraint small check (id < 10), pad text)")
    work.write("in/a.csv", "id,pad\n" + "".join(f"{n},{'x' * 150}\n" for n in range(rows)))
    sinks = [{"postgres": {"url": database.url, "table": "t"}}, {"file": "out.jsonl"}]
    work.flow(read=TYPES, commit=commit, checkpoint="0s",
              sink=[{"steps": [must("id < 20")], "sink": sinks[0]}, sinks[1]])
    work.run_once(status=3)
    database.sql("alter table t drop constraint small, add check (id <> 15)")
    work.flow(read=TYPES, commit=commit, checkpoint="0s", sink=sinks)
    with work.running("replay", "flow.yaml", REJECTS) as process:
        wait_until(lambda: process.poll() is not None or int(database.sql("select pg_relation_size('t')")) > 1e6,
                   "rows")
    replay(work, status=3)
    assert database.sql("select count(*), count(distinct id) from t") == f"{rows - 1}|{rows - 1}"
    assert [(reject["record"], reject["stage"]) for reject in work.rejects("a.csv")] == [(16, "sink")]
    assert column(work) == list(range(rows))


@pytest.mark.parametrize("is_running", [False, True])
def test_in_a_cluster(work, database, is_running):
    state = ("--state", database.url)
    work.write("in/a.csv", "id\n1\n2x\n3y\n")
    work.flow(read=TYPES, sink={"file": "out/${file_stem()}.jsonl"})
    work.millrace("run", "flow.yaml", "--once", *state, status=3)
    mend(work, "2x", "2")
    with work.running(*(("run", "flow.yaml", *state) if is_running else ("--version",))):
        wait_until(lambda: not is_running or '"live"' in work.millrace("status", "flow.yaml", "--json", *state).stdout,
                   "the node")
        replay(work, REJECTS, *state, status=3)
    assert [column(work, f"out/{name}") for name in work.names("out")] == [[2], [1]]
    assert [reject["raw"] for reject in work.rejects("a.csv")] == ["3y"]


def test_lines_from_before_they_had_a_version(typed):
    edit(typed, lambda line: (line.pop("version"), line.pop("replay")))
    text = (typed / REJECTS).read_text()
    typed.flow()
    replay(typed)
    typed.write(REJECTS, text)
    replay(typed)
    assert column(typed) == [1, 3, "2x", "4y"]


@pytest.mark.parametrize("change, message", [
    (lambda line: line.update(version=2), "format version 2"),
    (lambda line: line.update(raw={"id": 4}), "not a string"),
    (lambda line: line.pop("raw"), "not a reject"),
    (lambda line: line.update(file="b.csv"), "does not remember"),
    (lambda line: line["replay"].update(flow="other"), 'by the flow "other"'),
    (lambda line: line["replay"].update(owed=[{"parts": [{"explode": [5, 2]}]}]), "damaged"),
    (lambda line: line["replay"].update(owed=[{"too": ["file"]}]), "damaged"),
])
def test_one_wrong_line_stops_the_replay_before_it_starts(typed, change, message):
    edit(typed, lambda line: change(line) if line["record"] == 4 else None)
    typed.flow()
    log = replay(typed, status=2)
    assert "a.csv.rejects.jsonl:2:" in log and message in log
    assert column(typed) == [1, 3]


def test_files_that_are_no_reject_files(typed):
    assert "no reject file" in replay(typed, "rejects/b.csv.rejects.jsonl", status=2)
    assert "a.csv:1:" in replay(typed, "in/a.csv", status=2)
    assert "has no state" in replay(typed, REJECTS, "--state", "elsewhere", status=2)


def test_a_file_that_will_be_read_again_is_not_replayed(typed):
    typed.millrace("forget", "flow.yaml", "a.csv")
    assert "does not remember" in replay(typed, status=2)
    typed.flow(read=TYPES, commit="file", max_rejects=1)
    typed.run_once(status=1)
    assert "failed as a whole" in replay(typed, "rejects/a.csv.2.rejects.jsonl", status=2)


def test_a_file_whose_title_was_taken_for_its_header_must_be_read_again(work):
    work.write("in/a.csv", "People\nname,city\nAda,Rome\n")
    work.flow()
    work.run_once(status=3)
    work.flow(read={"skip_lines": 1})
    assert "millrace forget" in work.millrace("replay", "flow.yaml", "rejects/a.csv.rejects.jsonl", status=1).stderr
    work.millrace("forget", "flow.yaml", "a.csv")
    work.run_once()
    assert work.records() == [{"name": "Ada", "city": "Rome"}]
