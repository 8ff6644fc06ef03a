"""Conduit's Kafka, PostgreSQL and S3 connectors. Kafka is librdkafka's mock."""

import json
import random
import shutil
from contextlib import closing

import pytest

from conduit import RUN, chunks, decode, destination, encode, pipeline, processor, reasons, run, sftp, source
from harness import wait_until
from servers.fixtures import on_servers
from servers.kafka import Front, Mock, consume, produce
from servers.s3 import BUCKET
from servers.server import PASSWORD, USER

LINES = source("file", {"path": "in.txt"})
ARCHIVE = destination("file", {"path": "out.jsonl"})
UNWRAP = processor("unwrap.opencdc")
OFFSET_COMMIT, UNKNOWN_MEMBER = 8, 25


@pytest.fixture
def kafka():
    with closing(Mock()) as mock:
        mock.create("files", 3)
        yield mock


def numbered(numbers):
    return [(b"%d" % (n % 7), b"%d" % n) for n in numbers]


def topic(kafka, **more):
    return source("builtin:kafka", {"servers": kafka.brokers, "topics": "files", "groupID": "group",
                                    "readFromBeginning": "true", **more})


def values(work):
    return sorted(int(decode(record["payload"]["after"])) for record in work.records())


def test_messages_become_records(work, kafka):
    produce(kafka.brokers, "files", [(b"\xff", b"\x00\xfe")], "-p", "2", "-H", "via=test")
    pipeline(work, topic(kafka), ARCHIVE)
    work.millrace("check", "pipeline.yaml", "--connect")
    run(work)
    run(work)
    [record] = work.records()
    assert (decode(record["key"]), decode(record["payload"]["after"])) == (b"\xff", b"\x00\xfe")
    assert json.loads(decode(record["position"])) == {"GroupID": "group", "Topic": "files", "Partition": 2, "Offset": 0}
    assert (record["metadata"]["kafka.header.via"], record["metadata"]["opencdc.collection"]) == ("test", "files")


def test_only_new_messages_are_read_by_default_and_none_is_missed_between_runs(work, kafka):
    produce(kafka.brokers, "files", numbered(range(10)))
    pipeline(work, topic(kafka, readFromBeginning="", groupID=""), ARCHIVE)
    run(work)
    produce(kafka.brokers, "files", numbered(range(10, 20)))
    with work.running("run", "pipeline.yaml"):
        wait_until(lambda: len(work.records()) == 10, "the backlog")
        produce(kafka.brokers, "files", numbered(range(20, 30)))
        wait_until(lambda: len(work.records()) == 20, "new messages")
    run(work)
    assert values(work) == list(range(10, 30))


def test_the_group_follows_the_commits_but_is_not_relied_on(work, kafka):
    pipeline(work, topic(kafka), ARCHIVE)
    produce(kafka.brokers, "files", numbered(range(10)))
    run(work)
    produce(kafka.brokers, "files", numbered(range(10, 20)))
    work.millrace(*RUN, "--state", "another")  # Which knows only what the group does.
    assert values(work) == list(range(20))

    produce(kafka.brokers, "files", numbered(range(20, 30)))
    for _ in range(2):
        kafka.fail_next(OFFSET_COMMIT, UNKNOWN_MEMBER)
    assert "lag behind" in work.millrace(*RUN, "--state", "another").stderr
    work.millrace(*RUN, "--state", "another")
    assert values(work) == list(range(30))


def test_kills_lose_and_repeat_no_message(work, kafka):
    produce(kafka.brokers, "files", numbered(range(600)))
    slowly = {"path": "out.jsonl", "sdk.batch.delay": "1ms", "sdk.rate.perSecond": "500", "sdk.rate.burst": "10"}
    pipeline(work, topic(kafka), destination("file", slowly))
    assert work.kill_repeatedly(*RUN, progress=lambda: work.size("out.jsonl"), step=40_000) >= 2
    assert values(work) == list(range(600)) and work.names(".millrace/test.spool") == []


def test_messages_that_are_part_way_and_lost_are_read_again_only_when_asked(work, kafka):
    produce(kafka.brokers, "files", numbered(range(100)))
    pipeline(work, topic(kafka), destination("file", {"path": "out.jsonl", "sdk.batch.delay": "1ms",
                                                      "sdk.rate.perSecond": "5"}))
    with work.running(*RUN) as process:
        wait_until(lambda: work.size("out.jsonl"), "a record")
        process.terminate()
        assert process.wait() == 1
    shutil.rmtree(work / ".millrace/test.spool")
    pipeline(work, topic(kafka), ARCHIVE)
    assert "millrace forget" in run(work, status=1)
    work.millrace("forget", "pipeline.yaml", "files")
    run(work)
    assert set(values(work)) == set(range(100))


def test_a_backlog_of_many_hauls_is_read_in_one_run(work, kafka):
    kafka.create("wide", 8)
    for partition in range(8):
        produce(kafka.brokers, "wide", [(b"k", b"x" * 500_000)] * 6, "-p", str(partition))
    pipeline(work, topic(kafka, topics="wide, files"), ARCHIVE,
             processors=[processor("field.exclude", {"fields": ".Payload"})])
    run(work)
    assert len({record["position"] for record in work.records()}) == len(work.records()) == 48
    assert len(work.status("pipeline.yaml")) > 1


@on_servers("sftp-openssh")
def test_chunks_from_kafka_are_reassembled(work, kafka, site):
    contents = {f"{n}.bin": random.Random(n).randbytes(25_000 + n) for n in range(4)}
    queues = [[(name.encode(), line.encode()) for line in chunks(name, content, 10_000)]
              for name, content in contents.items()]
    pipeline(work, topic(kafka), destination("sftp", sftp(site, "out")), processors=[UNWRAP])
    produce(kafka.brokers, "files", [queue[index] for index in (0, 1, 1) for queue in queues])
    run(work)
    assert [(name[-4:], len(site.get("out/" + name))) for name in site.names("out")] == [(".tmp", 20_000)] * 4
    produce(kafka.brokers, "files", [queue[index] for index in (0, 1, 2, 2, 1, 0) for queue in queues])
    run(work)
    assert {name: site.get("out/" + name) for name in site.names("out")} == contents


def test_the_kafka_destination(work):
    with closing(Front(login=(USER, PASSWORD))) as front:
        work.write("in.txt", "ebb\n" + "x" * 2000 + "\nflood\n")
        settings = {"servers": front.brokers, "topic": "tides-{{ .Key }}", "saslUsername": USER,
                    "saslPassword": PASSWORD, "batchBytes": "1500", "compression": "gzip"}
        pipeline(work, LINES, destination("builtin:kafka", settings))
        run(work, status=3)
        run(work)
        [message] = consume(front.mock.brokers, "tides-3")
    assert message.key == b"3" and json.loads(message.value)["payload"]["after"] == encode(b"flood")
    assert [reject["record"] for reject in work.rejects("test/in.txt")] == [2]


def test_the_postgres_destination(work, database):
    database.sql("create table tides (id int primary key, level numeric); create table notes (note text)")
    work.write("in.txt", '{"id":1,"level":1.5}\n{"note":"calm"}\n{"id":2,"level":"high"}\n{"id":1,"level":2.50}\n')
    has_id = '{{ hasKey .Payload.After "id" }}'
    processors = [processor("json.decode", {"field": ".Payload.After"}), processor("field.exclude", {"fields": ".Key"}),
                  processor("field.set", {"field": ".Key.id", "value": "{{ .Payload.After.id }}"}, condition=has_id)]
    table = "{{ if .Key }}tides{{ else }}notes{{ end }}"
    pipeline(work, LINES, destination("postgres", {"url": database.url, "table": table}), processors=processors)
    run(work, status=3)
    run(work)
    assert (database.sql("table tides"), database.sql("table notes")) == ("1|2.50", "calm")
    assert [(reject["record"], "level" in reject["reason"]) for reject in work.rejects("test/in.txt")] == [(3, True)]


@on_servers("s3-minio")
def test_the_s3_destination(work, site):
    work.write("in.txt", f"{encode(b'ebb')}\n{encode(bytes([255]))}\n")
    settings = {"aws.accessKeyId": USER, "aws.secretAccessKey": PASSWORD, "aws.region": "us-east-1",
                "aws.bucket": BUCKET, "prefix": site.path("out/"), "format": "json"}
    pipeline(work, LINES, destination("builtin:s3", settings),
             processors=[processor("base64.decode", {"field": ".Payload.After"})])
    run(work, status=3, env={"AWS_ENDPOINT_URL_S3": site.connection()["endpoint"]})
    [name] = site.names("out")
    record = json.loads(site.get("out/" + name))
    assert name.removesuffix(".json").isdigit() and record.pop("Metadata")["file.path"] == "in.txt"
    assert record == {"Operation": "create", "Position": "5", "Payload": "ebb", "Key": "1"}
    assert "not UTF-8" in reasons(work, "in.txt")[0]
