"""The record steps, each through a flow."""

import json
from decimal import Decimal

import pytest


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
