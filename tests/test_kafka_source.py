"""`source: {kafka: ...}` in a native flow, against librdkafka's mock. Conduit's tests have more on the offsets."""

import json
import signal
import socket
from contextlib import closing

import pytest

from harness import wait_until
from operated import operating
from servers.kafka import Mock, produce


@pytest.fixture
def kafka():
    with closing(Mock()) as mock:
        mock.create("orders", 3)
        yield mock


def read_topic(work, brokers, more=None, **sections):
    source = {"kafka": {"brokers": brokers, "topics": "orders"}, **(more or {})}
    work.write("flow.yaml", json.dumps({"source": source, "sink": "out.jsonl", **sections}))


def send(kafka, values):
    produce(kafka.brokers, "orders", [(b"%d" % (n % 7), str(value).encode()) for n, value in enumerate(values)])


def test_each_message_becomes_a_record_once(work, kafka):
    produce(kafka.brokers, "orders", [(b"\xff", "Zoë".encode())], "-p", "2", "-H", "via=test")
    read_topic(work, kafka.brokers)
    work.millrace("check", "flow.yaml", "--connect")
    work.run_once()
    work.run_once()
    [record] = work.records()
    assert record.pop("timestamp") > 0
    assert record == {"topic": "orders", "partition": 2, "offset": 0, "headers": {"via": "test"}, "key_base64": "/w==",
                      "value": "Zoë"}
    assert [file["delivered"] for file in work.status()] == [1]


def test_a_killed_flow_goes_on_from_its_commit(work, kafka):
    read_topic(work, kafka.brokers, checkpoint="0s")
    for turn in range(3):
        send(kafka, range(100 * turn, 100 * turn + 100))
        with work.running("run", "flow.yaml"):
            wait_until(lambda: work.size("out.jsonl") > 10_000 * turn, "some records")
    work.run_once()
    assert sorted(int(record["value"]) for record in work.records()) == list(range(300))


def test_rejected_messages_share_a_file_and_can_be_replayed(work, kafka):
    read_topic(work, kafka.brokers, steps=[{"validate": "value != 'bad'"}])
    for good in "one", "two":
        send(kafka, [good, "bad"])
        work.run_once(status=3)
    assert work.names("rejects") == ["orders.rejects.jsonl"]
    send(kafka, ["three"])
    read_topic(work, kafka.brokers, steps=[{"validate": "true"}])
    work.millrace("replay", "flow.yaml", "orders.rejects.jsonl")
    work.run_once()
    assert sorted(record["value"] for record in work.records()) == ["bad", "bad", "one", "three", "two"]


def test_a_replay_does_not_commit_the_offsets_of_messages_in_hand(work, kafka):
    read_topic(work, kafka.brokers, steps=[{"validate": "value != 'bad'"}])
    send(kafka, ["bad"])
    work.run_once(status=3)

    # The command leaves its job in the queue, since the flow that should take it is paused.
    with operating(work) as run:
        run.post("pause")
        run.await_flow(phase="paused")
        with work.running("replay", "flow.yaml", "orders.rejects.jsonl"):
            wait_until(lambda: "takes the records between two files" in run.log(), "the job to be queued")

    # The next run fetches a message, takes the job first, and is killed while a silent server holds that message up.
    send(kafka, ["new"])
    with socket.create_server(("127.0.0.1", 0)) as silent:
        held = {"when": "value = 'new'", "sink": {"http": f"http://127.0.0.1:{silent.getsockname()[1]}/"}}
        read_topic(work, kafka.brokers, checkpoint="0s", steps=[{"validate": "true"}, {"route": {"held": held}}])
        with work.running("run", "flow.yaml"):
            wait_until(lambda: any(file["delivered"] for file in work.status()), "the replay's commit")

    read_topic(work, kafka.brokers)
    work.run_once()
    assert [record["value"] for record in work.records()] == ["bad", "new"]


def test_the_flows_own_tests_need_no_broker(work):
    read_topic(work, "127.0.0.1:1", steps=[{"select": ["value"]}],
               tests=[{"input": [{"key": "k", "value": "v"}], "expect": [{"value": "v"}]}])
    assert "1 passed" in work.millrace("test", "flow.yaml").stdout


@pytest.mark.parametrize("more, sections, message", [
    ({"uri": "in"}, {}, "uri does not go with kafka"),
    ({"follow": True}, {}, "follow does not go with kafka"),
    ({}, {"read": "csv"}, "read has no effect"),
])
def test_what_is_for_files_is_refused(work, more, sections, message):
    read_topic(work, "127.0.0.1:1", more, **sections)
    assert message in work.millrace("check", "flow.yaml", status=2).stderr


@pytest.mark.parametrize("source", ["{match: '*.csv'}", "{}"])
def test_a_source_needs_a_uri_or_topics(work, source):
    work.write("flow.yaml", f"source: {source}\nsink: out.jsonl\n")
    assert "source needs the option uri" in work.millrace("check", "flow.yaml", status=2).stderr


def test_the_status_page_takes_no_message_from_the_flow(work, kafka):
    read_topic(work, kafka.brokers, expect="06:00")
    send(kafka, range(100))
    with operating(work) as run:
        run.await_flow(delivered=100)
        run.post("pause")
        run.await_flow(phase="paused")
        send(kafka, range(100, 200))
        run.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "is reloaded" in run.log(), "the reload")
        run.post("resume")
        run.await_flow(delivered=200)
    assert sorted(int(record["value"]) for record in work.records()) == list(range(200))
