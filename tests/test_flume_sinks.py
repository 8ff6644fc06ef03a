"""The sinks and the sink groups of Flume agents, and agents that are killed."""

import bz2
import gzip
import re
import socket
import subprocess
import time
from contextlib import closing, suppress

import pytest

from flume import AGENT, FILE_ROLL, agent, append, group, header, interceptors, lines, published, run
from harness import wait_until
from servers.backend import Backend
from servers.fixtures import on_servers
from servers.kafka import Front, consume
from servers.server import PASSWORD, USER, program

NOON = 1741093567089  # 2025-03-04 13:06:07.089 UTC, a Tuesday


def numbered(count, start=0, tag=""):
    return "".join(f"{tag}{n}\n" for n in range(start, start + count))


def hdfs(work, below="", **options):
    options = {"path": f"file://{work.root}/out{below}", "fileType": "DataStream", **options}
    return {"type": "hdfs", **{f"hdfs.{key}": value for key, value in options.items()}}


def names(work):
    """With the number that tells a file from the others of its series as N."""
    return [re.sub(r"\d{13}", "N", str(path.relative_to(work / "out"))) for path in published(work)]


@pytest.fixture
def backend():
    with Backend() as running:
        yield running


@pytest.fixture
def front():
    with closing(Front()) as running:
        yield running


def test_file_roll_shows_lines_at_once_and_begins_new_files_by_time(work):
    agent(work, sink={**FILE_ROLL, "sink.rollInterval": 1, "sink.pathManager.prefix": "barn-",
                      "sink.pathManager.extension": "txt"})
    work.write("in/a", "one\n")
    with work.running("run", AGENT):
        wait_until(lambda: lines(work) == ["one"], "the first line")
        time.sleep(1)
        append(work, "in/a", "two\n")
        wait_until(lambda: lines(work) == ["one", "two"], "the second line")
    assert names(work) == ["barn-N-1.txt", "barn-N-2.txt"]


def test_file_roll_can_keep_to_one_file_and_leave_out_line_ends(work):
    agent(work, sink={**FILE_ROLL, "sink.rollInterval": 0, "sink.serializer": "TEXT",
                      "sink.serializer.appendNewline": "false"})
    work.write("in/a", "one\n")
    with work.running("run", AGENT):
        wait_until(lambda: lines(work) == ["one"], "the first line")
        work.write("in/b", "two\n")
        wait_until(lambda: lines(work) == ["onetwo"], "the second line")
    assert names(work) == ["N-1"]


@pytest.mark.parametrize("options, counts", [
    ({}, [10, 10, 5]),
    ({"rollCount": 0, "rollSize": 0}, [25]),
    ({"rollCount": 0, "rollSize": 48}, [12, 12, 1]),
])
def test_hdfs_rolls_by_count_and_size(work, options, counts):
    agent(work, sink=hdfs(work, **options))
    work.write("in/a", numbered(7, 100))
    work.write("in/b", numbered(18, 107))
    run(work)
    assert names(work) == ["FlumeData.N"] * len(counts)
    assert [len(path.read_text().splitlines()) for path in published(work)] == counts
    assert lines(work) == numbered(25, 100).split()


@pytest.mark.parametrize("options", [{"rollInterval": 1}, {"rollInterval": 0, "idleTimeout": 1}])
def test_hdfs_finishes_every_open_file_by_time(work, options):
    agent(work, sink=hdfs(work, "/%{fileName}", **options))
    work.write("in/a", "one\n")
    work.write("in/b", "two\n")
    with work.running("run", AGENT):
        wait_until(lambda: lines(work) == ["one", "two"], "both files")


@pytest.mark.parametrize("below, options, name", [
    ("/%Y/%m/%d/%H%M%S", {"timeZone": "UTC"}, "2025/03/04/130607/FlumeData.N"),
    ("/at=%y%n%e-%k%M", {"timeZone": "Asia/Kolkata", "round": "true", "roundValue": 4, "roundUnit": "hour"},
     "at=2534-1600/FlumeData.N"),
    ("/%a %b/%s", {"timeZone": "UTC", "round": "true", "roundValue": 5, "roundUnit": "minute"},
     "Tue Mar/1741093500/FlumeData.N"),
    ("/%{site}/%{missing}/100%%", {"filePrefix": "%{fileName}-%[localhost]", "fileSuffix": ".log"},
     f"far/north/100%/a.txt-{socket.gethostname()}.N.log"),
])
def test_hdfs_names_files_by_headers_and_time(work, below, options, name):
    agent(work, interceptors(header("timestamp", NOON), header("site", "../far/north")), hdfs(work, below, **options))
    work.write("in/a.txt", "one\n")
    run(work)
    assert names(work) == [name]


def test_hdfs_keeps_a_file_open_for_each_name_across_a_kill(work):
    agent(work, sink=hdfs(work, "/%{fileName}", rollCount=3, rollInterval=0))

    def grow(turn):
        for name in "ab":
            append(work, f"in/{name}", f"{name}{turn}\n")
        wait_until(lambda: [file["delivered"] for file in work.status(AGENT)] == [turn, turn], "a commit")

    with work.running("run", AGENT):
        grow(1)
        grow(2)
    assert names(work) == []
    with work.running("run", AGENT) as process:
        grow(3)
        grow(4)
        process.terminate()
        assert process.wait() == 0
    assert [path.read_text().split() for path in published(work)] == [
        ["a1", "a2", "a3"], ["a4"], ["b1", "b2", "b3"], ["b4"]]
    assert len(work.names("out")) == 4


def unzstd(packed):
    return subprocess.run([program("zstd"), "-dc"], input=packed, capture_output=True, check=True).stdout


@pytest.mark.parametrize("codec, suffix, unpack", [
    ("gzip", ".gz", gzip.decompress),
    ("org.apache.hadoop.io.compress.BZip2Codec", ".bz2", bz2.decompress),
    ("ZStandardCodec", ".zst", unzstd),
])
def test_hdfs_compresses(work, codec, suffix, unpack):
    agent(work, sink=hdfs(work, fileType="CompressedStream", codeC=codec))
    work.write("in/a", numbered(4))
    work.write("in/b", numbered(8, 4))
    run(work)
    assert names(work) == ["FlumeData.N" + suffix] * 2
    assert [unpack(path.read_bytes()).decode() for path in published(work)] == [numbered(10), numbered(2, 10)]


@on_servers("hdfs-hadoop")
def test_hdfs_writes_to_hadoop(work, site):
    connection = {f"millrace.{key}": value for key, value in site.connection(http_port=site.port).items()}
    path = f"hdfs://127.0.0.1:8020/{site.folder}/out/%{{fileName}}"
    agent(work, sink=hdfs(work, path=path, fileType="CompressedStream", codeC="gzip") | connection)
    work.write("in/a", numbered(12))
    run(work)
    written = site.names()
    assert [re.sub(r"\d{13}", "N", name) for name in written] == ["out/a/FlumeData.N.gz"] * 2
    assert b"".join(gzip.decompress(site.get(name)) for name in written).decode() == numbered(12)


def http(backend, path="/events", **options):
    return {"type": "http", "endpoint": backend.url + path, "millrace.retry_delay": "1ms", **options}


def bodies(backend, path="/events"):
    return [request.body.decode() for request in backend.requests if request.path == path]


def test_http_posts_each_event_once(work, backend):
    agent(work, sink=http(backend, contentTypeHeader="application/json"))
    work.write("in/a", '{"a": 1}\n\ntwo\n')
    run(work)
    assert bodies(backend) == ['{"a": 1}', "two"]
    first = backend.requests[0]
    assert (first.method, first.headers["Content-Type"], first.headers["Accept"]) == (
        "POST", "application/json", "text/plain")


def test_http_sends_again_or_rejects_by_the_rollback_rules(work, backend):
    agent(work, sink=http(backend, **{"rollback.4XX": "false", "rollback.409": "true", "backoff.200": "false"}))
    answers = [503, 200, 400, 409, 201]
    backend.answer = lambda request: answers.pop(0)
    work.write("in/a", "one\ntwo\nthree\n")
    run(work, status=3)
    assert bodies(backend) == ["one", "one", "two", "three", "three"]
    assert [reject["raw"] for reject in work.rejects("farm.barn/a")] == ["two"]


def test_http_holds_on_to_an_event_that_is_refused(work, backend):
    agent(work, sink=http(backend))
    backend.answer = lambda request: 400
    work.write("in/a", "one\n")
    assert "set rollback.STATUS = false" in run(work, status=1)
    backend.answer = lambda request: 200
    backend.requests.clear()
    run(work)
    assert bodies(backend) == ["one"]


def kafka(front, **options):
    return {"type": "org.apache.flume.sink.kafka.KafkaSink", "kafka.bootstrap.servers": front.brokers, **options}


def messages(front, topic):
    return [(message.key, message.value) for message in consume(front.brokers, topic)]


def test_kafka_takes_its_topic_and_key_from_headers(work, front):
    agent(work, sink=kafka(front, **{"kafka.topic": "logs-%{fileName}", "kafka.producer.acks": 1,
                                     "kafka.producer.linger.ms": 1, "flumeBatchSize": 20}),
          sources={"barn": {}, "shed": interceptors(header("topic", "shed"), header("key", "k"))})
    work.write("in/a", "one\n\n")
    run(work)
    run(work)
    assert messages(front, "logs-a") == [(None, b"one"), (None, b"")]
    assert messages(front, "shed") == [(b"k", b"one"), (b"k", b"")]


def test_kafka_can_send_flume_events_after_a_login(work):
    jaas = f'org.apache.kafka.common.security.plain.PlainLoginModule required username="{USER}" password="{PASSWORD}";'
    with closing(Front(login=(USER, PASSWORD))) as front:
        producer = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN", "sasl.jaas.config": jaas}
        agent(work, interceptors(header("timestamp", 5)),
              kafka(front, useFlumeEventFormat="true", **{f"kafka.producer.{key}": producer[key] for key in producer}))
        work.write("in/a", "x" * 64 + "\n")
        run(work)
        event = b"\x04" b"\x10fileName\x02a" b"\x12timestamp\x025" b"\x00" b"\x80\x01" + b"x" * 64
        assert messages(front.mock, "default-flume-topic") == [(None, event)]


PRIORITIES = {"priority.main": 10, "priority.spare": 5}


def test_failover_goes_to_the_next_sink_and_comes_back(work, backend):
    agent(work, sinks={"spare": FILE_ROLL, "main": http(backend)},
          more=group("failover", "spare main", maxpenalty=100, **PRIORITIES))
    accepted = []
    backend.answer = lambda request: 503
    work.write("in/a", "one\n")
    with work.running("run", AGENT):
        wait_until(lambda: lines(work) == ["one"], "the spare")
        backend.answer = lambda request: accepted.append(request.body.decode()) or 200
        sent = ["one"]
        while not accepted:
            sent.append(str(len(sent)))
            append(work, "in/a", sent[-1] + "\n")
            wait_until(lambda: sorted(lines(work) + accepted) == sorted(sent), "the next line")
            assert len(sent) < 100


def test_a_folder_that_is_lost_keeps_what_it_had_committed(work):
    agent(work, sinks={"main": hdfs(work, rollCount=3), "spare": {**FILE_ROLL, "sink.directory": "spare"}},
          more=group("failover", "main spare", **PRIORITIES))
    work.write("in/a", "one\n")
    with work.running("run", AGENT):
        wait_until(lambda: [file["delivered"] for file in work.status(AGENT)] == [1], "a commit")
    (work / "out").rename(work / "away")
    work.write("out", "not a folder")
    append(work, "in/a", "two\n")
    assert "the sink main is down, and may hold events" in run(work, status=1)
    (work / "out").unlink()
    (work / "away").rename(work / "out")
    append(work, "in/a", "three\n")
    run(work)
    assert (lines(work), lines(work, "spare")) == (["one", "three"], ["two"])


def test_load_balancing_shares_among_the_sinks_that_work(work, backend):
    agent(work, sinks={name: http(backend, "/" + name) for name in "abc"}, more=group("load_balance", "a b c"))
    backend.answer = lambda request: 500 if request.path == "/b" else 200
    work.write("in/a", numbered(60))
    assert "the sink b is left out" in run(work)
    assert sorted(bodies(backend, "/a") + bodies(backend, "/c")) == sorted(numbered(60).split())
    assert min(len(bodies(backend, "/a")), len(bodies(backend, "/c"))) > 10


def test_a_group_whose_sinks_have_all_failed_loses_nothing(work, backend):
    agent(work, sinks={name: http(backend, "/" + name) for name in "ab"}, more=group("failover", "a b"))
    backend.answer = lambda request: 500
    work.write("in/a", "one\n")
    assert "every sink of a group has failed" in run(work, status=1)
    backend.answer = lambda request: 200
    backend.requests.clear()
    run(work)
    assert (bodies(backend, "/a"), bodies(backend, "/b")) == (["one"], [])


@pytest.mark.parametrize("kind", ["file_roll", "hdfs", "group"])
def test_sources_that_share_a_sink_are_exactly_once_through_kills(work, kind):
    packed = hdfs(work, "/%{fileName}", fileType="CompressedStream", codeC="gzip", rollCount=700, rollSize=0)
    sinks = {"file_roll": {"a": FILE_ROLL}, "hdfs": {"a": packed}, "group": {"a": FILE_ROLL, "b": packed}}[kind]
    agent(work, sources={"barn": {}, "shed": {"work.dir": "shed"}}, sinks=sinks,
          more=group("load_balance", "a b") if kind == "group" else "")
    (work / "shed").mkdir()
    files, rounds, step = ["in/a", "in/b", "shed/a"], 12, 2000

    def size():
        with suppress(FileNotFoundError):
            return sum(path.stat().st_size for path in (work / "out").rglob("*"))

    for turn in range(rounds):
        before = size()
        for name in files:
            append(work, name, numbered(step, turn * step, name))
        with work.running("run", AGENT):
            wait_until(lambda: size() != before, "output")
            time.sleep(turn % 4 * 0.004)
    run(work)
    texts = [gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
             for path in published(work)]
    assert sorted(b"".join(texts).decode().split()) == sorted(
        line for name in files for line in numbered(rounds * step, 0, name).split())
    assert len(work.names("out")) == len(texts)
