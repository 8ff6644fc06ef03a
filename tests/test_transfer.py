"""Whole files, copied as bytes within and between storages."""

import gzip
import random

import pytest

from servers.fixtures import kill_in_transfer, on_servers
from storage_driver import MB, same

RUN = "run", "flow.yaml", "--once"
BIG = random.Random(1).randbytes(20 * MB + 1)


def transfer(work, source=None, sink="out/${file_path()}", chunk_size=MB):
    work.flow(source, read={"format": "bytes", "chunk_size": chunk_size}, sink=sink, checkpoint="0s")


def on(site, folder):
    return {"uri": site.uri(folder), "connection": site.connection(retries=10)}


def to(site):
    return {"file": {"path": site.uri("out") + "/${file_name()}", "connection": site.connection(retries=10)}}


def kill_part_way(work, site):
    kill_in_transfer(work, site, RUN, 12 * MB, "down", until=lambda: any(file["read"] for file in work.status()))


def spoil(path):
    with open(path, "r+b") as file:
        file.write(b"spoilt")


def test_files_of_any_kind_arrive_as_they_are(work):
    files = {"a.csv": b"\xef\xbb\xbfid\r\n1", "b.csv.gz": gzip.compress(b"id\n"), "empty": b"", "eu/c.json": b"[{\xff"}
    for name, content in files.items():
        work.write(f"in/{name}", content)
    transfer(work, {"recursive": True, "done": "delete"}, chunk_size=4)
    work.run_once()
    assert {name: (work / "out" / name).read_bytes() for name in work.names("out")} == files
    assert work.names("in") == []


@pytest.mark.parametrize("sink, name, unpack", [
    ("out/${file_stem()}.csv", "out/a.csv", bytes),
    ("out/${file_stem()}.jsonl", "out/a.jsonl", bytes),
    ("out/copy.txt", "out/copy.txt", bytes),
    ("out/${file_name()}.gz", "out/a.dat.gz", gzip.decompress),
])
def test_the_name_of_a_copy_does_not_make_it_base64(work, sink, name, unpack):
    work.write("in/a.dat", b"\0one")
    transfer(work, sink=sink)
    work.run_once()
    assert unpack((work / name).read_bytes()) == b"\0one"


def test_chunks_can_still_be_records_and_hooks_keep_their_format(work):
    work.write("in/a", b"one")
    work.flow(read="bytes", sink=[{"steps": [], "sink": "out.jsonl"}, "out/${file_name()}"],
              on_complete={"steps": [{"select": ["file"]}], "sink": "audit/${file_stem()}.csv"})
    work.run_once()
    assert (work.records(), (work / "out/a").read_text(), (work / "audit/a.csv").read_text()) == (
        ["b25l"], "one", "file\na\n")


def test_a_kept_file_that_has_grown_is_copied_whole(work):
    transfer(work, chunk_size=2)
    for content in "one", "one", "one two":
        work.write("in/a.txt", content)
        work.run_once()
    assert [(work / "out" / name).read_text() for name in work.names("out")] == ["one two", "one"]


def test_kills_leave_no_part_of_a_file_in_sight(work):
    work.write("in/big", BIG)
    transfer(work, {"done": "delete"}, chunk_size=4096)

    def copied():
        assert work.size("out/big") in (0, len(BIG))
        try:
            return sum(path.stat().st_size for path in (work / "out").glob("*"))
        except FileNotFoundError:
            return 0

    assert work.kill_repeatedly(*RUN, progress=copied, step=3 * MB) > 0
    assert work.names("out") == ["big"] and same((work / "out/big").read_bytes(), BIG) and work.names("in") == []


@on_servers("sftp-openssh", "smb-samba", "ftps-vsftpd", "s3-minio", "hdfs-hadoop")
def test_kills_between_servers_cost_only_what_was_in_flight(work, site):
    site.put("in/big", BIG)
    transfer(work, on(site, "in") | {"done": "delete"}, to(site))
    kill_part_way(work, site)
    kill_in_transfer(work, site, RUN, 18 * MB, "up")
    assert "out/big" not in site.names() and "in/big" in site.names()
    work.run_once()
    assert site.names() == ["out/big"] and same(site.get("out/big"), BIG)
    assert work.status()[0]["resumed_from_byte"] > 0 and site.link.passed["up"] < 1.5 * len(BIG)
    assert work.names(".millrace/test.spool") == []


@on_servers("sftp-openssh")
@pytest.mark.parametrize("now", [None, b"other", BIG + b"more"], ids=["removed", "replaced", "grown"])
def test_a_file_that_changes_part_way_leaves_nothing_of_the_old(work, site, now):
    site.put("in/big", BIG)
    transfer(work, on(site, "in"))
    kill_part_way(work, site)
    site.put("in/big", now) if now else site.remove("in/big")
    work.run_once(status=0 if now else 1)
    assert same([(work / "out" / name).read_bytes() for name in work.names("out")], [now] if now else [])


@on_servers("sftp-openssh")
def test_an_upload_that_was_spoilt_is_sent_again(work, site):
    work.write("in/big", BIG)
    transfer(work, sink=to(site))
    kill_in_transfer(work, site, RUN, 15 * MB, "up")
    (partial,) = site.names()
    spoil(site.server.data / site.path(partial))
    assert "does not have the checksum" in work.run_once()
    assert site.names() == ["out/big"] and same(site.get("out/big"), BIG)


@on_servers("sftp-openssh")
def test_a_draft_that_was_spoilt_gets_no_name_and_its_source_stays(work, site):
    site.put("in/big", BIG)
    transfer(work, on(site, "in") | {"done": "delete"})
    kill_part_way(work, site)
    (draft,) = work.names("out")
    spoil(work / "out" / draft)
    assert "no longer has the checksum" in work.run_once(status=1)
    assert (work.names("out"), site.names()) == ([draft], ["in/big"])

    work.millrace("forget", "flow.yaml", "big")
    (work / "out" / draft).unlink()
    work.run_once()
    assert same((work / "out/big").read_bytes(), BIG)
