"""Which files a WSO2 endpoint takes, how it shares them with other nodes, and what a crash leaves."""

import os
import re
import socket
import time
from urllib.parse import quote

import pytest

from harness import wait_until
from servers.fixtures import on_servers
from servers.server import PASSWORD
from synapse import endpoint, lines, reply_with, run, script

NAMES = reply_with("$trp:FILE_NAME")
LOCKING = {"Locking": "enable"}
SLOWLY = script("for (var end = Date.now() + 2; Date.now() < end;);")


def millis_ago(seconds):
    return int((time.time() - seconds) * 1000)


def drop(work, name, content="1\n", age=0):
    os.utime(work.write(f"in/{name}", content), (time.time() - age,) * 2)


@pytest.mark.parametrize("parameters, taken", [
    ({}, [".c", "a", "b.tmp"]),
    ({"FileNamePattern": "a|b"}, ["a"]),
    ({"FileSortAttribute": "Size", "FileSortAscending": False}, ["b.tmp", "a", ".c"]),
    ({"FileSortAttribute": "Lastmodifiedtimestamp"}, ["a", ".c", "b.tmp"]),
    ({"FileSizeLimit": 4}, [".c", "a"]),
    ({"MinimumAge": 50_000}, [".c", "a"]),
    ({"MinimumAge": 50_000, "MaximumAge": 150_000}, [".c"]),
    ({"FileURI": "in/a"}, ["a"]),
])
def test_selection(work, parameters, taken):
    endpoint(work, NAMES, **parameters)
    drop(work, "a", "11\n", age=200)
    drop(work, "b.tmp", "111\n")
    drop(work, ".c", age=100)
    drop(work, "deep/d")
    run(work)
    assert lines(work) == taken


def test_a_name_with_no_room_for_a_lock_holds_up_nothing(work):
    endpoint(work, **LOCKING)
    drop(work, "a" * 255)
    drop(work, "b")
    assert "leaves no room" in run(work)
    assert work.names("done") == ["b"]


def test_empty_files_can_be_left(work):
    endpoint(work, CheckSizeInterval=10, CheckSizeIgnoreEmpty=True)
    drop(work, "empty", "")
    drop(work, "full")
    run(work)
    assert work.names("in") == ["empty"]


def test_a_suspended_endpoint_takes_nothing(work):
    endpoint(work, attributes='suspend="true"')
    drop(work, "a")
    assert "suspended" in run(work)
    assert work.names("in") == ["a"]


@pytest.mark.parametrize("schedule", [{}, {"interval": None, "cronExpression": "* * * ? * * *"}])
def test_it_polls(work, schedule):
    endpoint(work, FileProcessCount=1, **schedule)
    with work.running("run", "inbound.xml") as process:
        drop(work, "a")
        wait_until(lambda: work.names("done") == ["a"], "the file")
        process.terminate()
        assert process.wait() == 0


def test_a_kept_file_is_read_once_and_output_beside_it_never(work):
    endpoint(work, ActionAfterProcess="none", ReplyFileURI="in", StreamingParseErrorFolder="in")
    drop(work, "a.jsonl", "1\nx\n")
    run(work, status=3)
    run(work)
    assert work.names("in") == ["a.jsonl", "a.parse.fail.jsonl", "out"]
    assert lines(work, "in/out") == ["1"]


def test_files_are_deleted_by_default(work):
    endpoint(work, ActionAfterProcess=None)
    drop(work, "a")
    run(work)
    assert work.names("in") == work.names("done") == []


@pytest.mark.parametrize("target, pattern", [("done/", r"done/2\d{3}/\d\d_a"), ("done", r"done2\d{3}/\d\d_a")])
def test_moves_are_dated(work, target, pattern):
    endpoint(work, MoveAfterProcess=f"archive/{target}", SubFolderTimestampFormat="yyyy", MoveTimestampFormat="MM",
             UpdateLastModified=True)
    drop(work, "a", age=5000)
    run(work)
    [moved] = work.names("archive")
    assert re.fullmatch(pattern, moved)
    assert (work / "archive" / moved).stat().st_mtime > time.time() - 1000


def test_a_failed_move_is_marked_and_tried_again_without_reading(work):
    endpoint(work, CreateFolder=False)
    drop(work, "a")
    assert "does not exist" in run(work, status=1)
    assert int((work / "in/a.fail").read_text()) > millis_ago(1000)
    (work / "done").mkdir()
    run(work)
    assert (work.names("in"), work.names("done"), lines(work)) == ([], ["a"], ["1"])


def test_a_failed_move_is_listed_and_takes_refuge(work):
    endpoint(work, CreateFolder=False, MoveAfterFailedMove="stuck")
    drop(work, "a b")
    run(work)
    assert (work.names("in"), work.names("stuck")) == ([], ["a b"])
    [line] = lines(work, "repository/conf/vfs-move-failed-records.properties")
    assert re.fullmatch(r"a b \d\d-\d\d-\d{4} \d\d:\d\d:\d\d", line)


def test_a_file_that_another_node_could_not_move_waits_for_its_marker_to_go(work):
    endpoint(work)
    drop(work, "a")
    drop(work, "a.fail")
    assert "delete a.fail" in run(work)
    assert lines(work) == []
    (work / "in/a.fail").unlink()
    run(work)
    assert lines(work) == ["1"]


RELEASING = {"AutoLockRelease": True, "AutoLockReleaseInterval": 600_000}


@pytest.mark.parametrize("lock, age, parameters, released", [
    ("-7:node-b:192.0.2.1:{}", 1000, {}, False),
    ("-7:node-b:192.0.2.1:{}", 1000, RELEASING, True),
    ("-7:node-b:192.0.2.1:{}", 10, RELEASING, False),
    ("-7:node-b:192.0.2.1:{}", 1000, RELEASING | {"LockReleaseSameNode": True}, False),
    (f"-7:{socket.gethostname()}:127.0.1.1:{{}}\n", 1000, RELEASING | {"LockReleaseSameNode": True}, True),
    ("busy", 1000, RELEASING, False),
    ("", 1000, {}, False),
    ("", 10, RELEASING, False),
    ("", 1000, RELEASING, True),
])
def test_locks_of_other_nodes(work, lock, age, parameters, released):
    endpoint(work, **LOCKING, **parameters)
    drop(work, "a")
    drop(work, "a.lock", lock.format(millis_ago(age)), age)
    run(work)
    assert work.names("in") == ([] if released else ["a", "a.lock"])


def lock_fields(work):
    text = (work / "in/a.lock").read_text() if (work / "in/a.lock").exists() else ""
    return text.split(":") if text else None


def test_our_lock_has_wso2_s_form_stays_fresh_and_goes_on_sigterm(work):
    endpoint(work, SLOWLY, **LOCKING, AutoLockRelease=True, AutoLockReleaseInterval=2000)
    drop(work, "a", "1\n" * 30_000)
    with work.running("run", "inbound.xml") as process:
        wait_until(lambda: lock_fields(work), "the lock")
        first = ":".join(lock_fields(work))
        assert re.fullmatch(rf"-?\d+:{re.escape(socket.gethostname())}:\d+\.\d+\.\d+\.\d+:\d{{13}}", first)
        wait_until(lambda: ":".join(lock_fields(work) or [first]) > first, "a refresh")
        process.terminate()
        assert process.wait() == 0
    assert work.names("in") == ["a"]


def test_reading_stops_when_the_lock_is_taken(work):
    endpoint(work, SLOWLY, **LOCKING, AutoLockRelease=True, AutoLockReleaseInterval=4000)
    drop(work, "a", "1\n" * 30_000)
    with work.running("run", "inbound.xml"):
        wait_until(lambda: lock_fields(work), "the lock")
        theirs = f"-7:node-b:192.0.2.1:{millis_ago(-1000)}"
        work.write("theirs", theirs).replace(work / "in/a.lock")
        wait_until(lambda: 'held by "node-b"' in (work / "background.log").read_text(), "the refusal")
    assert (work / "in/a.lock").read_text() == theirs


@pytest.mark.parametrize("mode, size", [("RECORD", 1), ("CHUNK", 7)])
def test_no_line_repeats_or_is_lost_after_kills(work, mode, size):
    # The waits make the work outlast three commits, however fast the machine is.
    code = f"""var unit = [].concat(mc.getPayloadJSON());
        var n = mc.getProperty('STREAMING_{mode}_NUMBER');
        if (n % {40 // size} == 0) for (var end = Date.now() + 20; Date.now() < end;);
        if (unit.some(x => x % 50 == 0)) throw 'round';
        mc.setPayloadJSON([n, unit]);"""
    endpoint(work, script(code), **LOCKING, StreamingMode=mode, StreamingChunkSize=size, StreamingParallelism=2)
    files = {"a": range(1, 18_001), "b": range(18_001, 20_001)}
    for name, numbers in files.items():
        drop(work, name, "".join(f"bad {n}\n" if n % 31 == 0 else f"{n}\n" for n in numbers))

    # One kill falls in the middle of a commit, and the others with uncommitted work in hand.
    for delay in 0, 0.05, 0.3:
        with work.running("run", "inbound.xml", "--once"):
            size_before = work.size("replies/out")
            wait_until(lambda: work.size("replies/out") > size_before, "a commit")
            time.sleep(delay)
    assert any(name.endswith(".lock") for name in work.names("in"))
    assert re.search(r"completed for \w: processed=.* \(resumed from record \d+\)\n", run(work, status=3))

    replies = []
    for name, numbers in files.items():
        units = [[n for n in numbers[i:i + size] if n % 31] for i in range(0, len(numbers), size)]
        failed = [unit for unit in units if any(n % 50 == 0 for n in unit)]
        replies += [[str(i), unit] for i, unit in enumerate(units, 1) if unit and all(n % 50 for n in unit)]
        assert work.records(f"failed/{name}.mediation.fail") == [unit if size > 1 else unit[0] for unit in failed]
        assert lines(work, f"failed/{name}.parse.fail") == [f"bad {n}" for n in numbers if n % 31 == 0]
    assert work.records("replies/out") == replies
    assert (work.names("in"), work.names("done")) == ([], ["a", "b"])


def vfs_uri(site, path):
    """As WSO2 users write it: with the login in it, the options in its query, and the path from the login folder."""
    options = site.connection()
    scheme, rest = site.uri(path).replace(str(site.server.data), "").split("://")
    login = options.pop("user") + (":" + quote(options.pop("password"), safe="") if "password" in options else "")
    names = {"identity": "Identities", "implicit_tls": "vfs.implicit"}
    query = "&".join(f"{names.get(name, name)}={quote(str(value))}" for name, value in options.items())
    return f"vfs:{scheme.replace('smb', 'smb2')}://{login}@{rest}?{query}"


@on_servers("sftp-openssh", "smb-samba", "ftp-proftpd", "ftps-vsftpd")
def test_everything_can_be_on_a_server(work, site):
    # The options of FileURI serve the others too.
    others = {name: vfs_uri(site, folder).split("?")[0] for name, folder in
              {"MoveAfterProcess": "done", "MoveAfterFailure": "failed", "ReplyFileURI": "replies"}.items()}
    endpoint(work, reply_with("json-eval($)", "$trp:FILE_URI", "$trp:transport.vfs.ReplyFileURI"), **LOCKING,
             FileURI=vfs_uri(site, "in"), **others)
    site.put("in/a", b"1\nx\n")
    site.put("in/b", b"2\n")
    site.put("in/b.lock", b"-7:node-b:192.0.2.1:1")
    log = run(work, status=3)
    reply = site.get("replies/out").decode()
    assert re.fullmatch(r"1\|\w+://.*/in/a\|.*/replies\n", reply)
    assert PASSWORD not in reply + log and quote(PASSWORD, safe="") not in reply + log
    assert (site.names("in"), site.names("done")) == (["b", "b.lock"], ["a"])
    assert site.get("failed/a.parse.fail") == b"x\n"


@on_servers("sftp-openssh")
def test_sftp_parameters_and_host_keys(work, site):
    options = site.connection()
    uri = site.uri("in").replace("://", f"://{options['user']}@")
    endpoint(work, FileURI=f"{uri}?known_hosts=known_hosts", SFTPIdentities=options["identity"],
             SFTPUserDirIsRoot=False, SFTPTimeout=20_000, ActionAfterProcess="DELETE")
    site.put("in/a", b"1\n")
    work.write("known_hosts", "")
    assert "host key" in run(work, status=1)
    work.write("known_hosts", f"[127.0.0.1]:{site.port} {options['host_key']}\n")
    run(work)
    assert (lines(work), site.names("in")) == (["1"], [])
