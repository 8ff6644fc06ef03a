"""Flume agents from outside: the properties file, the source, interceptors and selectors, commands and counters."""

import json
import re
import shutil
import socket
import time
from urllib.parse import quote
from urllib.request import ProxyHandler, build_opener

import pytest

from flume import AGENT, FILE_ROLL, VFS, age, agent, append, header, interceptors, lines, published, run
from harness import ROOT, wait_until
from servers.fixtures import on_servers
from servers.server import PASSWORD, USER, free_port

PLAIN = f"""farm.sources = barn
farm.channels = buffer
farm.sinks = disk
farm.sources.barn.type = {VFS}
farm.sources.barn.channels = buffer
farm.sources.barn.work.dir = in
farm.sources.barn.includePattern = \\\\.log$
farm.channels.buffer.type = memory
farm.sinks.disk.type = file_roll
farm.sinks.disk.channel = buffer
farm.sinks.disk.sink.directory = out
"""

SPELLINGS = {
    "plain": PLAIN,
    "windows": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "old mac": PLAIN.replace("\n", "\r"),
    "colons": PLAIN.replace(" = ", ":"),
    "blanks": PLAIN.replace(" = ", " \t").replace("\n", "  \n\t").rstrip(),
    "comments": "# one \\\n" + PLAIN + "! farm.sinks = none\n  # farm.sinks = none\n",
    "continued": PLAIN.replace("= file_roll", "= \\\n    file_\\\r\n\troll"),
    "escapes": PLAIN.replace("= out", "= \\u006f\\u0075\\t").replace("= in", "= \\i\\u006e").replace("\\t", "t"),
    "last wins": "farm.sinks.disk.sink.directory = elsewhere\n" + PLAIN,
    "classes": PLAIN.replace("file_roll", "org.apache.flume.sink.RollingFileSink").replace("memory", "MEMORY"),
    "file uris": PLAIN.replace("= in", "= file://{root}/in/").replace("= out", "= file:{root}/out"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_of_a_file_means_the_same(work, spelling):
    work.write(AGENT, SPELLINGS[spelling].replace("{root}", str(work.root)))
    work.write("in/a.log", "one\n")
    work.write("in/catalog", "not wanted\n")
    assert "warning" not in run(work)
    assert lines(work) == ["one"]


def test_an_agent_is_known_by_its_content_and_chosen_by_name(work):
    other = PLAIN.replace("farm.", "mill.").replace("= out", "= ${env:MILL_OUT}")
    work.write("flume.conf", PLAIN + other)
    work.write("in/a.log", "one\n")
    assert "--agent and one of farm, mill" in work.millrace("check", "flume.conf", status=2).stderr
    assert "did you mean mill?" in work.millrace("check", "flume.conf", "--agent", "mil", status=2).stderr
    assert "MILL_OUT is not set" in work.millrace("check", "flume.conf", "--agent", "mill", status=2).stderr
    assert work.millrace("check", "flume.conf", "--agent", "farm").stderr == ""
    work.millrace("run", "flume.conf", "--once", "--agent", "mill", env={"MILL_OUT": "flour"})
    assert (lines(work, "flour"), lines(work)) == (["one"], [])


def test_bare_variables_are_replaced_when_flume_would(work):
    agent(work, {"work.dir": "${FOLDER}"})
    work.write("in/a", "one\n")
    run(work, "-DpropertiesImplementation=org.apache.flume.node.EnvVarResolverProperties", env={"FOLDER": "in"})
    assert lines(work) == ["one"]


def test_a_missing_status_folder_is_not_taken_for_a_first_run_in_silence(work):
    agent(work, {"status.file.dir": "unmounted"})
    assert "unmounted does not exist" in run(work)
    assert "does not exist" not in run(work)


def test_a_definition_is_never_silently_ignored(work):
    agent(work)
    assert "-Dflume.root.logger has no effect" in run(work, "-Dflume.root.logger=INFO,console")
    assert 'cannot be "ganglia"' in run(work, "-Dflume.monitoring.type=ganglia", status=2)


HDFS = {"type": "hdfs", "hdfs.path": "file:///nowhere", "hdfs.fileType": "DataStream"}
KAFKA = {"type": "org.apache.flume.sink.kafka.KafkaSink", "kafka.bootstrap.servers": "127.0.0.1:1"}


@pytest.mark.parametrize("source, sink, key, words", [
    ({"type": "netcat", "port": 1}, None, "barn.type", "source type netcat is not supported"),
    ({"work.dir": None}, None, "sources =", "needs the option work.dir"),
    ({"work.dir": "smtp://host/in"}, None, "work.dir", 'unknown protocol "smtp"'),
    ({"work.dir": "out"}, None, "work.dir", "would read what the agent writes"),
    ({"channels": "bufer"}, None, "barn.channels", "did you mean buffer?"),
    ({"channels": "buffer, spare"}, None, "barn.channels", "put blanks between names"),
    ({"channels": None}, None, "sources =", "has no channels"),
    ({"includePattern": "*.log"}, None, "includePattern", "not a regular expression"),
    ({"recursive.directory.search": "yes"}, None, "recursive", "true or false"),
    ({"delay.between.runs": "5 # seconds"}, None, "delay", "a whole number"),
    ({"post.process.file": "DELETE"}, None, "post.process.file", "in lower case"),
    ({"millrace.known_host": "a"}, None, "known_host", "did you mean known_hosts?"),
    ({"selector.type": "com.example.Mine"}, None, "selector.type", "com.example.Mine is not supported"),
    (interceptors({"type": "regex_extractor"}), None, "i0.type", "regex_extractor is not supported"),
    (interceptors({"type": "search_replace", "searchPattern": "(a)", "replaceString": "$2"}), None, "replaceString",
     "names a group"),
    (interceptors(header("timestamp", "today")), None, "i0.key", "must hold a time"),
    (None, {"type": "avro"}, "disk.type", "sink type avro is not supported"),
    (None, {**FILE_ROLL, "sink.serializer": "avro_event"}, "serializer", "avro_event is not supported"),
    (None, {**HDFS, "hdfs.fileType": None}, "sinks =", "SequenceFile is not supported"),
    (None, {**HDFS, "hdfs.fileType": "CompressedStream", "hdfs.codeC": "lzop"}, "codeC", "lzop is not supported"),
    (None, {**HDFS, "hdfs.kerberosPrincipal": "flume"}, "kerberos", "kerberosPrincipal is not supported"),
    (None, {**HDFS, "hdfs.filePrefix": "%Q"}, "filePrefix", '"%Q" is not an escape'),
    (None, {**HDFS, "hdfs.timeZone": "Europe/Pariss"}, "timeZone", "Europe/Pariss"),
    (None, {**KAFKA, "kafka.producer.ssl.truststore.location": "a.jks"}, "truststore", "Java key store"),
    (None, {**KAFKA, "kafka.producer.partitioner.class": "Mine"}, "partitioner", "partitioner.class"),
    (None, {"type": "http", "endpoint": "shop.example"}, "endpoint", "must start with https://"),
])
def test_a_mistake_is_refused_by_name_and_line(work, source, sink, key, words):
    agent(work, source, sink)
    line = next(n for n, text in enumerate((work / AGENT).read_text().splitlines(), 1) if key in text)
    report = run(work, status=2)
    assert re.search(rf"^{AGENT}:{line}:\d+: (.|\n )*{re.escape(words)}", report, re.M), report
    assert work.names(".") == [AGENT]


@pytest.mark.parametrize("content, words", [
    (PLAIN.encode("utf-16"), "UTF-16"),
    (PLAIN.replace("= out", "= d\xe9p\xf4t").encode("latin-1"), ":11:1: this line is not UTF-8"),
    (PLAIN.replace("= out", "= c:\\users").encode(), ":11:36: \\u must be followed"),
    (PLAIN.replace("Pattern =", "Pattern\xa0=").encode(), ":7:1: this key holds a no-break space"),
    (PLAIN.replace("farm.sinks = disk", "").encode(), "no sink takes from the channel buffer"),
    (b"", "no agent lists its sources"),
])
def test_a_file_that_cannot_be_read_as_meant_says_why(work, content, words):
    work.write(AGENT, content)
    assert words in work.millrace("check", AGENT, status=2).stderr


def test_what_flume_would_ignore_gets_a_warning(work):
    work.write(AGENT, PLAIN + "farm.sinks.disk.sink.rollInteval = 5\nfarm.sinks.old.type = avro\nfram.sinks = a\n"
               "farm.sources.barn.post.process.file = delete\nfarm.sources.barn.status.file.dir = state\n")
    work.write("state/barn.ser", b"\xac\xed")
    log = work.millrace("check", AGENT).stderr
    for words in (":12: farm.sinks.disk.sink.rollInteval is unknown and has no effect; did you mean sink.rollInterval?",
                  ":13: farm.sinks.old.* is not in the agent's lists", ":14: fram.sinks is unknown",
                  ":15: timeout.start.post.process is not above 0, so no file is ever deleted", "barn.ser is not read"):
        assert words in log


def test_each_line_is_one_event_and_is_sent_once(work):
    agent(work, {"includePattern": r"\.*.txt"})
    work.write("in/a.txt", "a,b\r\n\n1,2\rhalf")
    work.write("in/north/a.txt.part", "same name\n")
    work.write("in/txt", "not wanted\n")
    run(work)
    assert lines(work) == ["a,b", "", "1,2", "same name"]
    append(work, "in/a.txt", " and half\n")
    run(work)
    run(work)
    assert lines(work)[4:] == ["half and half"]
    assert [bool(re.fullmatch(r"\d{13}-1", path.name)) for path in published(work)] == [True, True]


def test_a_last_line_without_an_end_is_sent_when_the_file_is_quiet(work):
    agent(work)
    age(work.write("in/a", "one\ntwo"), 61)
    run(work)
    assert lines(work) == ["one", "two"]


def test_bytes_that_are_not_text_are_kept_as_rejects_unless_the_charset_is_named(work):
    agent(work, sources={"barn": {}, "shed": {"millrace.charset": "latin1"}})
    work.write("in/a", b"caf\xe9\n")
    run(work, status=3)
    assert lines(work) == ["caf\xe9"]
    assert [reject["raw_base64"] for reject in work.rejects("farm.barn/a")] == ["Y2Fm6Q=="]


def test_a_growing_file_has_one_reject_file(work):
    agent(work)
    for content in b"\xff\n", b"\xff\n\xfe\n":
        work.write("in/a", content)
        run(work, status=3)
    assert [reject["line"] for reject in work.rejects("farm.barn/a")] == [1, 2]


def test_sub_folders_and_young_files_can_be_left(work):
    agent(work, {"recursive.directory.search": "false", "timeout.start.process": 600})
    age(work.write("in/old", "old\n"), 601)
    age(work.write("in/deep/old", "deep\n"), 601)
    work.write("in/young", "young\n")
    run(work)
    assert lines(work) == ["old"]


def test_what_was_there_at_first_can_be_skipped(work):
    agent(work, {"process.discovered.files": "false"})
    work.write("in/a", "before\n")
    run(work)
    append(work, "in/a", "after\n")
    work.write("in/b", "new\n")
    run(work)
    assert lines(work) == ["after", "new"]


@pytest.mark.parametrize("action, moved", [("move", ["a", "a.2"]), ("delete", [])])
def test_quiet_files_are_put_away_and_their_names_can_be_used_again(work, action, moved):
    agent(work, {"post.process.file": action, "processed.dir": "in/done", "timeout.start.post.process": 600})
    (work / "in/done").mkdir()
    work.write("in/busy", "busy\n")
    for text in "one", "two":
        age(work.write("in/north/a", text), 601)
        run(work)
    assert sorted(lines(work)) == ["busy", "one", "two"]
    assert work.names("in") == ["busy"] + [f"done/{name}" for name in sorted(moved)]


def test_a_file_stays_while_processed_dir_is_missing(work):
    agent(work, {"post.process.file": "move", "processed.dir": "done", "timeout.start.post.process": 1})
    age(work.write("in/a", "one\n"), 2)
    assert "done does not exist" in run(work, status=1)
    (work / "done").mkdir()
    run(work)
    assert (lines(work), work.names("in"), work.names("done")) == (["one"], [], ["a"])


def test_interceptors_run_in_order(work):
    agent(work, interceptors(
        {"type": "regex_filter", "regex": r"\p{Digit}"},
        {"type": "search_replace", "searchPattern": r"(?<word>[a-z]+) (\d+)", "replaceString": r"\$$20 ${word}\\"},
        {"type": "org.apache.flume.interceptor.RegexFilteringInterceptor$Builder", "regex": r"\$70",
         "excludeEvents": "TRUE"},
        {"type": "search_replace", "searchPattern": ";"}))
    work.write("in/a", "hay 3; oats 12\nnone\nrye 7\n")
    run(work)
    assert lines(work) == ["$30 hay\\ $120 oats\\"]
    assert [(file["delivered"], file["filtered"]) for file in work.status(AGENT)] == [(1, 2)]


def test_the_logger_shows_headers_and_a_dump_as_flume_does(work):
    agent(work, interceptors(header("timestamp", 5), {"type": "static", "key": "fileName", "value": "kept out"},
                             {"type": "timestamp", "preserveExisting": "true"}, {"type": "static"}),
          {"type": "logger"})
    work.write("in/north/a.log", "h\xe9\n\n0123456789abcdefghij\n")
    start = "{ headers:{fileName=a.log, key=value, timestamp=5} body:"
    assert re.findall("Event: (.*)", run(work)) == [
        f"{start} {'68 C3 A9':48}h.. }}", f"{start} }}",
        f"{start} 30 31 32 33 34 35 36 37 38 39 61 62 63 64 65 66 0123456789abcdef }}"]


def test_events_are_stamped_with_the_time_and_the_host(work):
    agent(work, interceptors({"type": "host", "hostHeader": "from"}), {"type": "logger"})
    work.write("in/a", "one\n")
    before = time.time() * 1000 - 1
    headers = dict(pair.split("=") for pair in re.search("headers:{(.*?)}", run(work))[1].split(", "))
    assert before <= int(headers["timestamp"]) <= time.time() * 1000
    assert re.fullmatch(r"[\d.]+", headers["from"]) or headers["from"] == socket.gethostname()


def on_channels(*names):
    return {name: {**FILE_ROLL, "sink.directory": name, "channel": name} for name in names}


def test_a_source_copies_to_all_its_channels(work):
    agent(work, {"channels": "left right", "selector.optional": "right"}, sinks=on_channels("left", "right"))
    work.write("in/a", "one\ntwo\n")
    run(work)
    assert lines(work, "left") == lines(work, "right") == ["one", "two"]


def test_multiplexing_routes_by_a_header(work):
    agent(work, {"channels": "left right rest", "selector.type": "multiplexing", "selector.header": "fileName",
                 "selector.mapping.a.log": "left right", "selector.mapping.b.log": "right",
                 "selector.optional.c.log": "left", "selector.default": "rest"},
          sinks=on_channels("left", "right", "rest"))
    for name in "abcd":
        work.write(f"in/{name}.log", name + "\n")
    run(work)
    assert ["".join(lines(work, name)) for name in ("left", "right", "rest")] == ["ac", "ab", "cd"]


def test_sinks_on_one_channel_share_its_events(work):
    agent(work, sinks={"left": {**FILE_ROLL, "sink.directory": "left"}, "void": {"type": "null"}})
    work.write("in/a", "".join(f"{n}\n" for n in range(10)))
    run(work)
    assert len(set(lines(work, "left"))) == 5
    assert work.status(AGENT)[0]["written"] == {"left": 5, "void": 5}


def test_status_and_forget_tell_sources_apart(work):
    agent(work, sources={"barn": {}, "shed": {"work.dir": "shed", "status.file.dir": "state"}})
    work.write("in/a", "barn\n")
    work.write("shed/a", "shed\n")
    run(work)
    assert "farm.shed.db" in work.names("state/.millrace")
    assert [(file["flow"], file["name"], file["delivered"]) for file in work.status(AGENT)] == [
        ("farm.barn", "a", 1), ("farm.shed", "a", 1)]
    assert re.findall("^farm.*", work.millrace("status", AGENT).stdout, re.M) == ["farm.barn:", "farm.shed:"]
    assert "give its whole path" in work.millrace("forget", AGENT, "a", status=2).stderr
    work.millrace("forget", AGENT, "shed/a")
    run(work)
    assert sorted(lines(work)) == ["barn", "shed", "shed"]
    assert work.millrace("check", AGENT, "--connect").stdout.count("list: ok") == 2


def test_a_running_agent_logs_and_counts_as_flume_does(work):
    agent(work, {"delay.between.runs": 1})
    work.write("in/north/a", "one\n")
    port = free_port()

    def counters():
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/metrics", timeout=60) as reply:
            return json.load(reply)["SOURCE.barn"]

    def log():
        return (work / "background.log").read_text()

    with work.running("run", AGENT, "-Dflume.monitoring.type=http", f"-Dflume.monitoring.port={port}") as process:
        wait_until(lambda: lines(work) == ["one"], "the first line")
        append(work, "in/north/a", "x" * 2048 + "\n")
        wait_until(lambda: len(lines(work)) == 2, "the second line")
        work.write("in/b", "three\n")
        wait_until(lambda: len(lines(work)) == 3, "the third line")
        (work / "in/b").unlink()
        wait_until(lambda: "entry_delete" in log(), "the deletion")
        now = counters()
        assert "cannot listen" in run(work, "--state", "other", "-Dflume.monitoring.type=http",
                                      f"-Dflume.monitoring.port={port}", status=1)
        process.terminate()
        assert process.wait() == 0

    assert re.findall("Source barn received event: (.*)", log()) == [
        "entry_discover file a", "entry_modify file a", "entry_create file b", "entry_delete file b"]
    for words in "started processing", "End processing":
        assert re.findall(words + " (.*)", log()) == ["discovered file: a", "modified file: a", "new file: b"]
    assert [now[name] for name in ("Type", "FilesCount", "EventCount", "CountSizeProcBytes", "CountSizeProcKb")] == [
        "SOURCE", "2", "3", "2056", "2"]
    assert float(now["CountSizeProcMb"]) == 2056 / 2**20
    assert int(now["StarTime"]) <= int(now["LastFileSent"]) <= int(now["LastEventSent"]) + 1 <= time.time() * 1000
    assert now["StartTime_Human"][:-4] == time.strftime("%Y-%m-%d_%H:%M:%S", time.localtime(int(now["StarTime"][:-3])))
    assert re.fullmatch(r"0 0:\d+:\d+", now["RunningTime"])


@on_servers("sftp-rclone", "ftp-proftpd", "hdfs-hadoop")
def test_a_server_is_followed_beside_a_local_folder(work, site):
    scheme, rest = site.uri().split("://")
    connection = site.connection(user=None, password=None)
    login = USER if scheme == "webhdfs" else f"{USER}:{quote(PASSWORD, safe='')}"
    folder = f"{scheme}://{login}@{rest.split('/')[0]}/{site.folder}"
    remote = {"work.dir": folder + "/in", **{f"millrace.{key}": value for key, value in connection.items()}}
    agent(work, sources={"barn": {}, "field": remote})
    work.write("in/a", "local\n")
    site.put("in/north/a", b"one\ntw")
    log = run(work)
    if scheme == "webhdfs":
        site.server.append(site.path("in/north/a"), b"o\n")
    else:
        site.put("in/north/a", b"one\ntwo\n")
    log += run(work)
    assert sorted(lines(work)) == ["local", "one", "two"]
    assert "s3cret" not in log


def test_the_example_runs(work):
    shutil.copytree(ROOT / "examples/flume", work.root, dirs_exist_ok=True)
    log = run(work)
    assert lines(work) == ["06:12 gate open", "06:00 INFO feeder 1 filled", "06:30 INFO feeder 2 filled"]
    assert len(re.findall("Event: .*fileName=alarms.log", log)) == log.count("Event: ") == 1
    assert "warning" not in log
