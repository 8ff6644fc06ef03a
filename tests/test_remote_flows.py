"""Whole flows and conversions, on a real server of each protocol."""

import json
from urllib.parse import quote, urlencode

import pytest

from harness import wait_until
from servers.fixtures import kill_in_transfer, on_servers
from servers.server import PASSWORD
from storage_driver import MB, same
from synapse import endpoint, reply_with, run

on_each = on_servers("sftp-openssh", "smb-samba", "ftps-vsftpd", "s3-minio", "hdfs-hadoop")

ROWS = 120_000
BAD = range(5_000, ROWS, 10_000)
NOTE = "x" * 190
CSV = ("id,note\n" + "".join(f"{n}{'?' * (n in BAD)},{NOTE}\n" for n in range(1, ROWS + 1))).encode()  # 24 MB
JSONL = "".join(f'{{"id":{n},"note":"{NOTE}"}}\n' for n in range(1, ROWS + 1) if n not in BAD).encode()
IN_FLIGHT = 3 * MB  # The most that a break can have sent in vain, or left in doubt.

READ = {"types": {"id": "integer"}}
OFTEN = {"every": "1ms"}
RUN = "run", "flow.yaml", "--once"


def source(site, **more):
    return {"uri": site.uri("in"), "connection": site.connection(), **more}


def sink(site, name, **more):
    return {"file": {"path": site.uri(name), "connection": site.connection(retries=10), **more}}


def connection_flags(site):
    options = {name: str(value).lower() if isinstance(value, bool) else value
               for name, value in site.connection().items()}
    return [f"--connection={name}={value}" for name, value in options.items()]


def record_numbers(rejects):
    return [json.loads(line)["record"] for line in rejects.splitlines()]


@on_each
def test_a_server_is_source_sink_and_the_place_for_rejects_and_finished_files(work, site):
    site.put("in/a é.csv", b"id\n1\ntwo\n3\n")
    site.put("in/b.csv", b"id\n4\n")
    site.put("in/broken.json", b"[{")
    work.flow(source(site, done={"move": site.uri("done")}, failed={"move": site.uri("failed")}), read=READ,
              sink=[sink(site, "out/all.csv"), sink(site, "out/${file_stem()}.jsonl")], rejects=site.uri("rejects"))
    log = work.run_once(status=1)
    assert site.get("out/all.csv") == b"id\n1\n3\n4\n"
    assert site.get("out/a é.jsonl") == b'{"id":1}\n{"id":3}\n'
    assert record_numbers(site.get("rejects/a é.csv.rejects.jsonl")) == [2]
    assert [name for name in site.names() if not name.startswith(("out/", "rejects/"))] == [
        "done/a é.csv", "done/b.csv", "failed/broken.json"]

    log += work.run_once()  # With an empty folder, which in an object store is none.
    site.put("in/a é.csv", b"id\n5\n")
    log += work.run_once()
    assert site.get("out/all.csv") == b"id\n1\n3\n4\n5\n"
    assert site.names("done") == ["a é.2.csv", "a é.csv", "b.csv"]
    state = b"".join((work / ".millrace" / name).read_bytes() for name in work.names(".millrace"))
    assert PASSWORD not in log and PASSWORD.encode() not in state


@on_each
def test_a_kept_file_is_read_again_only_if_it_is_replaced(work, site):
    site.put("in/a.csv", b"id\n1\n")
    work.flow(source(site), read=READ)
    with work.running("run", "flow.yaml"):
        wait_until(lambda: work.records(), "the record")
    work.run_once()
    site.put("in/a.csv", b"id\n22\n")
    work.run_once()
    assert work.records() == [{"id": 1}, {"id": 22}]


@on_each
def test_a_source_goes_on_through_cuts_and_kills_and_downloads_only_what_is_left(work, site):
    site.put("in/big.csv", CSV)
    work.flow(source(site, done="delete"), read=READ, checkpoint=OFTEN)
    kill_in_transfer(work, site, RUN, MB, "down")
    kill_in_transfer(work, site, RUN, 16 * MB, "down", until=lambda: any(file["read"] for file in work.status()))
    before = site.link.passed["down"]
    site.link.cut_after(3 * MB)
    work.run_once(status=3)
    assert same((work / "out.jsonl").read_bytes(), JSONL) and site.names() == []
    assert [reject["record"] for reject in work.rejects("big.csv")] == list(BAD)
    (file,) = work.status()
    assert file["resumed_from_byte"] > 0 and site.link.faults == 3
    checks = MB // 4  # The cut can waste all of IN_FLIGHT, on top of logins and making sure of the file.
    if site.uri("in").startswith("ftp"):
        checks += 2 * IN_FLIGHT  # FTP has no ranges, so each of the two windows that are checked ends in a break too.
    assert site.link.passed["down"] - before < len(CSV) - file["resumed_from_byte"] + IN_FLIGHT + checks


@on_each
@pytest.mark.parametrize("per_input", [False, True], ids=["appended", "whole"])
def test_a_sink_and_rejects_go_on_through_kills_and_cuts(work, site, per_input):
    work.write("in/big.csv", CSV)
    work.flow(read=READ, sink=sink(site, "out/big.jsonl", per_input=per_input), checkpoint=OFTEN,
              rejects={"folder": site.uri("rejects"), "connection": site.connection(retries=10)})
    for count in MB // 10, 9 * MB:
        kill_in_transfer(work, site, RUN, count, "up")
        if "out/big.jsonl" in site.names():
            assert not per_input and JSONL.startswith(site.get("out/big.jsonl"))
    site.link.cut_after(2 * MB, "up")
    work.run_once(status=(0, 3))
    assert site.link.faults == 3
    assert site.names() == ["out/big.jsonl", "rejects/big.csv.rejects.jsonl"]
    assert same(site.get("out/big.jsonl"), JSONL)
    assert record_numbers(site.get("rejects/big.csv.rejects.jsonl")) == list(BAD)


@on_each
def test_a_move_to_a_server_survives_a_kill(work, site):
    work.write("in/big.csv", CSV)
    work.flow({"done": {"move": site.uri("done"), "connection": site.connection(retries=10)}}, read=READ)
    kill_in_transfer(work, site, RUN, 12 * MB, "up")
    assert work.names("in") == ["big.csv"] and "done/big.csv" not in site.names()
    work.run_once()
    assert work.names("in") == [] and site.names() == ["done/big.csv"] and same(site.get("done/big.csv"), CSV)
    assert same((work / "out.jsonl").read_bytes(), JSONL)


@on_each
def test_a_file_stays_where_it_is_while_its_server_is_down(work, site):
    site.put("in/a.csv", b"id\n1\n")
    work.flow(source(site, connection=site.connection(retries=1), done="delete", failed="delete"), read=READ)
    site.link.refusing = True
    assert str(site.port) in work.run_once(status=1)
    assert site.names() == ["in/a.csv"]
    site.link.refusing = False
    work.run_once()
    assert work.records() == [{"id": 1}]


@on_each
def test_a_run_stops_when_asked_though_its_server_is_silent(work, site):
    site.put("in/big.csv", CSV)
    work.flow(source(site, connection=site.connection(timeout="1h")), read=READ)
    site.link.stall_after(4 * MB)
    with work.running("run", "flow.yaml") as process:
        wait_until(lambda: site.link.faults, "the stall")
        process.terminate()
        assert process.wait(30) == 0
    site.link.cut_all()
    work.run_once(status=3)
    assert same((work / "out.jsonl").read_bytes(), JSONL)


@on_servers("sftp-openssh", "sftp-rclone", "ftp-proftpd")
def test_two_connections_are_enough_for_reading_writing_and_moving_at_once(work, site):
    for name in "ab":
        site.put(f"in/{name}.csv", CSV)
    connection = site.connection(connections=2)
    work.flow(source(site, connection=connection, done={"move": site.uri("done")}), read=READ, checkpoint=OFTEN,
              sink=sink(site, "out/${file_stem()}.jsonl", connection=connection))
    work.run_once(status=3)
    assert site.names() == ["done/a.csv", "done/b.csv", "out/a.jsonl", "out/b.jsonl"]
    assert same(site.get("out/a.jsonl") + site.get("out/b.jsonl"), 2 * JSONL)


@on_each
def test_convert_reads_and_writes_a_server_and_resumes(work, site):
    site.put("big.csv", CSV)
    site.put("big.jsonl", b"of an earlier conversion")
    command = "convert", site.uri("big.csv"), site.uri("big.jsonl"), "--types=id=integer", *connection_flags(site)
    kill_in_transfer(work, site, command, 12 * MB, "down")
    kill_in_transfer(work, site, command, 12 * MB, "up")
    before = site.link.passed["down"]
    work.millrace(*command, status=3)
    assert site.link.passed["down"] - before < IN_FLIGHT
    assert site.names() == ["big.csv", "big.csv.rejects.jsonl", "big.jsonl"]
    assert same(site.get("big.jsonl"), JSONL) and record_numbers(site.get("big.csv.rejects.jsonl")) == list(BAD)
    assert work.names(".") == ["background.log"]


@on_each
def test_check_connect_tries_each_place_and_changes_nothing(work, site):
    site.put("in/a.csv", b"id\n1\n")
    work.flow(source(site, done={"move": site.uri("done")}), sink=sink(site, "out/all.jsonl"))
    report = work.millrace("check", "--connect", "flow.yaml").stdout
    for role, action in ("source", "read"), ("source", "remove"), ("move to", "create"), ("sink", "log in"):
        assert any(line.startswith(role) and line.endswith(f"{action}: ok") for line in report.splitlines()), report
    assert site.names() == ["in/a.csv"]

    if wrong := site.server.wrong_login():
        work.flow(source(site, connection=site.connection(**wrong)), sink=sink(site, "out/all.jsonl"))
        report = work.millrace("check", "--connect", "flow.yaml", status=1).stdout
        (failure,) = (line for line in report.splitlines() if "FAILED" in line)
        assert failure.startswith("source") and "log in: FAILED" in failure and "not the password" not in report


@on_servers("s3-minio", "hdfs-hadoop")
def test_a_wso2_endpoint_locks_and_moves_there_too(work, site):
    query = urlencode(site.connection(), quote_via=quote)
    folders = {"FileURI": "in", "MoveAfterProcess": "done", "MoveAfterFailure": "failed", "ReplyFileURI": "replies"}
    endpoint(work, reply_with("json-eval($)"), Locking="enable",
             **{name: f"{site.uri(folder)}?{query}" for name, folder in folders.items()})
    site.put("in/a", b"1\nx\n")
    site.put("in/b", b"2\n")
    site.put("in/b.lock", b"-7:node-b:192.0.2.1:1")
    run(work, status=3)
    assert site.names() == ["done/a", "failed/a.parse.fail", "in/b", "in/b.lock", "replies/out"]
    assert site.get("replies/out") == b"1\n"
