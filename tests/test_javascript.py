"""The js step."""

import json
from pathlib import Path

import pytest

from harness import wait_until


def run(work, lines, js, status=0):
    """Returns the lines of the output."""
    work.write("in/a.jsonl", "".join(line + "\n" for line in lines))
    work.flow(steps=[{"js": js}])
    work.run_once(status=status)
    return (work / "out.jsonl").read_text().splitlines()


def ids(count):
    return [f'{{"id":{n}}}' for n in range(1, count + 1)]


def totals(work):
    [file] = work.status()
    return file["delivered"], file["filtered"], file["rejected"]


@pytest.mark.parametrize("script, expected", [
    ("record.twice = 2 * record.id // a note", ['{"id":1,"twice":2}', '{"id":2,"twice":4}']),
    ("record = {other: record.id}", ['{"other":1}', '{"other":2}']),
    ("return record.id > 1", ['{"id":2}']),
    ("if (record.id == 1) return null; return;", ['{"id":2}']),
    ("return [context.file_name, context.record_number]", ['["a.jsonl",1]', '["a.jsonl",2]']),
    ("return `é\\u{1f600}\\n${record.id}`", ['"é😀\\n1"', '"é😀\\n2"']),
    ("seen = (typeof seen == 'undefined' ? 0 : seen) + 1; return seen", ["1", "1"]),
])
def test_what_a_script_returns(work, script, expected):
    assert run(work, ids(2), script) == expected
    assert totals(work) == (len(expected), 2 - len(expected), 0)


@pytest.mark.parametrize("js", ["record.n++", {"script": "for (const record of records) record.n++", "chunk": 2}])
def test_numbers_that_a_script_leaves_alone_keep_their_digits(work, js):
    line = '{"n":%d,"price":120.50,"id":9007199254740993,"deep":[{"x":1.0e2},0.10000000000000000001],"s":"1.50"}'
    assert run(work, [line % 1, line % 5], js) == [line % 2, line % 6]


def test_fields_that_move_keep_their_digits(work):
    script = "return Object.fromEntries([['z', 0.5], ...Object.entries(record).reverse()])"
    assert run(work, ['{"b":1.50,"a":[2.0,3.0],"c":0.50}'], script) == ['{"z":0.5,"c":0.50,"a":[2.0,3.0],"b":1.50}']


def test_a_large_integer_is_never_rounded(work):
    lines = ['{"id":9007199254740993,"add":false}', '{"id":9007199254740993,"add":true}']
    script = "return {next: record.id + (record.add ? 1 : 2n)}"
    assert run(work, lines, script, status=3) == ['{"next":9007199254740995}']
    assert "BigInt" in work.rejects("a.jsonl")[0]["reason"]


def test_csv_goes_in_and_comes_out(work):
    work.write("in/a.csv", "sku,price\na,1.50\nb,\n")
    work.flow(read={"types": {"price": "number"}}, steps=[{"js": "record.sku += '!'"}], sink={"file": "out.csv"})
    work.run_once()
    assert (work / "out.csv").read_text() == "sku,price\na!,1.50\nb!,\n"


@pytest.mark.parametrize("statement, reason", [
    ("throw new Error('no good')", "no good"),
    ("record.total = record.missing * 2", 'the field "total" is NaN'),
    ("record.seen = new Set([1])", 'the field "seen" is Set'),
    ("record.cause = new Error('x')", 'the field "cause" is Error'),
    ("return (async () => record)()", "the result is Promise"),
    ("return () => record", "the result is a function"),
    ("record.self = record", "cyclic"),
    ("require('fs')", "require"),
    ("for (;;);", "longer than its limit of 100ms"),
])
def test_a_failure_rejects_its_record_alone(work, statement, reason):
    js = {"script": f"if (record.id == 2) {{ {statement} }}", "timeout": "100ms"}
    assert run(work, ids(3), js, status=3) == ['{"id":1}', '{"id":3}']
    [reject] = work.rejects("a.jsonl")
    assert (reject["record"], reject["stage"]) == (2, "step")
    assert reason in reject["reason"]


@pytest.mark.parametrize("script, expected, counts", [
    ("return {ids: records.map(r => r.id)}", ['{"ids":[1,2,3]}', '{"ids":[4,5]}'], (5, 0, 0)),
    ("return records.filter(r => r.id % 2).reverse()", ['{"id":3}', '{"id":1}', '{"id":5}'], (3, 2, 0)),
    ("return records.map(r => r.id == 2 ? null : r.id)", ["1", "3", "4", "5"], (5, 0, 0)),
    ("if (context.record_number == 1) return null", ['{"id":4}', '{"id":5}'], (2, 3, 0)),
    ("if (records.length == 3) return [1, () => 2]", ['{"id":4}', '{"id":5}'], (2, 0, 3)),
    ("if (records.length == 3) throw 'too many'", ['{"id":4}', '{"id":5}'], (2, 0, 3)),
])
def test_chunks(work, script, expected, counts):
    assert run(work, ids(5), {"script": script, "chunk": 3}, status=3 if counts[2] else 0) == expected
    assert totals(work) == counts


def test_chunks_are_the_same_whatever_the_kills(work):
    count, size = 300_000, 700
    work.write("in/a.jsonl", "\n".join(ids(count)))
    script = "for (const end = Date.now() + 4; Date.now() < end;); return {from: records[0].id, count: records.length}"
    work.flow(steps=[{"js": {"script": script, "chunk": size}}], checkpoint={"every": "10ms"})
    assert work.kill_repeatedly("run", "flow.yaml", "--once", progress=lambda: work.size("out.jsonl"), step=2500) >= 1
    assert work.records() == [{"from": n + 1, "count": min(size, count - n)} for n in range(0, count, size)]


FLOW = """source: {uri: in, stable_for: 0s}
steps:
  - js: |
      const a = 1;
      %s
      return record;
sink: {file: out.jsonl}
"""


def test_mistakes_are_placed_in_the_flow(work):
    work.write("in/a.jsonl", "{}")
    work.write("flow.yaml", FLOW % "const = 2;")
    done = work.millrace("check", "flow.yaml", status=2)
    assert "flow.yaml:5:7: SyntaxError" in done.stdout + done.stderr
    work.write("flow.yaml", FLOW % "record.a.b = 2;")
    work.run_once(status=3)
    assert "flow.yaml:5: TypeError" in work.rejects("a.jsonl")[0]["reason"]


@pytest.mark.parametrize("script, message", [
    ("record.id >= 2 && record.paid !== false;", "put return before it"),
    ("r => r.id > 1", "never calls it"),
    ("function process(record) {\n  return null;\n}\n", "never calls it"),
    ("function f(r) { r.id++ }\nf(record)", None),
    ("(r => r.id++)(record)", None),
    ("delete record.id", None),
    ("record.id >>= 1", None),
])
def test_a_script_that_could_do_nothing_is_refused(work, script, message):
    work.flow(steps=[{"js": script}])
    done = work.millrace("check", "flow.yaml", status=2 if message else 0)
    assert message is None or message in done.stdout + done.stderr


def test_a_script_in_a_file_can_log(work):
    work.write("note.js", "\ufeffconsole.log('saw', record);\r\nif (record.id == 2) missing();\r\n")
    work.write("in/a.jsonl", "\n".join(ids(2)))
    work.flow(steps=[{"js": {"file": "note.js"}}])
    assert 'saw {"id":1}' in work.run_once(status=3)
    assert "note.js:2: ReferenceError" in work.rejects("a.jsonl")[0]["reason"]


@pytest.mark.parametrize("steps, loaded", [([{"js": "return record"}], True), (None, False)])
def test_only_a_flow_with_a_script_loads_the_engine(work, steps, loaded):
    work.write("in/a.jsonl", json.dumps({"id": 1}))
    work.flow(steps=steps)
    with work.running("run", "flow.yaml") as process:
        wait_until(lambda: work.size("out.jsonl") > 0, "the record")
        assert ("javascriptcore" in Path(f"/proc/{process.pid}/maps").read_text()) == loaded
