"""Gingester beyond single command lines: signals, large streams, servers, and the step of native flows."""

import datetime
import gzip
import http.client
import json
import re
import shlex
import signal
import sqlite3
import subprocess
import tarfile
import zipfile
import zlib
from contextlib import closing, contextmanager

import openpyxl
import pytest

from harness import PROGRAM, ROOT, wait_until
from servers.backend import Backend
from servers.kafka import Mock, consume
from servers.server import USER


def run(work, line, **options):
    """Returns the lines of the output, and the log."""
    done = work.millrace("gingester", "-r", "0", *shlex.split(line), **options)
    return done.stdout.splitlines(), done.stderr


def output(work, line, **options):
    lines, log = run(work, line, **options)
    assert log == ""
    return lines


@contextmanager
def started(work, line):
    """Gives the process, and a function that waits for a pattern in what it prints and logs."""
    def printed(pattern):
        def search():
            return re.search(pattern, (work / "background.log").read_text(), re.MULTILINE)

        wait_until(search, pattern)
        return search()

    with work.running("gingester", "-r", "0", *shlex.split(line)) as process:
        yield process, printed


@pytest.mark.parametrize("line", ["", "-t Nonsense --help", "-h"])
def test_the_help_is_the_reference_page(work, line):
    page = (ROOT / "docs/gingester-reference.md").read_text()
    assert work.millrace("gingester", *line.split()).stdout == page, \
        "run: millrace gingester --help > docs/gingester-reference.md"


def test_it_answers_to_its_own_name(work):
    (work / "gingester").symlink_to(PROGRAM)
    assert subprocess.check_output([work / "gingester", "-r", "0", "-t", "StdOut"]) == b"seed signal\n"


def test_flags_of_millrace_go_before_the_command(work):
    line = "gingester -t Log hello -t Log warn beware -t StringDef @ -q -t StdOut -- -t StringDef run -t StdOut".split()
    loud, quiet = work.millrace(*line), work.millrace("--log-format", "text", "-q", *line)
    assert loud.stdout == quiet.stdout == "-q\nrun\n"
    assert "hello" in loud.stderr and "1 processed" in loud.stderr
    assert re.fullmatch(r"WAR \S+ - beware\n", quiet.stderr)
    assert "leave --log-format out" in work.millrace("--log-format", "json", *line, status=2).stderr


@pytest.mark.parametrize("grace", ["-gs", ""])
def test_an_interrupt_finishes_the_scopes_only_with_grace(work, grace):
    line = f"{grace} -t Repeat 2000000000 -t Delay 1 -t StdOut -t OnFinish -t StdOut"
    with started(work, line) as (process, printed):
        printed("seed signal")
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert ("finish signal" in (work / "background.log").read_text()) == bool(grace)


def test_it_ends_when_nobody_reads_its_output():
    line = "-t Repeat 2000000000 -t StdOut"
    with subprocess.Popen([PROGRAM, "gingester", *line.split()], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.wait(60) == 128 + signal.SIGPIPE


def test_a_line_is_not_kept_waiting_for_the_next():
    line = "-r 0 -t StdIn -t InputStreamToJson -t JsonWrap -t StdOut"
    with subprocess.Popen([PROGRAM, "gingester", *line.split()], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          bufsize=0) as process:
        for number in range(2):
            process.stdin.write(b"[%d]\n" % number)
            assert process.stdout.readline() == b'{"value":[%d]}\n' % number


def test_a_timer_closes_groups(work):
    line = "-t CronJob '* * * * * *' -sft GroupByTimeInterval PT0.05S inactivity -stof -f interval -t StdOut"
    with started(work, line) as (_, printed):
        printed("^0$")


def test_a_watch_sees_a_new_file(work):
    with started(work, "-t PathWatch in -t ToString -t StdOut"):
        wait_until(lambda: work.write("in/a", "x") and "in/a\n" in (work / "background.log").read_text(), "the path")


ROWS = [{"id": str(n), "note": f'é "{n}",\nnext' * (n % 3), "pad": "x" * (n % 50)} for n in range(20000)]
AS_LINES = "\n".join(json.dumps(row, ensure_ascii=False, separators=(",", ":")) for row in ROWS)


@pytest.mark.parametrize("between", ["", "-s", "-pt 1"], ids=["as runs", "as items", "on a worker"])
@pytest.mark.parametrize("reader", ["DsvToJson", "InputStreamToJson", "ToLines", "JsonStream $.rows[*]"])
def test_records_survive_the_edges_of_blocks(work, reader, between):
    if reader == "DsvToJson":
        rows = ['{id},"{}",{pad}'.format(row["note"].replace('"', '""'), **row) for row in ROWS]
        work.write("a", "\r\n".join(["id,note,pad", *rows]))
    else:
        work.write("a", json.dumps({"rows": ROWS}, indent=1) if "$" in reader else AS_LINES)
    output(work, f"-sft PathDef a -t {reader} {between} -stt Join -t PathWrite b")
    assert (work / "b").read_text() == AS_LINES


def measured(work, line):
    """Returns the peak of its memory in MiB, and the log."""
    done = subprocess.run(["time", "-f", "%M", "-o", "peak", PROGRAM, "gingester", "-r", "0", *line.split()],
                          cwd=work.root, check=True, capture_output=True, text=True)
    return int((work / "peak").read_text()) / 1024, done.stderr


@pytest.mark.parametrize("middle", ["-t DsvToJson -stt Join", "-t DsvToJson -pt 2 -stt Join -t ToLines -stt Join",
                                    "-t Compress -t InputStreamGunzip"])
def test_memory_does_not_grow_with_the_stream(work, middle):
    def peak_mib(rows):
        work.write("a", "a,b\n" + f"{'x' * 500},{'y' * 500}\n" * rows)
        peak, log = measured(work, f"-sft PathDef a {middle} -t PathOverwrite /dev/null")
        assert log == ""
        return peak

    assert peak_mib(100_000) < peak_mib(20_000) + 40


def test_a_quote_that_is_never_closed_is_held_once(work):
    work.write("a", 'a,b\n1,"2\n' + f"{'x' * 999}\n" * 140_000)
    peak, log = measured(work, "-t PathDef a -t DsvToJson")
    assert "a quote is not closed within max_record" in log
    assert peak < measured(work, "-t Void")[0] + 2 * 64


@pytest.mark.parametrize("reader, text", [("DsvToJson", 'a\r\n{0}\r\nb\r\n"{0}\n"'),
                                          ("InputStreamToJson", '{{"a":"{0}"}} {{"a":"b"}}\n{{"a":"{0}\\n"}}')])
def test_a_record_can_be_longer_than_a_block(work, reader, text):
    long = "é" * 500_000
    work.write("a", "\ufeff" + text.format(long))
    assert [json.loads(row)["a"] for row in output(work, f"-t PathDef a -t {reader} -t StdOut")] == [
        long, "b", long + "\n"]


@pytest.mark.parametrize("reading", ["-t ToLines", "-t 3 ToLines", "-t PathWrite 'o/${groupKey}' -pt 1 -t ToLines"])
@pytest.mark.parametrize("closing", ["", "2"], ids=["at finish", "while the first stays open"])
def test_a_reader_of_one_open_group_does_not_hold_up_the_others(work, reading, closing):
    line = ("-t IntStream 601 -t StringDef '${((__in__ + 1) / 2)?int}' "
            f"-sft GroupByEquals {closing} -stt Join {reading} -stt CountCollect -t StdOut")
    assert sorted(output(work, line)) == ["1"] + ["2"] * 300


def test_groups_can_have_more_files_open_than_the_soft_limit(work):
    line = "-r 0 -t IntStream 200 -sft GroupByEquals -stt Join -t PathWrite o/${groupKey}"
    subprocess.run(["prlimit", "--nofile=64:", PROGRAM, "gingester", *line.split()], cwd=work.root, check=True)
    assert {name: (work / "o" / name).read_text() for name in work.names("o")} == {str(n): str(n) for n in range(200)}


def test_groups_that_outgrow_their_pipes_arrive_whole(work):
    line = ("""-t IntStream 400 -sft GroupByCountModulo 4 -t StringDef '${__in__?left_pad(5000)}' -stt Join """
            "-t ToLines -t StringTrim -t StdOut")
    assert output(work, line) == [str(n) for rest in range(4) for n in range(rest, 400, 4)]


@pytest.mark.parametrize("charset", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("reader, text", [("YamlToJson", "a: é\r\n"), ("DsvToJson", "a\r\né\r\n"),
                                          ("InputStreamToJson", '{"a": "é"}'), ("XmlToJson", "<r><a>é</a></r>")])
def test_a_byte_order_mark_names_the_charset(work, reader, text, charset):
    work.write("a", text.encode(charset))
    assert output(work, f"-t PathDef a -t {reader} -t StdOut") == ['{"a":"é"}']


def test_a_search_follows_no_link(work):
    work.write("in/d/a", "")
    (work / "in/d/loop").symlink_to("..")
    assert output(work, """-t PathSearch '{root: "in", globs: "**a"}' -f description -t StdOut""") == ["d/a"]


def test_archives_agree_with_other_programs(work):
    with zipfile.ZipFile(work / "in/a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("d/", "")
        archive.writestr("d/é.gz", gzip.compress(b"one") + gzip.compress(b"two"))
        archive.writestr("b.zz", zlib.compress(b"three"))
    unpack = "-t PathDef in/a.zip -t Unpack"
    assert output(work, unpack + " -a String -t StringDef '${description}=${__in__}' -t StdOut") == [
        "d/é.gz :: é=onetwo", "b.zz :: b=three"]
    output(work, unpack + """ -t Pack '${description?keep_after(":: ")}' -t Compress bz2 -t PathWrite b.tar.bz2""")
    with tarfile.open(work / "b.tar.bz2") as archive:
        assert {each.name: archive.extractfile(each).read() for each in archive} == {"é": b"onetwo", "b": b"three"}


def test_each_sheet_becomes_a_csv_file(work):
    book = openpyxl.Workbook()
    book.active.title = "Lots"
    for row in [["lot", "note", "day"], [1, 'é, "x"', datetime.date(2025, 3, 4)], [], [None, 2.5], [True]]:
        book.active.append(row)
    book.create_sheet("Empty")
    book.create_sheet("Sums").append([None, "=1+1"])
    book["Sums"].append(["total", 3])
    book.save(work / "a.xlsx")
    _, log = run(work, "-t PathDef a.xlsx -t XlsxToCsv -t PathWrite 'out/${description}.csv'")
    assert {name: (work / "out" / name).read_text() for name in work.names("out")} == {
        "Lots.csv": 'lot,note,day\n1,"é, ""x""",2025-03-04\n,2.5,\ntrue,,\n', "Empty.csv": "", "Sums.csv": "total,3\n"}
    assert 'row 1 of the sheet "Sums" is left out: cell B1' in log
    rows, _ = run(work, "-t PathDef a.xlsx -t XlsxToCsv -t DsvToJson -t JsonPath $.lot -t StdOut")
    assert rows == ["1", "", "true"]


@pytest.fixture
def backend():
    with Backend() as server:
        yield server


def test_http_follows_pages_through_a_wormhole(work, backend):
    pages = {"/1": {"rows": ["a", "b"], "next": "/2"}, "/2": {"rows": ["c"]}}
    backend.answer = lambda request: (200, pages[request.path])
    line = (f"-t StringDef /1 -wo -t Http GET '{backend.url}${{__in__}}' -a Json -sfs page "
            "-t JsonPath $.next optional -wi -stf page -t JsonPath $.rows[*] -t StdOut")
    assert output(work, line) == ["a", "b", "c"]


def test_http_retries_and_redirects_and_no_status_fails(work, backend):
    replies = iter([503, (307, b"", {"Location": "/b"}), (404, b"gone", {"X-Why": "moved"})])
    backend.answer = lambda request: next(replies)
    options = json.dumps({"method": "POST", "uri": backend.url + "/a", "headers": {"X-Who": "${who}"},
                          "backoff": "1ms"})
    show = """-t StdOut -t StringDef '${status} ${headers["x-why"][0]}' -t StdOut"""
    assert output(work, f"-ss who me -t Http '{options}' {show}") == ["gone", "404 moved"]
    assert [(each.path, each.body, each.headers["X-Who"]) for each in backend.requests] == [
        (path, b"seed signal", "me") for path in ("/a", "/a", "/b")]


def test_http_has_a_cache(work, backend):
    backend.answer = lambda request: (200, request.path.encode())
    line = f"-t Repeat 4 -t Cycle a b -t ...2 Http GET '{backend.url}/${{__in__}}' -t StdOut"
    assert output(work, line) == ["/a", "/b"] * 2
    assert len(backend.requests) == 2


def test_text_cannot_add_a_header(work, backend):
    _, log = run(work, f"""-ss v '"a\\nX-More: b"' -t Http GET {backend.url} '{{"X-Who": "${{v}}"}}'""")
    assert "cannot hold a line break" in log and not backend.requests


def test_the_server_answers_on_loopback(work):
    line = ("-gs -t HttpServer 0 -t RegexFilterOut drop -t HttpSetStatus 201 "
            "-t HttpSetHeaders '{Seen: \"${description}\"}' "
            "-t StringDef '${__in__} ${http.request.query.q} ${http.request.cookies.c.value}' -t HttpRespond")
    with started(work, line) as (process, printed):
        with closing(http.client.HTTPConnection(printed(r"http://(127\.0\.0\.1:\d+)")[1], timeout=60)) as client:
            headers = {"Cookie": "c=3", "Content-Encoding": "gzip"}
            client.request("POST", "/a.txt?q=1&q=2", gzip.compress(b"hi"), headers)
            reply = client.getresponse()
            assert (reply.status, reply.read()) == (201, b"hi 2 3")
            assert (reply.headers["Seen"], reply.headers["Content-Type"]) == ("POST /a.txt", "text/plain")
            client.request("POST", "/", b"drop")
            assert client.getresponse().status == 500
        process.terminate()
        assert process.wait(60) == 128 + signal.SIGTERM


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_jdbc_loads_changes_and_queries(work, request, kind):
    url = "jdbc:sqlite:a.db"
    if kind == "postgresql":
        database = request.getfixturevalue("database")
        url = f"jdbc:postgresql://127.0.0.1:{database.server.port}/{database.name}?user={USER}"

    def node(name, **options):
        return f"-t {name} {shlex.quote(json.dumps({'url': url, **options}))}"

    work.write("a", '{"id": 1, "name": "a\'; --"}\n{"id": 2, "kg": 2.5}')
    output(work, "-t PathDef a " + node("JdbcLoadJson", table="lots"))
    both = ["update lots set id = :id where id = 2", "insert into missing values (1)"]
    assert "SQLException" in run(work, "-t IntDef 9 -s id " + node("JdbcDml", dml=both))[1]
    output(work, "-t IntDef 3 -s id " + node("JdbcDml", dml=both[0]))
    query = "select name, kg, id + 1 as next from lots where id >= :least order by id"
    rows = output(work, f"-t IntDef 1 -s least {node('JdbcDql', dql=query)} -t StdOut")
    assert [json.loads(row) for row in rows] == [
        {"lots": {"name": "a'; --", "kg": None}, "__calculated__": {"next": 2}},
        {"lots": {"name": None, "kg": 2.5}, "__calculated__": {"next": 4}}]
    assert output(work, node("JdbcTables") + " -t StdOut") == ["lots"]


def test_jdbc_hands_a_key_to_the_next_statement(work):
    options = {"url": "jdbc:sqlite:a.db", "ddl": "create table t (id integer primary key, parent)",
               "dml": [{"name": "first", "statement": "insert into t values (7, null) returning id"},
                       "insert into t (parent) values (:first.id)"]}
    output(work, f"-t JdbcDml '{json.dumps(options)}'")
    with closing(sqlite3.connect(work / "a.db")) as connection:
        assert connection.execute("select * from t").fetchall() == [(7, None), (8, 7)]


def test_kafka_both_ways(work):
    with closing(Mock()) as broker:
        broker.create("t", 1)
        properties = {"bootstrap.servers": broker.brokers}
        options = json.dumps({"topic": "t", "properties": properties})
        output(work, f"-t IntStream 2 -ss key 'k${{__in__}}' -t KafkaProduce '{options}'")
        assert [(each.key, each.value) for each in consume(broker.brokers, "t")] == [(b"k0", b"0"), (b"k1", b"1")]
        options = json.dumps({"topics": "t", "keyDeserializer": "String", "valueDeserializer": "String",
                              "properties": properties | {"group.id": "g", "auto.offset.reset": "earliest"}})
        line = f"-t KafkaConsume '{options}' -t StringDef '${{key}}=${{__in__}}' -t StdOut"
        with started(work, line) as (_, printed):
            printed("k0=0\nk1=1")


def test_speak_calls_espeak_if_it_is_there(work):
    assert "install espeak-ng" in run(work, "-t Speak", env={"PATH": "bin"}, status=1)[1]
    work.write("bin/espeak-ng", "#!/bin/sh\n/bin/cat > spoken\n").chmod(0o755)
    assert output(work, "-t Speak -t StdOut", env={"PATH": "bin"}) == ["seed signal"]
    assert (work / "spoken").read_text() == "seed signal"


def through_step(work, step, content, name="a.jsonl", status=0, **sections):
    work.write(f"in/{name}", content)
    work.flow(steps=[{"gingester": step}], **sections)
    work.run_once(status=status)
    return work.records()


def test_the_step_of_the_manual(work):
    step = re.search(r"- gingester: (-sfs order.*)", (ROOT / "docs/gingester.md").read_text())[1]
    through_step(work, step, '{"kg": 2.50, "lines": [{"sku": "b"}, {"sku": "a"}, {"sku": "b"}]}\n'
                             '{"lines": [{"sku": "c"}]}\n')
    assert (work / "out.jsonl").read_text() == ('{"kg":2.50,"lines":[{"sku":"b"},{"sku":"a"},{"sku":"b"}],'
                                                '"skus":["a","b"]}\n{"lines":[{"sku":"c"}],"skus":["c"]}\n')


@pytest.mark.parametrize("workers", ["", "-pt 1"])
def test_the_step_splits_filters_and_rejects_whole_records(work, workers):
    step = workers + " -t JsonPath $.l[*] optional -t JsonPath $.n -t JsonWrap n"
    content = '{"l": [{"n": 1}, {"n": 2}]}\n{"l": []}\n{"l": [{"n": 3}, {}]}\n{"l": [{"n": 4}]}\n'
    assert through_step(work, step, content, status=3) == [{"n": 1}, {"n": 2}, {"n": 4}]
    [reject] = work.rejects("a.jsonl")
    assert reject["line"] == 3 and "JsonPath_1: NoSuchElementException: $.n" in reject["reason"]


@pytest.mark.parametrize("nested", ["-t JsonPath $.n", "-t Gcli @ '-t JsonPath $.n'"])
def test_a_failure_inside_gcli_rejects_the_record(work, nested):
    step = ["-t", "Gcli", "@", nested, "-t", "JsonWrap", "n"]
    assert through_step(work, step, '{"n": 5}\n{}\n', status=3) == [{"n": 5}]
    [reject] = work.rejects("a.jsonl")
    assert reject["line"] == 2 and "JsonPath: NoSuchElementException: $.n" in reject["reason"]


def test_a_handler_in_the_step_saves_the_record(work):
    step = "-t JsonPath $.n -e Missing -l Out -t Missing:JsonDef @ 0 -t Out:JsonWrap n".split()
    assert through_step(work, step, '{"n": 5}\n{}\n') == [{"n": 5}, {"n": 0}]


def test_the_step_reads_a_cli_file_and_takes_lines_and_streams(work):
    work.write("words.gcli", "++ shout ++\n-t StringSplit ' ' -t Uppercase -t Join @ +\n")
    through_step(work, {"file": "words.gcli"}, "rye and oats\nspelt\n", "a.txt", sink={"file": "out.txt"})
    assert (work / "out.txt").read_text() == "RYE+AND+OATS\nSPELT\n"


@pytest.mark.parametrize("step, complaint", [
    ("-t JsonFlaten", "did you mean JsonFlatten"), ("-t HttpServer", "never ends"), ("-r 0", "no transformer"),
    ("-t TimeNow -t StdOut", "cannot be converted"), ({"file": "missing.gcli"}, "missing.gcli"),
    ({"ordered": True}, "either args or file")])
def test_the_step_is_checked_with_the_flow(work, step, complaint):
    work.flow(steps=[{"gingester": step}])
    assert complaint in work.millrace("check", "flow.yaml", status=2).stderr


def test_the_step_delivers_exactly_once_through_kills(work):
    work.write("in/a.csv", "n\n" + "".join(f"{n}\n" for n in range(60000)))
    work.flow(steps=[{"gingester": "-t Repeat 2 -t JsonCopy -t JsonUpdate @ '{copy: ${description}}'"}],
              checkpoint="0s")
    assert work.kill_repeatedly("run", "flow.yaml", "--once", progress=lambda: work.size("out.jsonl"), step=500_000) > 0
    assert work.records() == [{"n": str(n), "copy": copy} for n in range(60000) for copy in (0, 1)]
