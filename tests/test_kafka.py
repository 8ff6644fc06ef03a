"""The Kafka sink from outside. With MILLRACE_TEST_KAFKA=HOST:PORT, the tests that take `kafka` use that cluster."""

import json
import os
import signal
import ssl
import subprocess
import threading
import time
import uuid
from contextlib import closing

import pytest

from harness import wait_until
from servers import kafka as wire
from servers.kafka import Front, Mock, consume
from servers.server import PASSWORD, USER, free_port, make_certificate, program

REAL = os.environ.get("MILLRACE_TEST_KAFKA")
PROGRESS = "millrace-progress"


class Cluster:
    """Topics get names that no other test uses, and are made by the sink."""

    def __init__(self, brokers):
        self.brokers = brokers
        self.topic = f"millrace-test-{uuid.uuid4().hex[:12]}"

    def sink(self, **options):
        return {"kafka": {"brokers": self.brokers, "topic": self.topic, "progress_topic": self.topic + "-progress",
                          "create": True, **options}}

    def messages(self, suffix=""):
        return consume(self.brokers, self.topic + suffix)


@pytest.fixture
def front():
    with closing(Front()) as running:
        running.create("out", 3)
        yield running


@pytest.fixture
def kafka(request):
    return Cluster(REAL or request.getfixturevalue("front").brokers)


def sink(cluster, **options):
    return {"kafka": {"brokers": cluster.brokers, "topic": "out", **options}}


def numbers(work, count, name="in/a.csv"):
    work.write(name, "id\n" + "".join(f"{n}\n" for n in range(count)))
    return list(range(count))


def ids(messages):
    return sorted(int(json.loads(message.value)["id"]) for message in messages)


def delivered(front):
    return ids(consume(front.mock.brokers, "out"))


def test_records_become_messages_once(work, kafka):
    work.write("in/a.csv", 'id,name\n1,Zoë\n2,"two\nlines"\n')
    work.flow(read={"types": {"id": "integer"}},
              sink=kafka.sink(key="id", headers={"from": "${file_name()}", "fixed": "yes"}))
    work.run_once()
    work.run_once()
    assert sorted((m.key, m.value.decode(), m.headers) for m in kafka.messages()) == [
        (b"1", '{"id":1,"name":"Zoë"}', "from=a.csv,fixed=yes"),
        (b"2", '{"id":2,"name":"two\\nlines"}', "from=a.csv,fixed=yes")]
    assert work.status()[0]["delivered"] == 2


@pytest.mark.parametrize("form, values", [("json", [b'"text"', b'""', b"null", b'{"a":1.50}']),
                                          ("text", [b"text", b"", None, b'{"a":1.50}'])])
def test_values_keys_and_headers_tell_nothing_from_empty(work, kafka, form, values):
    work.write("in/a.jsonl", '{"k":"a","v":"text","h":{"x":"1","y":2}}\n{"k":"","v":"","h":{}}\n'
                             '{"k":null,"v":null,"h":null}\n{"k":[1],"v":{"a":1.50},"h":{"x":null}}\n'
                             '{"v":1,"h":null}\n{"k":1,"h":null}\n{"k":1,"v":1,"h":7}\n')
    work.flow(sink=kafka.sink(key="k", value="v", headers="h", format=form))
    work.run_once(status=3)
    assert {m.key: (m.value, m.headers) for m in kafka.messages()} == dict(
        zip([b"a", b"", None, b"[1]"], zip(values, ["x=1,y=2", "", "", "x=NULL"])))
    assert [(reject["record"], reject["stage"], reject["reason"]) for reject in work.rejects("a.jsonl")] == [
        (5, "sink", 'key: the record has no field "k"'), (6, "sink", 'value: the record has no field "v"'),
        (7, "sink", 'headers: "7" is not an object')]


def test_bytes_pass_as_they_are(work, kafka):
    work.write("in/a.bin", bytes(range(256)))
    work.flow(read={"format": "bytes"}, sink=kafka.sink(format="bytes"))
    work.run_once()
    assert [message.value for message in kafka.messages()] == [bytes(range(256))]


def test_a_record_chooses_its_topic_but_not_any(work, kafka):
    work.write("in/a.csv", "id,to\n1,eu\n2,us\n3,e u\n4,progress\n5,eu\n6,\n")
    work.flow(sink=kafka.sink(topic=kafka.topic + "-${to}"))
    work.run_once(status=3)
    assert (ids(kafka.messages("-eu")), ids(kafka.messages("-us"))) == ([1, 5], [2])
    first, second, third = work.rejects("a.csv")
    assert "is no name for a topic" in first["reason"] and "for progress only" in second["reason"]
    assert third["reason"] == 'topic: to is "", which would leave a gap in the name'


def test_a_file_that_fails_is_not_withdrawn(work, kafka):
    work.write("in/a.json", '[{"id":1},{"id":2},{"id')
    work.flow(commit="file", sink=kafka.sink())
    work.run_once(status=1)
    assert ids(kafka.messages()) == [1, 2] and work.status()[0]["delivered"] == 2


def test_a_record_over_the_default_limit_is_rejected(work, kafka):
    work.write("in/a.csv", f"id,text\n1,a\n2,{'x' * 3_000_000}\n3,{'x' * 900_000}\n4,d\n")
    work.flow(sink=kafka.sink())
    work.run_once(status=3)
    assert ids(kafka.messages()) == [1, 3, 4]
    assert [(r["record"], "max.message.bytes" in r["reason"]) for r in work.rejects("a.csv")] == [(2, True)]


def test_lost_state_is_rebuilt_from_the_progress_topic(work, kafka):
    work.write("in/a.csv", "id\n1\n")
    work.flow(sink=kafka.sink())
    work.run_once()
    work.write("in/b.csv", "id\n2\n")
    assert "rebuilt" in work.millrace("run", "flow.yaml", "--once", "--state", "new").stderr
    assert ids(kafka.messages()) == [1, 2]


def test_kills_lose_and_repeat_nothing(work, kafka):
    expected = numbers(work, 120_000)
    work.flow(checkpoint="0s", sink=[kafka.sink(key="id"), {"file": "out.jsonl"}])
    kills = work.kill_repeatedly("run", "flow.yaml", "--once", progress=lambda: work.size("out.jsonl"), step=300_000)
    assert kills >= 2
    assert ids(kafka.messages()) == expected
    assert [int(record["id"]) for record in work.records()] == expected


def test_a_paused_process_that_was_replaced_commits_nothing(work, kafka):
    work.write("in/a.csv", "id\n1\n")
    work.flow(sink=kafka.sink())
    with work.running("run", "flow.yaml") as old:
        wait_until(lambda: "a.csv" in (work / "background.log").read_text(), "the first file")
        old.send_signal(signal.SIGSTOP)
        work.write("in/b.csv", "id\n2\n")
        work.millrace("run", "flow.yaml", "--once", "--state", "other")
        old.send_signal(signal.SIGCONT)
        assert old.wait(60) == 1
    assert "another process has taken this flow over" in (work / "background.log").read_text()
    assert ids(kafka.messages()) == [1, 2]


def test_a_node_takes_over_from_one_that_is_paused(work, kafka, database):
    expected = numbers(work, 150_000)
    work.flow({"done": "delete"}, checkpoint="0s", cluster={"lease": "2s"}, sink=kafka.sink())

    def offset():
        files = json.loads(work.millrace("status", "flow.yaml", "--state", database.url, "--json").stdout)["files"]
        return files[0].get("offset", 0) if files else 0

    with work.running("run", "flow.yaml", "--state", database.url) as paused:
        def pause_after_a_commit():
            paused.send_signal(signal.SIGCONT)
            time.sleep(0.01)
            paused.send_signal(signal.SIGSTOP)
            return offset() > 0

        wait_until(pause_after_a_commit, "a commit")
        with work.running("run", "flow.yaml", "--state", database.url):
            wait_until(lambda: not work.names("in"), "the other node to finish the file")
        paused.send_signal(signal.SIGCONT)
        work.write("b.csv", "id\n150000\n").rename(work / "in/b.csv")
        wait_until(lambda: not work.names("in"), "the first node to join again")
    assert ids(kafka.messages()) == expected + [150_000]


def test_the_mock_alone_which_tells_nothing_of_its_topics(work):
    with closing(Mock()) as mock:
        # So much from others that the mock drops the start of the progress topic.
        subprocess.run([program("kcat"), "-P", "-b", mock.brokers, "-t", PROGRESS, "-p", "0", "-K", ":"], check=True,
                       input=(b"other:" + b"x" * 500_000 + b"\n") * 14)
        expected = numbers(work, 1000)
        work.flow(sink=sink(mock))
        assert "does not tell whether" in work.run_once()
        work.millrace("run", "flow.yaml", "--once", "--state", "new")
        assert ids(consume(mock.brokers, "out")) == expected


def test_keys_go_where_java_puts_them(work, front):
    murmur2 = {b"kafka": 0xD067CF64, b"giberish123456789": 0x8F552B0C, b"1234": 0x9FC97B14}
    work.write("in/a.csv", b"id\n" + b"\n".join(murmur2))
    front.create("seven", 7)
    work.flow(sink=sink(front, topic="seven", key="id"))
    work.run_once()
    assert {m.key: m.partition for m in consume(front.brokers, "seven")} == {
        key: (hashed & 0x7FFFFFFF) % 7 for key, hashed in murmur2.items()}
    assert front.topics[PROGRESS]["cleanup.policy"] == "compact"
    assert front.topics[PROGRESS]["partitions asked for"] == "1"


@pytest.mark.parametrize("tells", [True, False])
def test_the_limit_holds_to_the_byte(work, front, tells):
    front.create("small", 1, {"max.message.bytes": "5000"})
    front.tells = tells
    fits = 5000 - 61 - 9 - 8  # The batch's header, the record's, and its one header.
    lines = ["y" * 100] * 200 + ["x" * (fits + 1), "x" * fits, "x" * 300_000, "z"]
    work.write("in/a.txt", "\n".join(lines) + "\n")
    work.flow(sink=sink(front, topic="small", format="text", headers={"one": "two"}))
    assert ("refused a batch" in work.run_once(status=3)) != tells
    assert [m.value.decode() for m in consume(front.brokers, "small")] == [x for x in lines if len(x) <= fits]
    assert [reject["record"] for reject in work.rejects("a.txt")] == [201, 203]


def test_max_message_is_a_limit_too(work, front):
    work.write("in/a.csv", f"id,text\n1,{'x' * 1000}\n2,b\n")
    work.flow(sink=sink(front, max_message="1KB"))
    work.run_once(status=3)
    assert delivered(front) == [2] and "max_message is 1000" in work.rejects("a.csv")[0]["reason"]


def test_a_compacted_topic_needs_keys(work, front):
    front.create("table", 1, {"cleanup.policy": "compact"})
    work.write("in/a.jsonl", '{"id":1}\n{"id":null}\n')
    work.flow(sink=sink(front, topic="table"))
    assert "give the sink a key" in work.run_once(status=2)
    work.flow(sink=sink(front, topic="table", key="id"))
    work.run_once(status=3)
    assert ids(consume(front.brokers, "table")) == [1] and "compacted" in work.rejects("a.jsonl")[0]["reason"]


def test_a_missing_topic_holds_the_flow_up_and_rejects_nothing(work, front):
    work.write("in/a.csv", "id,to\n1,out\n2,late\n")
    work.flow({"failed": "delete"}, sink=sink(front, topic="${to}"))
    assert "has no topic late" in work.run_once(status=1)
    assert delivered(front) == []
    front.create("late", 1)
    work.run_once()
    assert (delivered(front), ids(consume(front.brokers, "late")), work.rejects("a.csv")) == ([1], [2], [])


def test_checking_changes_nothing(work, front):
    work.flow(sink=sink(front))
    work.millrace("check", "flow.yaml", "--connect")
    work.flow(sink=sink(front, topic="missing"))
    assert "has no topic missing" in work.millrace("check", "flow.yaml", "--connect", status=1).stdout
    assert list(front.topics) == ["out"] and front.commits == 0


def test_nobody_listens(work):
    numbers(work, 1)
    work.flow({"failed": "delete"}, sink={"kafka": {"brokers": f"127.0.0.1:{free_port()}", "topic": "out",
                                                    "timeout": "1s"}})
    assert "Connection refused" in work.run_once(status=1)
    assert work.names("in") == ["a.csv"] and work.rejects("a.csv") == []


def at_request(kind, number, action):
    """A hook for the front that acts on the given request of a kind, counted from 1."""
    count = iter(range(1, 1 << 30))
    return lambda request: action() if request == kind and next(count) == number else None


def hang_up():
    raise ConnectionAbortedError


@pytest.mark.parametrize("kind", [wire.PRODUCE, wire.END_TRANSACTION])
@pytest.mark.parametrize("when", ["before", "after"])
def test_a_lost_request_or_reply(work, front, kind, when):
    expected = numbers(work, 1000)
    work.flow(sink=sink(front))
    setattr(front, when, at_request(kind, 3, hang_up))
    log = work.run_once()
    assert delivered(front) == expected
    assert ("its connection broke" in log) == (kind == wire.END_TRANSACTION)


@pytest.mark.parametrize("kind, number", [(wire.DESCRIBE_CONFIGS, 2), (wire.PRODUCE, 3), (wire.END_TRANSACTION, 3)])
def test_a_broker_that_falls_silent(work, front, kind, number):
    expected = numbers(work, 1000)
    work.flow(sink=sink(front, timeout="2s"))
    over = threading.Event()
    front.after = at_request(kind, number, over.wait)
    log = work / "background.log"
    with work.running("run", "flow.yaml"):
        wait_until(lambda: "is paused" in log.read_text(), "a pause")
        wait_until(lambda: [file["status"] for file in work.status()] == ["completed"], "the end of the file")
    over.set()
    assert delivered(front) == expected


def test_a_stop_does_not_wait_for_a_silent_broker(work, front):
    expected = numbers(work, 10)
    work.flow(sink=sink(front, timeout="5m", transaction_timeout="5m"))
    silent, over = threading.Event(), threading.Event()
    front.before = at_request(wire.PRODUCE, 2, lambda: (silent.set(), over.wait()))
    with work.running("run", "flow.yaml") as process:
        assert silent.wait(60)
        process.terminate()
        assert process.wait(60) == 0
    over.set()
    work.run_once()
    assert delivered(front) == expected


def test_a_transaction_that_times_out_is_done_again(work, front):
    expected = numbers(work, 1000)
    work.flow(sink=sink(front))
    front.before = at_request(wire.END_TRANSACTION, 3, front.time_out_transactions)
    assert "transaction_timeout" in work.run_once()
    assert delivered(front) == expected


def test_a_missing_permission_is_named(work, front):
    numbers(work, 1)
    work.flow(sink=sink(front))
    front.before = at_request(wire.ADD_PARTITIONS, 3,
                              lambda: front.mock.fail_next(wire.ADD_PARTITIONS, wire.TOPIC_DENIED))
    log = work.run_once(status=1)
    assert "authorization failed" in log and "permissions" in log and work.rejects("a.csv") == []


def test_two_sinks_share_a_transaction_and_two_clusters_do_not(work, front):
    expected = numbers(work, 100)
    front.create("copy", 1)
    with closing(Front()) as second:
        work.flow(sink=[sink(front), sink(front, topic="copy"), sink(second, create=True)])
        work.run_once()
        assert delivered(front) == ids(consume(front.brokers, "copy")) == delivered(second) == expected
    work.flow(sink=[sink(front), sink(front, topic="copy", progress_topic="other")])
    assert "with different options" in work.run_once(status=2)


def certificate(work, name, subject):
    make_certificate(work.root, name, subject)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(work / f"{name}.pem", work / f"{name}.key")
    return context


def test_tls_and_a_password(work):
    expected = numbers(work, 3)
    with closing(Front(certificate(work, "broker", "IP:127.0.0.1"), (USER, PASSWORD))) as front:
        work.flow(sink=sink(front, create=True, user=USER, password=PASSWORD))
        assert "certificate verify failed" in work.run_once(status=1)
        work.flow(sink=sink(front, create=True, user=USER, password="not the password", ca_file="broker.pem"))
        log = work.run_once(status=1)
        assert "Invalid username or password" in log and "not the password" not in log
        work.flow(sink=sink(front, create=True, user=USER, password=PASSWORD, ca_file="broker.pem",
                            properties={"debug": "all", "compression.type": "zstd"}))
        log = work.millrace("run", "flow.yaml", "--once", "-v").stderr
        assert "librdkafka" in log and PASSWORD not in log
        assert delivered(front) == expected


def test_a_certificate_for_another_name_is_refused(work):
    with closing(Front(certificate(work, "broker", "DNS:other.example"))) as front:
        work.flow(sink=sink(front, ca_file="broker.pem"))
        assert "certificate verify failed" in work.run_once(status=1)


def test_a_client_certificate(work):
    expected = numbers(work, 3)
    context = certificate(work, "broker", "IP:127.0.0.1")
    certificate(work, "client", "DNS:client.example")
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_verify_locations(work / "client.pem")
    with closing(Front(context)) as front:
        work.flow(sink=sink(front, create=True, ca_file="broker.pem", timeout="2s"))
        work.run_once(status=1)
        work.flow(sink=sink(front, create=True, ca_file="broker.pem", cert_file="client.pem", key_file="client.key"))
        work.run_once()
        assert delivered(front) == expected


@pytest.mark.parametrize("options, words", [
    ({"brokers": "kafka://me:hunter2@host:9092"}, "is not a host and a port"),
    ({"topic": "my topic"}, "is no name for a topic"),
    ({"topic": PROGRESS}, "holds the flow's progress"),
    ({"user": "me"}, "user needs password"),
    ({"tls": False, "ca_file": "ca.pem"}, "of no use without TLS"),
    ({"ca_file": "ca.pem"}, "cannot read"),
    ({"timeout": "0s"}, "from 1s to 5m"),
    ({"headers": ["a"]}, "cannot be a list"),
    ({"properties": {"acks": 1}}, "millrace sets acks itself"),
    ({"properties": {"enable.ssl.certificate.verification": False}}, "itself"),
    ({"properties": {"linger": 1}}, "No such configuration property"),
])
def test_mistakes_in_the_options(work, options, words):
    work.flow(sink={"kafka": {"brokers": "127.0.0.1", "topic": "out", **options}})
    report = work.millrace("check", "flow.yaml", status=2).stderr
    assert words in report and "hunter2" not in report
