"""Sheets as programs save them, and fixed-width text, give the right records or a message that names the cause."""

import datetime
import gzip
import io
import json
import os
import subprocess
import zipfile

import openpyxl
import pytest
import xlsxwriter
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from harness import PROGRAM, ROOT
from packing import PACKINGS, drop, zip_of

HEADER = ["lot", "buyer", "price", "paid", "day", "at"]
ROWS = [[1, "Émile & <co>", 1234.56, True, datetime.date(2025, 3, 4), datetime.datetime(2025, 3, 4, 9, 30, 15)],
        [2, None, 0.1, False, datetime.date(1999, 12, 31), datetime.datetime(2000, 2, 29)]]
RECORDS = ('{"lot":1,"buyer":"Émile & <co>","price":1234.56,"paid":true,"day":"2025-03-04",'
           '"at":"2025-03-04T09:30:15"}\n'
           '{"lot":2,"buyer":null,"price":0.1,"paid":false,"day":"1999-12-31","at":"2000-02-29T00:00:00"}\n')
TABLE = [HEADER, *ROWS]


def by_openpyxl(rows=TABLE, edit=lambda book: None, **settings):
    book = openpyxl.Workbook()
    for name, value in settings.items():
        setattr(book, name, value)
    for row in rows:
        book.active.append(row)
    edit(book)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def by_xlsxwriter(rows=TABLE, **options):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, options) as book:
        sheet = book.add_worksheet()
        formats = {datetime.date: book.add_format({"num_format": 14}),
                   datetime.datetime: book.add_format({"num_format": '[$-409]d\\ mmm yy "at" h:mm AM/PM;@'})}
        for number, row in enumerate(rows):
            for column, value in enumerate(row):
                sheet.write(number, column, value, formats.get(type(value)))
    return content.getvalue()


def repacked(workbook, edit):
    """`edit` takes and returns the name and the text of a part."""
    content = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook)) as old, zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as new:
        for name in reversed(old.namelist()):
            new.writestr(*edit(name, old.read(name).decode()))
    return content.getvalue()


def with_rows(xml):
    def edit(name, text):
        return name, text.replace("<sheetData/>", f"<sheetData>{xml}</sheetData>")
    return repacked(by_xlsxwriter([]), edit)


def with_sheet(name, rows, at=None, state="visible"):
    def edit(book):
        sheet = book.create_sheet(name, at)
        sheet.sheet_state = state
        book.active = book["Sheet"]
        for row in rows:
            sheet.append(row)
    return by_openpyxl(edit=edit)


def convert(work, content, *flags, name="a.xlsx", status=0):
    work.write(name, content)
    return work.millrace("convert", name, "-", *flags, status=status)


def records(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


SAVED = {
    "openpyxl": by_openpyxl,
    "openpyxl 1904": lambda: by_openpyxl(epoch=CALENDAR_MAC_1904),
    "openpyxl iso dates": lambda: by_openpyxl(iso_dates=True),
    "xlsxwriter": by_xlsxwriter,
    "xlsxwriter 1904": lambda: by_xlsxwriter(date_1904=True),
    "xlsxwriter inline strings": lambda: by_xlsxwriter(constant_memory=True),
    # The table under a title, with formulas for the prices, saved by LibreOffice 7.4.
    "libreoffice": (ROOT / "tests/files/libreoffice.xlsx").read_bytes,
    "title": lambda: by_openpyxl([["Sales, May"], ["by region"], [], *TABLE]),
    "group names": lambda: by_openpyxl([["Who", None, "What"], *TABLE]),
    "away from the corner": lambda: by_openpyxl([["Sales"], [], *([None, None, *row] for row in TABLE)]),
    "gaps": lambda: by_openpyxl([HEADER, [], ROWS[0], [" "], [], ROWS[1], ["", ""]]),
    "padded names": lambda: by_openpyxl([[f" {name}\u00a0" for name in HEADER], *ROWS]),
    "notes after": lambda: with_sheet("Notes", [["Exported today"]]),
    "empty sheet before": lambda: with_sheet("Empty", [], 0),
    "hidden sheet before": lambda: with_sheet("Lists", [["a", "b"]], 0, "hidden"),
    "odd names of parts": lambda: repacked(by_xlsxwriter(), lambda name, text: (name.upper().replace("/", "\\"), text)),
    "prefixed and indented": lambda: repacked(by_xlsxwriter(), lambda name, text: (
        name, "\ufeff" + text.replace("><", ">\r\n <").replace("</", "\0").replace("<", "<x:").replace("\0", "</x:")
        .replace("<x:?", "<?"))),
}


@pytest.mark.parametrize("kind", SAVED)
def test_a_sheet_reads_like_a_clean_one(work, kind):
    assert convert(work, SAVED[kind]()).stdout == RECORDS


def test_a_workbook_from_a_pipe_or_in_gzip(work):
    done = subprocess.run([PROGRAM, "convert", "-", "-", "--from", "xlsx"], input=by_openpyxl(), capture_output=True)
    assert done.stdout.decode() == RECORDS
    assert convert(work, gzip.compress(by_openpyxl()), name="a.xlsx.gz").stdout == RECORDS


def test_a_workbook_is_a_member_of_an_archive_and_is_none_itself(work):
    members = {"a.xlsx": by_openpyxl(), "b.XLSX": SAVED["libreoffice"](), "c.xlsx.gz": gzip.compress(by_xlsxwriter())}
    work.write("in/all.zip", zip_of(members))
    work.flow()
    work.run_once()
    assert (work / "out.jsonl").read_text() == RECORDS * 3
    assert [file["name"] for file in work.status()] == [f"all.zip/{name}" for name in members]
    assert convert(work, by_openpyxl(), "--from", "xlsx", name="export").stdout == RECORDS


def test_a_workbook_too_large_to_keep_in_memory(work):
    path = work.write("a.xlsx", by_openpyxl())
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("xl/media/image1.png", os.urandom(33 << 20))
    work.write("a.zip", zip_of({"a.xlsx": path.read_bytes()}, zipfile.ZIP_STORED))
    for name in ["a.xlsx", "a.zip"]:
        assert work.millrace("convert", name, "-").stdout == RECORDS
    assert "It has 2 records" in work.millrace("inspect", "a.xlsx").stdout


@pytest.mark.parametrize("name", ["a.xlsx", "misnamed.xls", "a.zip"])
def test_inspect_proposes_a_flow_for_a_sheet(work, name):
    workbook = by_openpyxl([["Sales, May"], [], ["lot", "kg", "day"],
                            ["1", 2.5, ROWS[0][4]], ["2", 3, None, None, "7"]])
    work.write(name, zip_of({"a.xlsx": workbook}) if name == "a.zip" else workbook)
    printed = work.millrace("inspect", name).stdout
    assert 'The sheet "Sheet"' in printed and "day: date" in printed
    work.write("flow.yaml", printed.replace("source:\n", "source:\n  stable_for: 0s\n"))
    work.run_once()
    assert work.records("out/" + work.names("out")[0]) == [
        {"lot": 1, "kg": 2.5, "day": "2025-03-04"}, {"lot": 2, "kg": 3, "day": None, "column_E": "7"}]


def test_a_sheet_is_held_to_its_row_of_totals(work):
    for name, total in [("good", 4.5), ("short", 9)]:
        work.write(f"in/{name}.xlsx", by_openpyxl([["lot", "kg"], [1, 1.25], [2, 3.25], ["Total", total]]))
    work.flow(trailer={"total": 1, "sum": "kg"})
    work.run_once(status=1)
    assert [(file["read"], file["status"]) for file in work.status()] == [(2, "completed"), (2, "failed")]


def test_what_a_format_makes_of_a_number(work):
    cases = [(45720.75, "yyyy-mm-dd", '"2025-03-04T18:00:00"'), (45720, "mmm", '"2025-03-04"'),
             (45720.999999999, "d/m/y h:mm", '"2025-03-05T00:00:00"'), (0.5, "h:mm", '"12:00:00"'),
             (1.25 / 86400, "mm:ss.000", '"00:00:01.250"'), (1.5, "[h]:mm", '"36:00:00"'),
             (59, "d/m/y", '"1900-02-28"'), (61, "d/m/y", '"1900-03-01"'), (731, "00000", '"00731"'),
             (3, '0 "days"', "3"), (3.5, "0.0\\m", "3.5"), (4, "[Red]General", "4"), (0.25, "0%", "0.25"),
             (-5, "#,##0.00 [$€-407];[Red]-#,##0.00", "-5"), (1e-5, "0.00E+00", "0.00001"), (1e22, "General", "1e+22")]

    def edit(book):
        for number, (_, code, _) in enumerate(cases, 1):
            book.active.cell(number, 1).number_format = code
    done = convert(work, by_openpyxl([case[:1] for case in cases], edit), "--no-header")
    assert done.stdout.splitlines() == [f"[{case[2]}]" for case in cases]


@pytest.mark.parametrize("cell, value", [
    ("<c><v>1234.5599999999999</v></c>", "1234.56"),
    ("<c><v>0.30000000000000004</v></c>", "0.30000000000000004"),
    ("<c><f>0.1+0.2</f><v>0.30000000000000004</v></c>", "0.3"),
    ("<c><v>12345678901234567890</v></c>", "12345678901234567890"),
    ("<c><v>12.0</v></c>", "12"),
    ('<c t="str"><f>A1</f><v>a_x000D__x005F_x0041__xD83D__xDE00_</v></c>', '"a\\r_x0041_😀"'),
    ('<c t="e"><f>1/0</f><v>#DIV/0!</v></c>', '"#DIV/0!"'),
    ('<c t="inlineStr"><is><r><rPr><b/></rPr><t>東</t></r><r><t>京 </t></r><rPh><t>とう</t></rPh></is></c>', '"東京 "'),
    ('<c r="C1"><v>1</v></c><c><v>2</v></c>', "null,null,1,2"),
])
def test_what_a_cell_becomes(work, cell, value):
    assert convert(work, with_rows(f"<row>{cell}</row>"), "--no-header").stdout == f"[{value}]\n"


@pytest.mark.parametrize("rows, flags, status, advice", [
    (TABLE, ["--types", "weight=number"], 1, "set sheet, skip_lines or header"),
    (TABLE, ["--types", "9=number"], 1, "check the sheet"),
    ([["lot;buyer"], ["1;Ada"]], [], 0, "read the CSV file instead"),
])
def test_advice_on_a_sheet_names_no_option_of_csv(work, rows, flags, status, advice):
    log = convert(work, by_openpyxl(rows), *flags, status=status).stderr
    assert advice in log and "delimiter" not in log


def test_the_dialect_of_csv_plays_no_part_in_a_sheet(work):
    assert records(convert(work, by_openpyxl([["'a'", "'b'"], [1, 2]]))) == [{"'a'": 1, "'b'": 2}]
    titled = by_openpyxl([["Sales, May, by lot"], ["lot", "kg"], [1, 2]])
    assert records(convert(work, titled, "--quote", "none")) == [{"lot": 1, "kg": 2}]


def test_text_with_both_decimal_marks_is_not_guessed_at(work):
    rows = [["kg"], [1.234], ["1,5"], ["2.5"], ["1.234"]]
    done = convert(work, by_openpyxl(rows), "--types", "kg=number", "--rejects", "bad", status=3)
    assert records(done) == [{"kg": 1.234}, {"kg": 2.5}]
    assert all("decimal_mark" in reject["reason"] for reject in work.records("bad"))


def test_types_apply_to_text_and_to_a_cell_s_own_value(work):
    rows = [["Lot", "Unit Price", "day", "code"], ["7", "1.234,5", "4.3.2025", 12],
            [8, 1.234, datetime.datetime(2025, 3, 4), True], [], [9.5, 1, None], [10, 1, 45720], [11, "#N/A"]]
    done = convert(work, by_openpyxl(rows), "--types", "lot=integer,unit_price=number,day=date,code=string",
                   "--decimal-mark", "comma", "--date-order", "dmy", "--rejects", "bad", status=3)
    assert done.stdout == ('{"lot":7,"unit_price":1234.5,"day":"2025-03-04","code":"12"}\n'
                           '{"lot":8,"unit_price":1.234,"day":"2025-03-04","code":"true"}\n')
    rejects = work.records("bad")
    assert [(reject["record"], reject["line"]) for reject in rejects] == [(3, 5), (4, 6), (5, 7)]
    assert rejects[0]["raw"] == "[9.5,1,null,null]"
    for reject, cause in zip(rejects, ["column lot (A)", "column as dates", "nulls"]):
        assert cause in reject["reason"]


@pytest.mark.parametrize("save", [by_openpyxl, by_xlsxwriter])
def test_a_formula_that_was_never_calculated_is_not_read_as_nothing(work, save):
    done = convert(work, save([["a", "b"], [1, "=A2+1"], [0, 0]]), status=3)
    assert records(done) == [{"a": 0, "b": 0}] and "cell B2 has a formula that was never calculated" in done.stderr


def test_values_beside_the_table_and_names_that_are_missing(work):
    done = convert(work, by_openpyxl([["a", None, "a"], [1, 2, 3], [4, 5, 6, None, "see me"]]), "--skip-lines", "0")
    assert records(done) == [{"a": 1, "column_2": 2, "a_2": 3}, {"a": 4, "column_2": 5, "a_2": 6, "column_E": "see me"}]


def test_rows_above_and_below(work):
    workbook = by_openpyxl([list("abcdef"), [], *TABLE, ["Total", None, 1234.66]])
    assert convert(work, workbook, "--skip-lines", "2", "--skip-last-lines", "1").stdout == RECORDS
    assert "skip_last_lines" in convert(work, workbook, "--skip-lines", "2").stderr


def test_the_choice_of_sheet(work):
    workbook = with_sheet("2", [["Exported today"]], 0)
    assert "set sheet" in convert(work, workbook, status=1).stderr
    assert convert(work, workbook, "--sheet", "sheet").stdout == RECORDS
    assert records(convert(work, workbook, "--sheet", "2", "--no-header")) == [["Exported today"]]
    assert '"2", "Sheet"' in convert(work, workbook, "--sheet", "3", status=1).stderr
    workbook = with_sheet("June", [["a", "b"], [1, 2]])
    assert 'only the sheet "Sheet" is read, not "June"' in convert(work, workbook).stderr
    assert records(convert(work, workbook, "--sheet", "2")) == [{"a": 1, "b": 2}]


def with_a_changed_digit():
    content = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(by_openpyxl())) as old, zipfile.ZipFile(content, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name))
    return content.getvalue().replace(b"1234.56", b"1234.57")


@pytest.mark.parametrize("make, cause", [
    (lambda: b"", "empty"), (lambda: b"a,b\n1,2\n", "no xlsx workbook"), (lambda: b"\xd0\xcf\x11\xe0\0", "password"),
    (lambda: by_openpyxl()[:-30], "cut short"), (with_a_changed_digit, "CRC"),
    (lambda: with_rows("<row/>" * 4_000_000), "200 times"),
    (lambda: with_rows('<row r="2"/><row r="1"/>'), "out of order"),
    (lambda: with_rows('<row><c r="ZZZZZZZZ1"/></row>'), "past column"),
    (lambda: with_rows("<row>"), "ends too early"),
], ids=range(9))
def test_a_workbook_that_fails_says_why(work, make, cause):
    assert cause in convert(work, make(), status=1).stderr


def long_sheet(ids):
    rows = "".join(f'<row r="{2 * at + 2}"><c><v>{n}{".5" * (n % 997 == 0)}</v></c></row>' for at, n in enumerate(ids))
    return with_rows('<row><c t="str"><v>id</v></c></row>' + rows)


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("name", ["a.xlsx", "a.dat"])
def test_kills(work, name, packing):
    ids = range(150_000)
    read = {"types": {"id": "integer"}}
    if name == "a.xlsx":
        content = long_sheet(ids)
    else:
        content = ("ID\n" + "".join(f"{n:8}\n" if n % 997 else "?\n" for n in ids)).encode()
        read["fields"] = {"id": 8}
    name = drop(work, name, content, packing)
    work.flow(read=read, checkpoint="0s")
    assert work.kill_repeatedly("run", "flow.yaml", "--once", progress=lambda: work.size("out.jsonl"), step=400_000) > 0
    assert work.records() == [{"id": n} for n in ids if n % 997]
    assert [reject["record"] - 1 for reject in work.rejects(name)] == list(ids[::997])


def test_inspect_types_a_column_of_numbers_of_which_some_are_text(work):
    work.write("a.xlsx", by_openpyxl([["kg", "code"], [2.5, 7], ["12", "yes"]]))
    printed = work.millrace("inspect", "a.xlsx").stdout
    assert '{"kg":2.5,"code":7}' in printed and '{"kg":12,"code":"yes"}' in printed


def test_a_workbook_that_is_saved_again_is_a_new_file_only_if_it_differs(work):
    work.flow()
    same = long_sheet([1, 2])
    for workbook in [same, same, long_sheet([1, 2, 3])]:
        work.write("in/a.xlsx", workbook)
        work.run_once()
    assert [record["id"] for record in work.records()] == [1, 2, 1, 2, 3]


FIELDS = ("--fields", "lot=4,buyer=8,price=7,note=4", "--types", "lot=integer,price=number")
FIXED = "0001Émile     12.50ok  \n   2Ada        0.75    \n"
FIXED_RECORDS = '{"lot":1,"buyer":"Émile","price":12.50,"note":"ok"}\n{"lot":2,"buyer":"Ada","price":0.75,"note":""}\n'


@pytest.mark.parametrize("content, flags", [
    (FIXED, []),
    ("\ufeff" + FIXED.replace("\n", "\r\n\r\n") + "\x1a", []),
    ("\n".join(line.rstrip() for line in FIXED.splitlines()), []),
    (FIXED.replace("\n", "   \n").replace("ok  ", "ok\0\0"), ["--width-unit", "characters"]),
    ("LOT BUYER     PRICENOTE\n---- ------- ------ ---\n" + FIXED, []),
    ("Sales\nNr  Kunde\n" + FIXED + "2 rows\n", ["--skip-lines", "2", "--skip-last-lines", "1"]),
    (FIXED.replace("Émile ", "Émile"), ["--width-unit", "bytes"]),
    (FIXED.encode("cp1252"), ["--charset", "windows-1252", "--width-unit", "bytes"]),
    (FIXED.replace("\n", "..").encode("cp037"), ["--charset", "IBM037", "--record-length", "25"]),
], ids=["clean", "dos", "trimmed", "padded", "header", "title", "bytes", "1252", "ebcdic"])
def test_fixed_width_text_reads_like_clean_text(work, content, flags):
    assert convert(work, content, *FIELDS, *flags, name="a.txt").stdout == FIXED_RECORDS


def test_fixed_width_files_that_were_joined_with_their_marks(work):
    done = convert(work, "\ufeffab12  \n\ufeffcd34  \n", "--fields", "a=2,b=4", name="a.txt")
    assert records(done) == [{"a": "ab", "b": "12"}, {"a": "cd", "b": "34"}]


def test_positions_and_filler(work):
    done = convert(work, "20250304xxab....\n", "--fields", "day=8,year=1-4,code=11-12,filler=4", name="a.txt")
    assert records(done) == [{"day": "20250304", "year": "2025", "code": "ab"}]


@pytest.mark.parametrize("line, reason", [
    ("0003Kai       12.50ok  more", "text follows the last field"), ("0003Kai       12.", "inside field price"),
    ("0003Kai\t12.50", "tab"), ("0003Kåre     12.50ok  ", "width_unit"), ("000xKai       12.50", "field lot"),
    ("0003Kåre     12.50ok     ", "width_unit"),
])
def test_a_line_that_does_not_fit_is_rejected(work, line, reason):
    done = convert(work, FIXED + line, *FIELDS, name="a.txt", status=3)
    assert done.stdout == FIXED_RECORDS and reason in done.stderr


@pytest.mark.parametrize("flags, status, cause", [
    (["--from", "fixed"], 2, "needs fields"), (["--fields", "a=0"], 2, "no place"),
    (["--fields", "a=2", "--types", "b=integer"], 2, "no field"), (["--from", "csv", "--fields", "a=2"], 2, "is for"),
    (["--fields", "a=2", "--record-length", "5"], 1, "holds a line end"),
    (["--fields", "a=2", "--record-length", "50"], 1, "cut short"),
])
def test_mistakes_in_fixed_width_options(work, flags, status, cause):
    assert cause in convert(work, "ab\ncd\n", *flags, name="a.txt", status=status).stderr


@pytest.mark.parametrize("charset", ["utf-8", "shift_jis"])
def test_a_record_that_ends_inside_a_character_fails_the_file(work, charset):
    done = convert(work, "abcd米efg".encode(charset), "--fields", "a=2", "--record-length", "5", "--charset", charset,
                   name="a.txt", status=1)
    assert done.stdout == "" and "ends inside a character" in done.stderr


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("name, make, read", [
    ("a.xlsx", lambda: by_openpyxl([["Sales"], [], [None, "by", "kg"], [None, "Ada", 1], [None, "Éa", 2.5]]), {}),
    ("a.dat", lambda: "Ada   1Éa 2.5".encode(), {"fields": {"by": 4, "kg": 3}, "record_length": 7}),
    ("a.txt", lambda: "BY  KG\nAda   1\nÉa  2.5\n".encode("cp1252"),
     {"fields": {"by": 4, "kg": 3}, "width_unit": "bytes", "charset": "windows-1252"}),
], ids=["sheet", "records", "lines"])
def test_a_reject_is_replayed_with_other_types(work, name, make, read, packing):
    name = drop(work, name, make(), packing)
    work.flow(read=read | {"types": {"kg": "integer"}})
    work.run_once(status=3)
    work.flow(read=read | {"types": {"kg": "number"}})
    work.millrace("replay", "flow.yaml", f"rejects/{name}.rejects.jsonl")
    assert work.records() == [{"by": "Ada", "kg": 1}, {"by": "Éa", "kg": 2.5}]
