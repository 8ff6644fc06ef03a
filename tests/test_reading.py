"""Files as people save them give the records of a clean one, or a message that names the cause."""

import io
import json
import zipfile

import pytest

TYPES = ("--types", "lot=Integer,unit_price=NUMBER,paid=boolean")
CLEAN = "lot,buyer,unit_price,paid\n1,Émile,1234.50,true\n2,Ada,0.75,false\n"
RECORDS = ('{"lot":1,"buyer":"Émile","unit_price":1234.50,"paid":true}\n'
           '{"lot":2,"buyer":"Ada","unit_price":0.75,"paid":false}\n')
FIRST, SECOND = RECORDS.splitlines()
ARRAY = f"[\n  {FIRST},\n  {SECOND}\n]\n"


def spreadsheet():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    return content.getvalue()


TABLES = {
    "clean": CLEAN,
    "excel": "\ufeff" + CLEAN.replace("\n", "\r\n").replace("true", "TRUE").replace("false", "FALSE"),
    "old mac": CLEAN.replace("\n", "\r"),
    "dos": CLEAN.replace("\n", "\r\n") + "\x1a",
    "sep line": "sep=;\r\n" + CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "thousands commas": CLEAN.replace("1234.50", '"1,234.50"'),
    "floats for integers": CLEAN.replace("\n1,", "\n1.0,").replace("\n2,", "\n2.0,"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "title": "Sales, May\nby region\n\n" + CLEAN,
    "title from a sheet": "Sales,,,\n,,,\n" + CLEAN + ",,,\n,,,\n",
    "double bars": CLEAN.replace(",", "||"),
    "markdown": "".join(f"| {row} |\n" for row in CLEAN.replace("paid\n", "paid\n--,--\n").replace(",", "|").split()),
    "blank rows": CLEAN.replace("\n", "\n\n"),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "names as typed": CLEAN.replace("lot,buyer,unit_price", " LOT , buyer ,Unit Price"),
}


@pytest.mark.parametrize("kind", TABLES)
def test_a_table_reads_like_a_clean_one(work, kind):
    work.write("a.csv", TABLES[kind])
    assert work.millrace("convert", "a.csv", "-", *TYPES).stdout == RECORDS


@pytest.mark.parametrize("name, content", [
    ("a.json", ARRAY), ("a.json", RECORDS), ("a.json", FIRST + SECOND), ("A.JSON", ARRAY.encode("utf-16")),
    ("a.jsonl", f"\ufeff{FIRST}\r\n\r\n\ufeff{SECOND}"), ("a.ndjson", RECORDS.replace("É", "\\u00c9")),
], ids=["indented", "lines", "concatenated", "utf-16", "joined", "escaped"])
def test_json_reads_like_clean_json(work, name, content):
    work.write(name, content)
    assert work.millrace("convert", name, "-").stdout == RECORDS


@pytest.mark.parametrize("name, content, cause", [
    ("a.txt", b"7z\xbc\xaf\x27\x1c", "7z"),
    ("a.csv", spreadsheet(), "xlsx"),
    ("a.xlsx", spreadsheet(), "no xlsx workbook"),
    ("a.csv", "<!DOCTYPE html>\n<p>Please log in</p>\n", "web page"),
    ("a.jsonl", '<?xml version="1.0"?>\n<Error/>\n', "XML"),
    ("a.csv", ARRAY, "JSON, not CSV"),
    ("a.jsonl", ARRAY, "to json"),
    ("a.jsonl", json.dumps({"tags": ["x", "y"]}, indent=1), "to json"),
    ("a.json", CLEAN, "check the format"),
    ("a.csv", "Sales, May\nlot,buyer\n1,Ada\n", "skip_lines"),
], ids=lambda value: value if isinstance(value, str) and len(value) < 15 else "")
def test_a_file_that_is_something_else_fails_and_says_what(work, name, content, cause):
    work.write(name, content)
    done = work.millrace("convert", name, "-", status=1)
    assert cause in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize("charset", ["UTF-16LE", "UTF-16BE", "UTF-32LE"])
@pytest.mark.parametrize("name, text", [("a.csv", CLEAN), ("a.json", ARRAY), ("a.txt", "мельница\nзерно\n")],
                         ids=["csv", "json", "cyrillic"])
def test_wide_text_without_a_mark_names_its_charset(work, name, text, charset):
    work.write(name, text)
    expected = work.millrace("convert", name, "-").stdout
    assert "looks like UTF-8" in work.millrace("convert", name, "-", "--charset", charset, status=1).stderr
    work.write(name, text.encode(charset))
    assert f"set charset to {charset}" in work.millrace("convert", name, "-", status=1).stderr
    assert work.millrace("convert", name, "-", "--charset", charset).stdout == expected


def test_windows_1252_is_never_guessed_or_replaced(work):
    work.write("a.csv", CLEAN.encode("cp1252"))
    done = work.millrace("convert", "a.csv", "-", *TYPES, status=3)
    assert done.stdout == SECOND + "\n"
    assert "windows-1252" in done.stderr
    done = work.millrace("convert", "a.csv", "-", *TYPES, "--charset", "windows-1252")
    assert done.stdout == RECORDS
    assert "warning" not in done.stderr


@pytest.mark.parametrize("content, options, doubt", [
    (CLEAN, ["--charset", "windows-1252"], "looks like UTF-8"),
    (CLEAN, ["--delimiter", ";"], "only one column"),
    (CLEAN.replace(",", "^"), [], "only one column"),
    ("grain,kg\nrye,25\nTotal,25\n", [], "skip_last_lines"),
    ("grain,weight\n,kg\nrye,25\n", [], "holds units"),
    ("lot,weight\n-,kg\n1,25\n", ["--types", "lot=integer", "--nulls", "n/a,-"], "holds units"),
    ("1,Ada\n2,Kai\n", [], "--no-header"),
    ("grain,weight\nkind,kg\nrye,25\n", [], "has no figures"),
])
def test_a_doubtful_reading_gets_a_warning(work, content, options, doubt):
    work.write("a.csv", content)
    log = work.millrace("convert", "a.csv", "-", *options).stderr
    assert any("warn" in line and doubt in line for line in log.splitlines()), log


@pytest.mark.parametrize("content, options, status", [
    ("grain,kg\noats,some\nrye,25\n", ["--types", "kg=integer"], 3),
    ("grain,kg\n,some\nrye,25\n", ["--types", "kg=integer"], 3),
    ("grain,kg\noats,some\nrye,25\n", ["--expected-columns", "grain,kg"], 0),
    ("grain,2025\nrye,25\n", ["--types", "grain=string"], 0),
])
def test_a_header_that_the_flow_names_is_not_doubted(work, content, options, status):
    work.write("a.csv", content)
    done = work.millrace("convert", "a.csv", "-", "--rejects", "bad.jsonl", *options, status=status)
    assert '"grain":"rye"' in done.stdout
    assert not any(doubt in done.stderr for doubt in ["skip_lines", "units", "--no-header"]), done.stderr


@pytest.mark.parametrize("name, content, reason", [
    ("a.csv", CLEAN + CLEAN.splitlines()[0], "repeats the header"),
    ("a.csv", CLEAN + '3,Kai,"1,234",true\n', "decimal_mark"),
    ("a.jsonl", RECORDS + "{'lot': 3}", "double quotes"),
    ("a.jsonl", RECORDS + '{"lot": NaN}', "NaN and Infinity"),
    ("a.jsonl", RECORDS + '{"lot": 3,}', "last comma"),
    ("a.jsonl", RECORDS + "// the end", "comments"),
    ("a.jsonl", '{"lots":[\n' + RECORDS, "not valid JSON"),
], ids=["header", "number", "quotes", "nan", "comma", "comment", "first"])
def test_a_bad_record_names_its_cause(work, name, content, reason):
    work.write(name, content)
    options = TYPES if name == "a.csv" else ()
    done = work.millrace("convert", name, "-", "--to", "JSONL", "--rejects", "bad.jsonl", *options, status=3)
    assert done.stdout == RECORDS
    [reject] = work.records("bad.jsonl")
    assert reason in reject["reason"]


def test_repeated_and_blank_names_lose_no_value(work):
    work.write("a.csv", "price, price ,,note\n1,2,3,4\n")
    assert work.millrace("convert", "a.csv", "-").stdout == '{"price":"1","price_2":"2","column_3":"3","note":"4"}\n'


def test_what_only_resembles_another_kind_of_file_is_read(work):
    work.write("a.csv", "[lot],{buyer}\n1,Ada\n")
    assert work.millrace("convert", "a.csv", "-").stdout == '{"[lot]":"1","{buyer}":"Ada"}\n'
    work.write("a.log", "\0\0\0\0\0\0<html>\n")
    assert json.loads(work.millrace("convert", "a.log", "-").stdout) == "\0\0\0\0\0\0<html>"


def test_convert_takes_the_options_of_a_database_dump(work):
    work.write("a.csv", "lot::note::kg\n1::a\\::b::\\N\n2\nEND 2\n")
    done = work.millrace("convert", "a.csv", "-", "--delimiter", "::", "--escape", "\\", "--nulls", "\\N,n/a",
                         "--pad-short-rows", "--skip-last-lines", "1")
    assert done.stdout == '{"lot":"1","note":"a::b","kg":null}\n{"lot":"2","note":null,"kg":null}\n'
    assert 'skipped "END 2"' in done.stderr


@pytest.mark.parametrize("name, line", [("a.csv", "{},x"), ("a.jsonl", '{{"n":{}}}'), ("a.txt", "{}")])
def test_only_the_last_lines_of_a_long_file_are_skipped(work, name, line):
    text = "".join(line.format(n) + "\r\n" for n in range(100_000))
    work.write(name, text)
    expected = work.millrace("convert", name, "-").stdout
    work.write(name, text + "rows: 100000\r\n\r\nend\r\n\r\n")
    assert work.millrace("convert", name, "-", "--skip-last-lines", "2").stdout == expected


def test_the_first_quote_may_come_long_after_the_sample(work):
    work.write("a.csv", "id,note\n" + "1,plain\n" * 200_000 + '2,"one, and\n""two"""\n')
    assert work.millrace("convert", "a.csv", "-").stdout.splitlines()[-1] == r'{"id":"2","note":"one, and\n\"two\""}'


def test_options_that_the_format_of_a_file_has_no_use_for_are_warned_of(work):
    work.write("in/a.csv", "n\n1\n")
    work.write("in/b.jsonl", '{"n":"2"}\n')
    work.flow(read={"types": {"n": "integer"}, "nulls": ["-"]})
    warnings = [line for line in work.run_once().splitlines() if "no use for" in line]
    assert len(warnings) == 1 and "b.jsonl: its name makes it jsonl, which has no use for types, nulls" in warnings[0]
    assert work.records() == [{"n": 1}, {"n": "2"}]


@pytest.mark.parametrize("content, note", [
    ("sep=;\na;b\nx;y\n", 'skipped Excel\'s line "sep=;"'), ("a,b,\nx,y,\n", "lines end in a delimiter"),
    ("Our lots\na,b\nx,y\n", 'warning a.csv: skipped "Our lots"')])
def test_what_is_skipped_is_logged(work, content, note):
    work.write("a.csv", content)
    done = work.millrace("convert", "a.csv", "-")
    assert done.stdout == '{"a":"x","b":"y"}\n' and note in done.stderr


@pytest.mark.parametrize("count, note", [("1", "skipped to line 2"), ("5", "nothing is left of it below skip_lines")])
def test_skip_lines_is_logged(work, count, note):
    work.write("a.csv", "Lots\na,b\nx,y\n")
    assert note in work.millrace("convert", "a.csv", "-", "--skip-lines", count).stderr
