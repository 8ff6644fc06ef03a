"""What `inspect` prints is a flow that runs as it stands, and reads the file as it was meant."""

import json
from decimal import Decimal

import pytest

TABLE = "lot,buyer,price,paid,day\n1,Émile,1234.50,true,2025-03-14\n2,Ada,0.75,false,2025-04-03\n"
RECORDS = [{"lot": 1, "buyer": "Émile", "price": Decimal("1234.50"), "paid": True, "day": "2025-03-14"},
           {"lot": 2, "buyer": "Ada", "price": Decimal("0.75"), "paid": False, "day": "2025-04-03"}]
LINES = ('{"lot":1,"buyer":"Émile","price":1234.50,"paid":true,"day":"2025-03-14"}\n'
         '{"lot":2,"buyer":"Ada","price":0.75,"paid":false,"day":"2025-04-03"}\n')
ARRAY = "[" + ",\n".join(LINES.splitlines()) + "]"
GERMAN = "lot;buyer;price;paid;day\r\n1;Émile;1.234,50;WAHR;14.03.2025\r\n2;Ada;0,75;FALSCH;03.04.2025\r\n"
XML = "<export><head><to/><to/></head><lots>" + "".join(
    "<lot>" + "".join(f"<{key}>{value}</{key}>" for key, value in record.items()) + "</lot>" for record in RECORDS
) + "</lots></export>"
ALIGNED = """\
  lot  buyer      price  paid   day
-----  ------  --------  -----  ----------
    1  Émile    1234.50  true   2025-03-14
    2  Ada         0.75  false  2025-04-03
"""


def inspect_and_run(work, name, content, *options, status=0):
    """Returns what was printed, and the records that it delivers from another folder."""
    work.write(name, content)
    printed = work.millrace("inspect", name, *options).stdout
    work.write("flows/flow.yaml", printed.replace("source:\n", "source:\n  stable_for: 0s\n"))
    work.run_once("flows/flow.yaml", status=status)
    return printed, [record for out in work.names("flows/out") for record in work.records(f"flows/out/{out}")]


FILES = {
    "clean.csv": TABLE,
    "german [1] #2.csv": GERMAN.encode("cp1252"),
    "unicode.txt": TABLE.replace(",", "\t").encode("utf-16"),
    "unmarked.dat": TABLE.replace(",", "|").encode("utf-16-le"),
    "american": TABLE.replace("2025-03-14", "3/14/25").replace("2025-04-03", "4/3/25"),
    "title.csv": "Sales, May\n\n" + TABLE,
    "apostrophes.csv": "".join(",".join(f"'{cell}'" for cell in row.split(",")) + "\n" for row in TABLE.split()),
    "table.md": "".join(f"| {row} |\n" for row in TABLE.replace("day\n", "day\n---,---\n").replace(",", "|").split()),
    "lines.log": LINES,
    "array.json": ARRAY,
    "array.csv": ARRAY,
    "envelope.xml": XML,
    "latin": ('<?xml version="1.0" encoding="ISO-8859-1"?>' + XML).encode("latin-1"),
    "undeclared.xml": XML.encode("cp1252"),
    "wide.txt": XML.encode("utf-16-be"),
    "aligned.txt": ALIGNED,
    "envelope.json": '{"tags": [{"a": 1}], "the data": {"lots": ' + ARRAY + '}, "next": null}',
}


@pytest.mark.parametrize("name", FILES)
def test_the_flow_delivers_typed_records(work, name):
    assert inspect_and_run(work, name, FILES[name])[1] == RECORDS


@pytest.mark.parametrize("name, content, records", [
    ("a.csv", "zip,phone,id,code\n01234,+4410,12345678901234567890,52e301\n",
     [{"zip": "01234", "phone": "+4410", "id": "12345678901234567890", "code": "52e301"}]),
    ("a.csv", "kg,note\n1,NULL\nn/a,x\n", [{"kg": 1, "note": None}, {"kg": None, "note": "x"}]),
    ("a.csv", "kg,land\n1,NA\nNA,NO\n", [{"kg": "1", "land": "NA"}, {"kg": "NA", "land": "NO"}]),
    ("a.csv", "1,rye\n2,oats\n", [[1, "rye"], [2, "oats"]]),
    ("a.csv", "grain,2024\nrye,7\n", [{"grain": "rye", "2024": 7}]),
    ("a.csv", 'n,note\n1,"say \\"hi\\""\n', [{"n": 1, "note": 'say "hi"'}]),
    ("a.csv", "People\nname,city\nAda,Rome\n", [{"name": "Ada", "city": "Rome"}]),
    ("a.csv", "at\n2025-03-14 09:30:00+01:00\n", [{"at": "2025-03-14T08:30:00Z"}]),
    ("a.csv", "lot,kg\n1,2\n2,3\nTotal,5\n", [{"lot": 1, "kg": 2}, {"lot": 2, "kg": 3}]),
    ("a.csv", "a,b\n", []),
    ("a.csv", "", []),
    ("a.jsonl", '{"a":1}\n{"b":[2]}\n3\n', [{"a": 1}, {"b": [2]}, 3]),
    ("a.log", "[09:30:00,123] opened\n[09:31:00,456] shut\n", ["[09:30:00,123] opened", "[09:31:00,456] shut"]),
    ("a.dat", b"\x00\xff\x01", ["AP8B"]),
    ("a.log", "INFO  opened\nWARN  slow\nINFO  shut\n", ["INFO  opened", "WARN  slow", "INFO  shut"]),
    ("a.xml", '<a><r n="1"><i><q>2</q></i><i><q>3</q></i></r><r n="2"><i><q>4</q></i></r></a>',
     [{"@n": 1, "i": [{"q": 2}, {"q": 3}]}, {"@n": 2, "i": [{"q": 4}]}]),
    ("a.xml", "<order><id>1</id><by>Ada</by></order>", [{"id": 1, "by": "Ada"}]),
    ("a.xml", "<orders/>", []),
], ids=["codes", "nulls", "namibia", "headless", "years", "escape", "title", "time", "totals", "header", "empty",
        "mixed", "log", "binary", "aligned log", "lists", "one record", "no records"])
def test_what_it_proposes(work, name, content, records):
    assert inspect_and_run(work, name, content)[1] == records


def test_it_asks_where_a_value_can_be_read_two_ways(work):
    content = "day;kg\n03/04/2025;1,234\n"
    printed, records = inspect_and_run(work, "a.csv", content)
    assert "--date-order" in printed and "--decimal-mark" in printed
    assert records == [{"day": "03/04/2025", "kg": "1,234"}]
    printed = work.millrace("inspect", "a.csv", "--date-order", "mdy", "--decimal-mark", "point").stdout
    assert '{"day":"2025-03-04","kg":1234}' in printed


def test_a_point_before_three_digits_needs_proof_among_semicolons(work):
    assert "--decimal-mark" in inspect_and_run(work, "a.csv", "n;kg\n1;1.234\n")[0]
    work.write("a.csv", "m;kg\n" + "1;1.234\n" * 100 + "1.5;2\n")
    assert '{"m":1,"kg":1.234}' in work.millrace("inspect", "a.csv").stdout


def test_names_and_values_stay_text(work):
    names = ["null", "a: b", "#c", "line\nsink: x", "${env:HOME}", "- d", "é", "*e"]
    content = ",".join(f'"{name}"' for name in names) + "\n" + ",".join(["1"] * 7) + ',"x\nsteps: y"\n'
    assert inspect_and_run(work, "a.csv", content)[1] == [dict.fromkeys(names, 1) | {"*e": "x\nsteps: y"}]


def test_the_report_and_the_flow_exactly_as_printed(work):
    work.write("a.csv", GERMAN + "3;Kai\r\n")
    printed = work.millrace("inspect", "a.csv").stdout
    for part in ['Delimiter ";"', "3 records, with 1 rejected", "Line 4 is rejected", LINES.splitlines()[0]]:
        assert part in printed
    assert ["#", "price", "number", "1234.50,", "0.75"] in [line.split() for line in printed.splitlines()]
    work.write("flow.yaml", printed)
    work.run_once(status=3)
    assert work.records("out/a.jsonl") == RECORDS


def test_only_the_top_of_a_large_file_is_read(work):
    work.write("a.json", json.dumps({"rows": [{"n": n} for n in range(200_000)]})[:-9])
    printed = work.millrace("inspect", "a.json").stdout
    assert "$.rows[*]" in printed and "goes by its first" in printed


@pytest.mark.parametrize("name, content, cause", [
    ("a.csv", "a;b,c\n1;2,3\n", "set delimiter"), ("a.json", '[{"a": 1', "cut short"), ("a.pdf", "%PDF-1.7\n", "PDF"),
    ("a.rar", b"Rar!\x1a\7\1\0", "rar archive")])
def test_a_file_that_cannot_be_read_gets_its_cause_and_no_flow(work, name, content, cause):
    work.write(name, content)
    done = work.millrace("inspect", name, status=1)
    assert cause in done.stderr and done.stdout == ""


@pytest.mark.parametrize("name, delimiter", [("000000_0", "\x01"), ("a.txt", "^"), ("a.csv", ":")])
def test_it_finds_a_rare_delimiter(work, name, delimiter):
    content = "lot,grain\n1,rye\n".replace(",", delimiter)
    assert inspect_and_run(work, name, content)[1] == [{"lot": 1, "grain": "rye"}]
