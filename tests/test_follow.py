"""Files that grow and are rotated, by example and by generated histories against a model."""

import json
import os
import random
import signal
import time
from collections import Counter
from contextlib import ExitStack

import pytest

from harness import wait_until
from servers.fixtures import on_servers


class Logs:
    """A followed folder of text files."""

    def __init__(self, work):
        self.work = work
        self.follow()

    def follow(self, source=None, **sections):
        self.work.flow({"follow": True, **(source or {})}, **sections)

    def append(self, name, text):
        with open(self.work / "in" / name, "ab") as file:
            file.write(text.encode() if isinstance(text, str) else text)

    def rename(self, old, new):
        (self.work / "in" / old).rename(self.work / "in" / new)

    def copy(self, old, new):
        self.work.write(f"in/{new}", (self.work / "in" / old).read_bytes())

    def truncate(self, name):
        os.truncate(self.work / "in" / name, 0)

    def run(self, **options):
        """Returns the new records, and keeps the log."""
        before = len(self.work.records())
        self.log = self.work.run_once(**options)
        return self.work.records()[before:]


@pytest.fixture
def logs(work):
    return Logs(work)


@pytest.mark.parametrize("name, read, content, records", [
    ("a.log", {}, "né\r\n\r\ntwo\rthree\n", ["né", "", "two", "three"]),
    ("a.log", {"charset": "UTF-16LE"}, "né\r\n😀\n".encode("utf-16le"), ["né", "😀"]),
    ("a.jsonl", {}, '\ufeff{"a":1}\n\n12\n', [{"a": 1}, 12]),
    ("a.csv", {}, '\ufeffid;note\r\n1;"a\r\n""b"""\r\n2;c\r\n',
     [{"id": "1", "note": 'a\r\n"b"'}, {"id": "2", "note": "c"}]),
])
def test_a_file_that_grows_byte_by_byte(logs, name, read, content, records):
    logs.follow(read=read)
    for byte in content.encode() if isinstance(content, str) else content:
        logs.append(name, bytes([byte]))
        logs.run()
        assert logs.work.records() == records[:len(logs.work.records())]
    assert logs.work.records() == records
    assert [(file["status"], file["read"]) for file in logs.work.status()] == [("waiting", len(records))]


@pytest.mark.parametrize("source", [{}, {"match": "*.log"}, {"uri": "in/a.log"}])
@pytest.mark.parametrize("by_copying", [False, True])
def test_two_rotations_while_stopped(logs, source, by_copying):
    def rotate(name):
        logs.copy("a.log", name) if by_copying else logs.rename("a.log", name)
        logs.work.write("in/a.log", "")

    logs.follow(source)
    logs.append("a.log", "one\n")
    logs.run()
    logs.append("a.log", "two\n")
    rotate("a.log.2")
    logs.append("a.log", "three\n")
    rotate("a.log.1")
    logs.append("a.log", "four\n")
    assert logs.run() == ["two", "three", "four"]
    logs.append("a.log.2", "late\n")
    assert logs.run() == ["late"]


@pytest.mark.parametrize("names", [("a.csv.10", "a.csv.9"), ("a.csv.20250304", "a.csv.20250305")])
def test_rotations_of_one_moment_come_in_order_before_a_live_file_that_starts_alike(logs, names):
    logs.append("a.csv", "id\n")
    logs.run()
    for number, name in enumerate(names):
        logs.append("a.csv", f"{number}\n")
        logs.copy("a.csv", name)
        os.utime(logs.work / "in" / name, (int(logs.work.status()[0]["started"]) + 1,) * 2)
        logs.work.write("in/a.csv", "id\n")
    logs.append("a.csv", "2\n")
    assert [record["id"] for record in logs.run()] == ["0", "1", "2"]


@pytest.mark.parametrize("source, state, status", [
    ({}, "in", 2), ({"recursive": True}, "in/state", 2), ({}, "in/state", 0), ({"match": "*.log"}, "in", 0)])
def test_a_flow_does_not_follow_its_own_state(logs, source, state, status):
    logs.follow(source)
    logs.append("a.log", "one\n")
    log = logs.work.millrace("run", "flow.yaml", "--once", "--state", state, status=status).stderr
    assert ("its own state" in log, logs.work.records()) == ((True, []) if status else (False, ["one"]))


def test_what_was_rotated_before_the_flow_is_read_only_if_it_matches(logs):
    logs.follow({"match": "*.log"})
    logs.append("a.log.1", "old\n")
    logs.append("a.log", "one\n")
    assert logs.run() == ["one"]
    logs.rename("a.log.1", "a.log.2")
    assert logs.run() == []


def test_a_file_that_came_and_was_rotated_while_stopped(logs):
    logs.follow({"match": "*.log"})
    os.utime(logs.work.write("in/a.log.2", "before the flow\n"), (1, 1))
    logs.run()
    os.utime(logs.work.write("in/a.log.1", "one\n"), (time.time() + 1,) * 2)
    logs.append("a.log", "two\n")
    assert logs.run() == ["one", "two"]


def test_a_backup_is_not_read_after_its_original_has_been_rotated(logs):
    logs.append("a.log", "x" * 2000 + "\n")
    logs.run()
    logs.copy("a.log", "a.log.bak")
    logs.rename("a.log", "a.log.1")
    logs.append("a.log", "two\n")
    assert logs.run() == ["two"]


@pytest.mark.parametrize("name, header, row, record", [
    ("a.log", "", "{}\n", str), ("a.jsonl", "", "{}\n", int),
    ("a.csv", "id;note\n", "{};x\n", lambda n: {"id": str(n), "note": "x"})], ids=["text", "jsonl", "csv"])
@pytest.mark.parametrize("mode", ["ab", "wb"], ids=["appends", "leaves a hole"])
def test_a_writer_that_does_not_notice_the_truncation(logs, name, header, row, record, mode):
    with open(logs.work / "in" / name, mode, buffering=0) as writer:
        writer.write(header.encode())
        for turn in range(4):
            text = "".join(row.format(1000 * turn + n) for n in range(1000)).encode()
            for part in text[:1], text[1:-50]:
                writer.write(part)
                logs.run()
            writer.write(text[-50:])
            logs.copy(name, f"{name}.{turn}")
            logs.truncate(name)
    logs.run()
    assert logs.work.records() == [record(n) for n in range(4000)]


@pytest.mark.parametrize("content, record, warns", [
    ("id,note\n2,b\n", {"id": "2", "note": "b"}, False),
    ("NOTE,2025\nb,2\n", {"NOTE": "b", "2025": "2"}, False),
    ("2024,2025,2026\n1,2,3\n", {"2024": "1", "2025": "2", "2026": "3"}, False),
    ("sku,count\nb,2\n", {"sku": "b", "count": "2"}, True),
])
def test_a_header_after_a_rotation_is_the_files_own(logs, content, record, warns):
    logs.append("a.csv", "id,note\n1,a\n")
    logs.run()
    logs.rename("a.csv", "a.csv.1")
    logs.append("a.csv", content)
    assert logs.run() == [record] and ("other columns" in logs.log) == warns


def test_status_shows_what_an_open_quote_holds_up(logs):
    logs.append("a.csv", 'id,note\n1,a\n2,"b\n3,c\n')
    logs.run()
    assert "9 bytes from line 3 on are no whole record yet" in logs.work.status()[0]["why"]


@pytest.mark.parametrize("first", ["", "one\n"])
def test_a_copy_that_is_seen_before_the_truncation(logs, first):
    logs.append("a.log", first)
    logs.run()
    logs.append("a.log", "two\n")
    logs.copy("a.log", "a.log.1")
    logs.append("a.log", "three\n")
    assert logs.run() == ["two", "three"] and "a.log.1 is a copy of a.log" in logs.log
    logs.truncate("a.log")
    logs.append("a.log", "four\n")
    assert logs.run() == ["four"]


def test_files_that_start_alike_stay_apart(logs):
    logs.append("a.log", "started\n")
    logs.run()
    logs.append("b.log", "started\n")
    assert logs.run() == ["started"]
    (logs.work / "in/a.log").unlink()
    logs.append("c.log", "started\nc\n")
    assert logs.run() == ["started", "c"]
    logs.rename("b.log", "b.log.1")
    logs.append("b.log", "started\nb\n")
    assert logs.run() == ["started", "b"]


def test_a_numbered_file_with_the_same_lines_is_no_copy(logs):
    for name in "data.txt", "data_2.txt", "data-3.txt":
        logs.append(name, "same\n")
        assert logs.run() == ["same"]


def test_a_numbered_file_is_not_the_rotation_of_the_one_before(logs):
    for name in "beat-1.log", "beat-2.log":
        logs.append(name, "alive\n")
        os.utime(logs.work / "in" / name, (int(name[5]),) * 2)
        assert logs.run() == ["alive"]
        (logs.work / "in" / name).unlink()


@pytest.mark.parametrize("name", ["worker-1.log", "log.20250304"])
def test_a_numbered_file_can_itself_be_rotated(logs, name):
    logs.follow({"match": name}, read="text")
    logs.append(name, "one\n")
    logs.run()
    logs.append(name, "two\n")
    logs.copy(name, name + ".1")
    logs.truncate(name)
    assert logs.run() == ["two"]
    logs.append(name, "three\n")
    logs.rename(name + ".1", name + ".2")
    logs.rename(name, name + ".1")
    logs.append(name, "four\n")
    assert logs.run() == ["three", "four"]
    logs.work.write(f"in/{name}", "five\n")
    assert logs.run() == ["five"] and "may be a gap" in logs.log


def test_a_file_that_is_replaced_by_a_longer_copy_goes_on(logs):
    logs.append("a.log", "x" * 10_000 + "\n")
    logs.run()
    logs.copy("a.log", "a.tmp")
    logs.append("a.tmp", "two\n")
    logs.rename("a.tmp", "a.log")
    assert logs.run() == ["two"]


def test_a_gap_is_reported(logs):
    logs.append("a.log", "one\ntw")
    logs.run()
    logs.truncate("a.log")
    logs.append("a.log", "three\n")
    assert logs.run() == ["three"]
    assert "may be a gap: at least 2 bytes after byte 4" in logs.log and "gap" in logs.work.status()[0]["error"]


def test_start_new_skips_the_whole_records_that_were_there(logs):
    logs.follow({"start": "new"})
    logs.append("a.csv", 'id,note\n1,old\n2,"two\n')
    assert logs.run() == []
    logs.append("a.csv", 'lines"\n')
    logs.append("b.csv", "id\n3\n")
    assert logs.run() == [{"id": "2", "note": "two\nlines"}, {"id": "3"}]


def test_a_quiet_file_gives_up_its_last_line_and_is_put_away(logs):
    logs.follow({"finish_after": "1h", "done": {"move": "done"}}, on_complete={"sink": "totals.jsonl"})
    logs.append("a.log", "one\ntwo")
    assert logs.run() == ["one"] and logs.work.records("totals.jsonl") == []
    os.utime(logs.work / "in/a.log", (time.time() - 4000,) * 2)
    assert logs.run() == ["two"]
    assert logs.work.names("done") == ["a.log"]
    assert [totals["read"] for totals in logs.work.records("totals.jsonl")] == [2]
    logs.append("a.log", "one\n")
    assert logs.run() == ["one"]


def test_a_running_flow_hears_of_writes_and_of_quiet(logs):
    logs.follow({"poll": "1h", "finish_after": "2s", "done": "delete", "recursive": True})
    logs.work.write("in/sub/a.log", "0\n")
    with logs.work.running("run", "flow.yaml"), open(logs.work / "in/sub/a.log", "a") as file:
        for number in range(1, 4):
            print(number, file=file, flush=True)
            wait_until(lambda: logs.work.size("out.jsonl") == 4 * (number + 1), "the line")
        wait_until(lambda: not logs.work.names("in"), "the file to be deleted")
    assert logs.work.records() == ["0", "1", "2", "3"]


def test_files_that_are_gone_are_forgotten(logs):
    logs.follow({"forget_after": "0s"})
    for number in range(5):
        logs.append(f"{number}.log", f"{number}\n")
        logs.run()
        (logs.work / f"in/{number}.log").unlink()
    assert [file["name"] for file in logs.work.status()] == ["4.log"]


def test_stretches_share_their_output_and_their_reject_file(logs):
    logs.follow(sink={"file": "out/${file_stem()}.jsonl"})
    for status, line in (3, "bad\n1\n"), (0, "2\n"), (3, "worse\n"):
        logs.append("a.jsonl", line)
        logs.append("b.jsonl", line)
        logs.run(status=status)
    assert (logs.work.names("out"), logs.work.records("out/a.jsonl")) == (["a.jsonl", "b.jsonl"], [1, 2])
    assert [(reject["line"], reject["raw"]) for reject in logs.work.rejects("a.jsonl")] == [(1, "bad"), (4, "worse")]


def test_forget_and_a_flow_that_did_not_always_follow(logs):
    logs.work.flow()
    logs.append("a.log", "one\n")
    logs.run()
    logs.follow()
    logs.append("a.log", "two\n")
    assert logs.run() == ["two"]
    logs.work.millrace("forget", "flow.yaml", "a.log")
    assert logs.run() == ["one", "two"]


@pytest.mark.parametrize("source, sections, message", [
    ({"done": "delete"}, {}, "finish_after"),
    ({"marker": ".done"}, {}, "does not go with follow"),
    ({}, {"commit": "file"}, "never whole"),
    ({}, {"read": "bytes"}, "no records to wait for"),
    ({}, {"read": {"skip_last_lines": 1}}, "no last lines"),
    ({}, {"steps": [{"dedupe": "id"}]}, "within: flow"),
])
def test_what_needs_an_end_is_refused(logs, source, sections, message):
    logs.follow(source, **sections)
    assert message in logs.work.millrace("check", "flow.yaml", status=2).stderr


def test_kills_in_a_long_stretch_with_a_rotation_between(logs):
    logs.follow(checkpoint="0s", sink={"file": "out.txt"})
    text = "".join(f"{n}\n" for n in range(1_000_000))
    logs.append("a.log", text)
    for name in "a.log.1", "a.log.2", "elsewhere.txt":
        with logs.work.running("run", "flow.yaml"):
            goal = min(logs.work.size("out.txt") + 1_000_000, len(text))
            wait_until(lambda: logs.work.size("out.txt") >= goal, "some output")
        logs.rename(logs.work.names("in")[0], name)
    logs.work.run_once()
    is_same = (logs.work / "out.txt").read_text() == text
    assert is_same


@on_servers("sftp-openssh", "ftp-proftpd", "smb-samba", "s3-minio")
def test_on_a_server(work, site):
    def run(**files):
        for name, content in files.items():
            site.put(f"in/a.log{name.replace('live', '').replace('_', '.')}", content.encode())
        before = len(work.records())
        work.run_once()
        return work.records()[before:]

    work.flow({"uri": site.uri("in"), "connection": site.connection(), "follow": True, "match": "*.log"})
    assert run(live="one\ntw") == ["one"]
    assert run(live="one\ntwo\n") == ["two"]
    assert run(_1="one\ntwo\nsix\n", live="ten\n") == ["six", "ten"]
    assert run(_2="one\ntwo\nsix\n", _1="ten\n", live="end\n") == ["end"]


class History:
    """Writers and logrotate. Only what no reader could get back may be lost: what is truncated or deleted unread."""

    def __init__(self, logs, seed):
        self.logs, self.random = logs, random.Random(seed)
        self.written, self.optional = [], set()
        self.unfinished = {}

    def path(self, name):
        return self.logs.work / "in" / name

    def finish_line(self, name):
        self.logs.append(name, self.unfinished.pop(name, ""))

    def write(self, name):
        self.finish_line(name)
        lines = [f"{name} {len(self.written) + n} " + "x" * self.random.choice([0, 0, 700])
                 for n in range(self.random.choice([1, 2, 20]))]
        self.written += lines
        text = "".join(line + "\n" for line in lines)
        cut = len(text) - self.random.choice([0, 0, 1, 4])
        self.logs.append(name, text[:cut])
        self.unfinished[name] = text[cut:]

    def make_room(self, name):
        self.finish_line(name)
        self.delete(f"{name}.3")
        for number in 2, 1:
            if self.path(f"{name}.{number}").exists():
                self.logs.rename(f"{name}.{number}", f"{name}.{number + 1}")

    def rotate(self, name):
        self.make_room(name)
        self.logs.rename(name, f"{name}.1")
        self.logs.append(name, "")

    def copy_and_truncate(self, name):
        self.make_room(name)
        self.logs.copy(name, f"{name}.1")
        time.sleep(self.random.choice([0, 0.02]))
        self.logs.truncate(name)

    def truncate(self, name):
        self.finish_line(name)
        self.optional.update(self.path(name).read_text().splitlines())
        self.logs.truncate(name)

    def replace(self, name):
        self.finish_line(name)
        self.delete(name)
        self.logs.append(name, "")

    def delete(self, name):
        if self.path(name).exists():
            self.optional.update(self.path(name).read_text().splitlines())
            self.path(name).unlink()


@pytest.mark.parametrize("checkpoint", ["0s", "50ms"])
def test_a_busy_csv_through_rotations_and_kills(logs, checkpoint):
    logs.follow({"match": "a.csv"}, checkpoint=checkpoint)
    logs.append("a.csv", "id,note\n")
    logs.run()
    chance, count, rotations = random.Random(checkpoint), 0, 0
    for _ in range(6):
        with logs.work.running("run", "flow.yaml"):
            for _ in range(25):
                first, count = count, count + chance.choice([1, 5, 1000])
                text = "".join(f'{n},"two\nlines"\n' for n in range(first, count))
                cut = chance.randrange(len(text))
                logs.append("a.csv", text[:cut])
                time.sleep(chance.random() * 0.02)
                logs.append("a.csv", text[cut:])
                if chance.random() < 0.12:
                    rotations += 1
                    chance.choice([logs.rename, logs.copy])("a.csv", f"a.csv.{rotations}")
                    logs.work.write("in/a.csv", "id,note\n")
    logs.run()
    assert Counter(int(record["id"]) for record in logs.work.records()) == Counter(range(count))


@pytest.mark.parametrize("seed", range(int(os.environ.get("MILLRACE_FOLLOW_HISTORIES", 12))))
def test_generated_histories(logs, seed):
    logs.follow({"match": "*.log"} if seed % 2 else {}, checkpoint="0s")
    history, names = History(logs, seed), ["a.log", "worker-2.log"]
    for name in names:
        logs.append(name, "")
    logs.run()
    with ExitStack() as running:
        process = None
        for _ in range(120):
            name = history.random.choice(names)
            step = history.random.choices(["write", "rotate", "copy_and_truncate", "truncate", "replace", "restart",
                                           "wait"], [10, 2, 2, 1, 1, 2, 5])[0]
            if step == "restart" and process is None:
                process = running.enter_context(logs.work.running("run", "flow.yaml"))
            elif step == "restart":
                process.send_signal(history.random.choice([signal.SIGKILL, signal.SIGTERM]))
                process.wait()
                process = None
            elif step == "wait":
                time.sleep(history.random.random() * 0.03)
            else:
                getattr(history, step)(name)
    for name in names:
        history.finish_line(name)
    logs.work.run_once()
    delivered = Counter(json.loads(line) for line in (logs.work / "out.jsonl").read_text().splitlines())
    assert [line[:20] for line, count in delivered.items() if count > 1 or line not in history.written] == []
    assert [line[:20] for line in history.written if line not in delivered and line not in history.optional] == []
