"""The record steps, each through a flow."""

import json
import re
from decimal import Decimal

import pytest

from harness import ROOT


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def run(work, steps, content, name="a.jsonl", status=0, **sections):
    """Runs one file, of these records or this text, through the steps. Returns the lines of the output."""
    work.write(f"in/{name}", content if isinstance(content, str) else jsonl(content))
    work.flow(steps=steps, **sections)
    work.log = work.run_once(status=status)
    return (work / "out.jsonl").read_text().splitlines() if work.size("out.jsonl") else []


def reasons(work, name="a.jsonl"):
    return {reject["record"]: reject["reason"] for reject in work.rejects(name)}


def totals(work):
    return [tuple(file[key] for key in ("read", "delivered", "filtered", "rejected")) for file in work.status()]


def test_filter_set_select_compute_exactly_and_reject_what_they_cannot(work):
    steps = [{"filter": "paid and quantity >= 10"}, {"set": {"total": "quantity * price"}}, {"select": ["id", "total"]}]
    rows = "id,quantity,price,paid\n1,10,0.10,true\n2,9,1,true\n3,x,1,true\n4,30,1,false\n5,11,?,true\n6,12,,true\n"
    run(work, steps, rows, "a.csv", status=3)
    assert work.records() == [{"id": "1", "total": Decimal("1.00")}, {"id": "6", "total": None}]
    assert reasons(work, "a.csv") == {3: 'quantity: "x" is not a number', 5: 'quantity, price: "?" is not a number'}
    assert totals(work) == [(6, 2, 2, 2)]


RESHAPES = {
    "set in order": ({"set": {"b": "a + 1", "a": "b * 2"}}, {"a": 1, "z": 0}, '{"a":4,"z":0,"b":2}'),
    "set from a missing field": ({"set": {"b": "c"}}, {"a": 1}, '{"a":1,"b":null}'),
    "set in another case": ({"set": {"qty": "qty + 1"}}, {"QTY": 1, "z": 0}, '{"qty":2,"z":0}'),
    "set nested": ({"set": {"a.b": "a.b + 1", "a.c.d": "0"}}, {"a": {"b": 1}}, '{"a":{"b":2,"c":{"d":0}}}'),
    "set a name with a dot": ({"set": {"a.b": "2", "No. 1": "3"}}, {"a.b": 1}, '{"a.b":2,"No. 1":3}'),
    "set containers": ({"set": {"a": {"b": ["a", "'x'"]}}}, {"a": 1}, '{"a":{"b":[1,"x"]}}'),
    "select": ({"select": ["B b", {"n": "a + 1"}, "gone"]}, {"a": 1, "b B": 2}, '{"B b":2,"n":2,"gone":null}'),
    "select nested": ({"select": ["a.b", {"c": "a.b"}]}, {"a": {"b": 1}}, '{"a.b":1,"c":1}'),
    "select from an array": ({"select": {"id": "$[1]", "all": "$"}}, [7, 8], '{"id":8,"all":[7,8]}'),
    "drop": ({"drop": ["A", "c.d", "b.x"]}, {"a": 1, "b": 2, "c": {"D": 3, "e": 4}}, '{"b":2,"c":{"e":4}}'),
    "rename in place": ({"rename": {"A": "x"}}, {"a": 1, "b": 2}, '{"x":1,"b":2}'),
    "rename over a field": ({"rename": {"a": "b"}}, {"a": 1, "b": 2}, '{"b":1}'),
    "rename swaps": ({"rename": {"a": "b", "b": "a"}}, {"a": 1, "b": 2}, '{"b":1,"a":2}'),
}


@pytest.mark.parametrize("step, record, expected", RESHAPES.values(), ids=RESHAPES)
def test_reshape(work, step, record, expected):
    assert run(work, [step], [record]) == [expected]


def test_records_of_mixed_shapes_are_each_edited_alone(work):
    records = [{"a": 1, "n": {"x": 1}}, {"n": None, "A": 2}, 5, {"a": 3, "n": "text"}, {"n.x": 0}]
    lines = run(work, [{"set": {"n.x": "a"}}, {"rename": {"a": "b"}}], records, status=3)
    assert lines == ['{"b":1,"n":{"x":1}}', '{"n":{"x":2},"b":2}', '{"n.x":null}']
    assert "set needs a record with named fields" in reasons(work)[3]
    assert reasons(work)[4] == "n.x leads into a value that is not an object"


def test_a_misspelt_field_is_logged(work):
    run(work, [{"drop": "pasword"}], [{"password": "x"}])
    assert 'did you mean "password"?' in work.log


def test_validate_names_the_first_rule_that_fails(work):
    rules = ["n > 0", {"has an address": "mail like '%@%'"}]
    records = [{"n": 1, "mail": "a@b"}, {"n": 0, "mail": ""}, {"n": 1, "mail": None}, {"n": "x"}]
    assert run(work, [{"validate": rules}], records, status=3) == ['{"n":1,"mail":"a@b"}']
    assert reasons(work) == {2: "rule not met: n > 0", 3: "rule not met: has an address",
                             4: 'rule not met: n > 0 (n: "x" is not a number)'}


def test_explode_puts_each_item_in_the_place_of_its_array(work):
    records = [{"a": [1, {"b": 2}], "z": 1}, {"a": [], "z": 2}, {"z": 3}, {"a": "x"}, {"a": [1, 2, 3]}]
    lines = run(work, [{"explode": {"field": "a", "index": "i", "max_items": 2}}], records, status=3)
    assert lines == ['{"a":1,"z":1,"i":0}', '{"a":{"b":2},"z":1,"i":1}']
    assert reasons(work) == {4: "a is not an array; try: split() or parse_json() it in a set step",
                             5: "the array has over 2 items; try: raise max_items"}
    assert totals(work) == [(5, 1, 2, 2)]


def test_explode_a_nested_array_and_keep_empty_ones(work):
    lines = run(work, [{"explode": {"field": "o.a", "keep_empty": True}}], [{"o": {"a": [1, 2]}}, {"o": {"a": []}}])
    assert lines == ['{"o":{"a":1}}', '{"o":{"a":2}}', '{"o":{"a":null}}']


def test_a_record_with_one_bad_item_is_rejected_once_and_its_other_items_go_on(work):
    steps = [{"explode": "a"}, {"set": {"a": "10 / a"}}]
    assert run(work, steps, [{"a": [0, 5, 0]}], status=3) == ['{"a":2}']
    assert [reject["raw"] for reject in work.rejects("a.jsonl")] == ['{"a": [0, 5, 0]}']
    assert totals(work) == [(1, 0, 0, 1)]


def test_chunks_are_full_after_a_filter_and_never_span_files(work):
    work.write("in/b.jsonl", jsonl(range(3)))
    run(work, [{"filter": "$ % 3 != 0"}, {"chunk": 7000}], range(30_000))
    kept = [n for n in range(30_000) if n % 3]
    assert work.records() == [kept[:7000], kept[7000:14000], kept[14000:], [1, 2]]
    assert totals(work) == [(30_000, 20_000, 10_000, 0), (3, 2, 1, 0)]


def test_a_chunk_ends_early_at_its_size_in_bytes(work):
    lines = run(work, [{"chunk": {"size": 9, "max_bytes": 7}}], [1, 2, 3, 4, "a long text", 5])
    assert lines == ["[1,2,3]", "[4]", '["a long text"]', "[5]"]


def test_explode_undoes_chunk(work):
    assert run(work, [{"chunk": 2}, "explode"], [{"a": 1}, 2, [3]]) == ['{"a":1}', "2", "[3]"]


def test_a_rejected_chunk_rejects_each_of_its_records_though_they_came_in_other_batches(work):
    run(work, [{"chunk": 9001}, {"validate": "$[0] != 9001"}], range(20_000), status=3)
    rejects = [(reject["record"], reject["raw"]) for reject in work.rejects("a.jsonl")]
    assert rejects == [(n + 1, str(n)) for n in range(9001, 18_002)]
    assert totals(work) == [(20_000, 10_999, 0, 9001)]


PRODUCTS = "\ufeffProducts, March\nID;Title;Price\r\n7;Ash;1.50\r\n;;\r\n8;Elm;2\r\n7;Ash;1.50\r\n"
ORDERS = [{"id": 7.0}, {"id": "8", "title": "old"}, {"id": 9, "title": "own"}, {"id": None}]
FOUND = ['{"id":7.0,"Title":"Ash","Price":"1.50"}', '{"id":"8","Title":"Elm","Price":"2"}']


def test_lookup_reads_a_file_as_people_save_it_and_rejects_what_it_lacks(work):
    work.write("products.csv", PRODUCTS)
    assert run(work, [{"lookup": {"file": "products.csv", "key": "id"}}], ORDERS, status=3) == FOUND
    assert reasons(work) == {3: "products.csv has no row with id 9", 4: "products.csv has no row with id null"}


@pytest.mark.parametrize("missing, rest", [
    ("drop", []), ("keep", ['{"id":9,"Title":"own","Price":null}', '{"id":null,"Title":null,"Price":null}'])])
def test_lookup_can_keep_or_drop_what_it_lacks(work, missing, rest):
    work.write("products.csv", PRODUCTS)
    assert run(work, [{"lookup": {"file": "products.csv", "key": "id", "missing": missing}}], ORDERS) == FOUND + rest


def test_lookup_by_two_columns_with_expressions_on_both_sides(work):
    work.write("rates.json", '[{"a": "X", "b": "Y", "r": "2"}, {"a": "XY", "b": "", "r": "3"}]')
    step = {"lookup": {"file": "rates.json", "key": [{"a": "upper(c)"}, "b"], "fields": {"rate": "r * 10"}}}
    assert run(work, [step], [{"c": "x", "b": "Y"}]) == ['{"c":"x","b":"Y","rate":20}']


@pytest.mark.parametrize("table, options, message", [
    ("id,v\n1,a\n1,b\n", {}, 't.csv:3: an earlier row has id "1" too, and another v'),
    ("id,v\n1,a\n2,b\n3,c,d\n", {}, "t.csv:4: "),
    ("idd,v\n1,a\n", {}, 'has no column "id"'),
    ("id,title\n1,a\n", {"fields": "titel"}, 'has no column "titel"'),
    ("id,v\n1,a\n", {"max_size": 4}, "raise max_size"),
    ("", {"file": "gone.csv"}, "gone.csv"),
])
def test_a_faulty_lookup_file_stops_the_flow_before_it_starts(work, table, options, message):
    work.write("t.csv", table)
    assert run(work, [{"lookup": {"file": "t.csv", "key": "id", **options}}], [{"id": 1}], status=2) == []
    assert message in work.log


def test_dedupe_keeps_the_first_of_each_key_and_all_without_one(work):
    keys = [(1, "a"), (1.0, "A"), ("1", "a"), (1, None), (1, ""), (None, None), (None, ""), ("1a", ""), ("01", "a")]
    run(work, [{"dedupe": ["k", "lower(m)"]}], [{"k": k, "m": m, "n": n} for n, (k, m) in enumerate(keys)])
    assert [record["n"] for record in work.records()] == [0, 3, 5, 6, 7, 8]
    assert totals(work) == [(9, 6, 3, 0)]


@pytest.mark.parametrize("within, expected", [("file", "1 2 2 3 1 3 4"), ("flow", "1 2 3 4")])
def test_dedupe_within_a_file_or_across_files_and_runs(work, within, expected):
    work.write("in/0.jsonl", jsonl([1, 1, 2]))
    run(work, [{"dedupe": {"within": within}}], [2, 3])
    assert run(work, [{"dedupe": {"within": within}}], [1, 3, 4], "b.jsonl") == expected.split()


def test_dedupe_says_when_it_starts_to_forget(work):
    steps = [{"dedupe": {"within": "flow", "max_keys": 1000}}]
    run(work, steps, range(5000))
    assert "raise max_keys" in work.log
    assert run(work, steps, [*range(4000, 5000), 0], "b.jsonl")[5000:] == ["0"]


def test_dedupe_forgets_a_file_that_was_withdrawn(work):
    steps = [{"dedupe": {"within": "flow"}}]
    run(work, steps, "[1]", "a.json", commit="file")
    assert run(work, steps, json.dumps(list(range(30_000)))[:-1], "b.json", status=1, commit="file") == ["1"]
    (work / "in/b.json").unlink()
    assert run(work, steps, "[0, 1, 29000]", "c.json", commit="file") == ["1", "0", "29000"]


def test_aggregate_by_key_in_order_of_first_appearance(work):
    compute = {"n": "count()", "with": "count(x)", "sum": "sum(x)", "avg": "round(avg(x), 1)", "min": "min(x)",
               "max": "max(x)", "ends": "k || first(x) || last(x)"}
    rows = "K,x\nb,9\na,\nB,10.50\nb,\nb,oops\nc,oops\n"
    lines = run(work, [{"aggregate": {"by": {"k": "lower(k)"}, "compute": compute}}], rows, "a.csv", status=3)
    assert lines == ['{"k":"b","n":3,"with":2,"sum":19.50,"avg":9.8,"min":"9","max":"10.50","ends":"b910.50"}',
                     '{"k":"a","n":1,"with":0,"sum":null,"avg":null,"min":null,"max":null,"ends":null}']
    assert reasons(work, "a.csv") == {5: 'sum: "oops" is not a number', 6: 'sum: "oops" is not a number'}
    assert totals(work) == [(6, 4, 0, 2)]


def test_aggregate_gives_a_total_for_each_file_even_an_empty_one(work):
    work.write("in/b.csv", "x\n")
    step = {"aggregate": {"compute": {"file": "file_name()", "n": "count(*)"}}}
    assert run(work, [step], [1, 2]) == ['{"file":"a.jsonl","n":2}', '{"file":"b.csv","n":0}']


def test_aggregate_for_each_chunk(work):
    run(work, [{"aggregate": {"by": {"odd": "$ % 2"}, "compute": {"sum": "sum($)"}, "every": 3}}], range(7))
    assert [tuple(record.values()) for record in work.records()] == [(0, 2), (1, 1), (1, 8), (0, 4), (0, 6)]


def test_aggregate_rejects_at_its_limits(work):
    large = 9 * 10**37
    records = [{"k": 1, "x": large}, {"k": 1, "x": large}, {"k": 2, "x": 0}, {"k": 3, "x": 1}]
    step = {"aggregate": {"by": "k", "compute": {"n": "count()", "r": f"{large} / sum(x)"}, "max_groups": 2}}
    assert run(work, [step], records, status=3) == ['{"k":1,"n":1,"r":1}']
    found = reasons(work)
    assert "overflow" in found[2] and "raise max_groups" in found[4] and "division by zero" in found[0]


def test_route_takes_the_first_branch_that_fits_and_passes_on_the_rest(work):
    branches = {"large": {"when": "n > 100", "steps": [{"set": {"n": "-n"}}], "sink": {"file": "large.csv"}},
                "even": {"when": "n % 2 = 0", "sink": {"file": "even.jsonl"}}}
    assert run(work, [{"route": branches}], [{"n": n} for n in (1, 2, 200, "x", None)], status=3) == [
        '{"n":1}', '{"n":null}']
    assert (work / "large.csv").read_text() == "n\n-200\n"
    assert work.records("even.jsonl") == [{"n": 2}]
    assert totals(work) == [(5, 4, 0, 1)]


def test_sinks_get_every_record_and_do_not_see_each_others_steps(work):
    sinks = [{"steps": [{"drop": "a"}, {"filter": "b > 2"}], "sink": "b.jsonl"}, {"file": "out.jsonl"}]
    assert run(work, [], [{"a": 1, "b": 2}, {"a": 3, "b": 4}], sink=sinks) == ['{"a":1,"b":2}', '{"a":3,"b":4}']
    assert work.records("b.jsonl") == [{"b": 4}]
    assert totals(work) == [(2, 2, 0, 0)]


def test_a_handler_gets_the_record_as_it_entered_the_step(work):
    step = {"set": {"a": "a + 1", "b": "1 / b"}, "name": "invert", "on_error": {"sink": "bad.jsonl"}}
    assert run(work, [step], [{"a": 1, "b": 0}, {"a": 1, "b": 2}]) == ['{"a":2,"b":0.5}']
    [bad] = work.records("bad.jsonl")
    assert bad.pop("error").startswith("b: division by zero")
    assert bad == {"step": "invert", "record": {"a": 1, "b": 0}}
    assert work.rejects("a.jsonl") == []
    assert totals(work) == [(2, 2, 0, 0)]


def test_an_error_in_a_handler_rejects_the_record(work):
    handler = {"steps": [{"validate": "record.n < 0"}], "sink": "bad.jsonl"}
    run(work, [{"aggregate": {"compute": {"s": "sum(n)"}}, "on_error": handler}], [{"n": 1}, {"n": "x"}], status=3)
    assert work.records() == [{"s": 1}]
    assert list(reasons(work)) == [2]


def test_each_file_ends_in_on_complete_or_on_failure_once(work):
    work.write("in/b.json", "[1, 2, {")
    hooks = {"on_complete": {"steps": [{"select": ["file", "read", "delivered", "filtered"]}], "sink": "done.csv"},
             "on_failure": {"steps": [{"select": ["file", "status", {"why": "error != ''"}]}], "sink": "failed.csv"}}
    run(work, [{"filter": "$ > 1"}], [1, 2, 3], status=1, **hooks)
    work.run_once(status=(0, 1))
    assert (work / "done.csv").read_text() == "file,read,delivered,filtered\na.jsonl,3,2,1\n"
    assert (work / "failed.csv").read_text() == "file,status,why\nb.json,failed,true\n"


def test_log_only_watches_and_keeps_a_record_on_one_line(work):
    steps = [{"log": {"message": "saw ${t}", "when": "1 / n > 0", "level": "warning"}}, "log"]
    assert len(run(work, steps, [{"n": 1, "t": "a\nb"}, {"n": -1, "t": "c"}, {"n": 0, "t": "d"}])) == 3
    assert "saw a\\nb" in work.log and "saw c" not in work.log and '{"n":-1,"t":"c"}' in work.log
    assert "cannot log record 3: n: division by zero" in work.log


def test_check_reports_every_mistake_in_the_steps_at_its_place(work):
    work.write("flow.yaml", """source: {uri: in}
steps:
  - filter: quantity >= 10 && paid
  - set: {a: round(b, 2)}
  - select: [a, a]
  - rename: {a: c, b: c}
  - chunk: 0
  - aggregate: {by: a, compute: {n: b + count()}}
  - route: {rest: {sink: a.csv}, late: {when: a, sink: b.csv}}
  - dedup: a
  - select: {a, b}
  - drop: a, b
sink: out.csv
""")
    report = work.millrace("check", "flow.yaml", status=2).stderr
    for expected in ['3:28: "&" means nothing', "4:21: the expression ends", '5:17: "a" is named twice',
                     "6:23: two fields", "7:12: size cannot be 0", "8:37: this differs between the records",
                     '9:34: no record gets to the branch "late"', '10:5: there is no step "dedup"',
                     '11:14: "a" has no expression', "12:11: this is one name with a comma"]:
        assert f"flow.yaml:{expected}" in report
    assert "a comma ends it: put it in double quotes" in report


@pytest.mark.parametrize("expected, status", [(4, 0), (5, 1)])
def test_the_test_command_runs_the_steps_and_touches_no_file(work, expected, status):
    case = {"name": "doubles", "input": [{"n": 2}, {"n": "x"}], "expect": [{"n": expected}], "rejected": 1}
    work.write("in/a.jsonl", '{"n": 1}\n')
    work.flow(steps=[{"set": {"n": "n * 2"}}], tests=[case])
    done = work.millrace("test", "flow.yaml", status=status)
    assert ('is {"n":4}, and should be {"n":5}' in done.stdout + done.stderr) == bool(status)
    assert work.names(".") == ["flow.yaml", "in/a.jsonl"]


def test_the_manual_has_every_function():
    sources = "".join(path.read_text() for path in ROOT.glob("src/expr/*_functions.cc"))
    usages = re.findall(r'(?:Define\(|>\(|usage = )"(\w+\([^"]*\))"', sources)
    manual = (ROOT / "docs/expressions.md").read_text()
    assert len(usages) > 80
    assert [usage for usage in usages if f"`{usage}`" not in manual] == []
