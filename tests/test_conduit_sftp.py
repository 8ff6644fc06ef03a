"""Conduit's SFTP source and destination, on real servers."""

import hashlib
import json
import os
import random

import pytest

from conduit import RUN, chunks, decode, destination, pipeline, processor, reasons, run, sftp, source
from harness import wait_until
from servers.fixtures import on_servers
from storage_driver import MB, same

on_openssh = on_servers("sftp-openssh")
ARCHIVE = destination("builtin:file", {"path": "out.jsonl"})
UNWRAP = processor("unwrap.opencdc")


def put(site, name, content, modified=1741064767):
    site.put(name, content)
    os.utime(site.server.data / site.path(name), (modified, modified))


def files(site, folder="out"):
    return {name: site.get(f"{folder}/{name}") for name in site.names(folder)}


def replay(work, site, lines, **options):
    """Adds records to a file, from which they go to the site."""
    with open(work / "records.jsonl", "a") as file:
        file.writelines(line + "\n" for line in lines)
    pipeline(work, source("file", {"path": "records.jsonl"}), destination("sftp", sftp(site, "out")),
             processors=[UNWRAP])
    return run(work, **options)


@on_openssh
def test_records_are_those_of_conduit(work, site):
    for name, content in {"tide.txt": b"ebb 2\n", ".empty.txt": b"", "exact.txt": b"12345678", "skipped.TXT": b"x",
                          "long.txt": b"0123456789abcdefg", "below/deep.txt": b"x"}.items():
        put(site, "in/" + name, content)
    folder = str(site.server.data / site.path("in"))
    keyscan = f"# a comment\n[host]:22 {site.server.public_key('host-rsa')}\nhost {site.server.public_key()}\n"
    settings = sftp(site, "in", directoryPath=folder + "/", hostKey=keyscan, filePattern="*.[s-t]x?")
    pipeline(work, source("standalone:sftp", settings | {"fileChunkSizeBytes": 8}, id="harbour"), ARCHIVE)
    run(work)
    records = work.records()
    assert [(r["metadata"]["filename"], r["metadata"].get("chunk_index"), r["metadata"].get("total_chunks"),
             decode(r["payload"]["after"])) for r in records] == [
        (".empty.txt", None, None, b""), ("exact.txt", "1", "1", b"12345678"), ("long.txt", "1", "3", b"01234567"),
        ("long.txt", "2", "3", b"89abcdef"), ("long.txt", "3", "3", b"g"), ("tide.txt", None, None, b"ebb 2\n")]
    time = "2025-03-04T05:06:07Z"
    metadata = records[5]["metadata"]
    assert list(metadata) == sorted(metadata) and metadata.pop("opencdc.readAt") and metadata.pop("opencdc.createdAt")
    assert metadata == {"conduit.source.connector.id": "test:harbour", "file_size": "6", "filename": "tide.txt",
                        "hash": hashlib.md5(f"tide.txt|{time}|6".encode()).hexdigest(), "mod_time": time,
                        "opencdc.collection": folder + "/", "source_path": folder + "/tide.txt"}
    assert [json.loads(decode(record["position"])) for record in records[3:5]] == [
        {"lastProcessedFileTimestamp": time,
         "chunkInfo": {"filename": "long.txt", "chunkIndex": 2, "totalChunks": 3, "modTime": time}},
        {"lastProcessedFileTimestamp": time}]


@on_openssh
def test_no_file_is_lost_to_its_time_and_a_changed_one_is_sent_whole(work, site):
    put(site, "in/future", b"1", modified=4_000_000_000)
    put(site, "in/grows", b"0123456789")
    put(site, "in/forgotten", b"0123456789")
    put(site, "more/future", b"6")
    rename = processor("field.set", {"field": ".Metadata.filename", "value": "more-{{ .Metadata.filename }}"})
    pipeline(work, source("sftp", sftp(site, "in", fileChunkSizeBytes=4)),
             source("sftp", sftp(site, "more", fileChunkSizeBytes=4), id="more", processors=[rename]),
             destination("sftp", sftp(site, "out")), ARCHIVE)
    run(work)
    put(site, "in/same-second", b"2")
    put(site, "in/older", b"", modified=1000)
    put(site, "in/grows", b"0123456789 and more", modified=1741064768)
    site.put("out/forgotten", b"0123 spoilt")
    work.millrace("forget", "pipeline.yaml", "forgotten")
    run(work)
    assert files(site) == files(site, "in") | {"more-future": b"6"}
    assert len(work.records()) == (1 + 3 + 3 + 1) + (1 + 1 + 5 + 3)


@on_servers("sftp-rclone")
def test_a_password_and_a_server_that_cannot_append(work, site):
    content = random.Random(1).randbytes(3000)
    lines = chunks("a b%41.bin", content, 1000)
    replay(work, site, lines[:2])
    replay(work, site, lines[2:])
    assert files(site) == {"a b%41.bin": content}


@on_openssh
def test_the_password_unlocks_a_key(work, site):
    key = site.server.make_key(site.folder, "ed25519", "open sesame")
    site.server.authorize(site.folder)
    pipeline(work, source("sftp", sftp(site, "in", privateKeyPath=str(key), password="open sesame")), ARCHIVE)
    run(work)


@on_openssh
def test_a_wrong_host_key_or_folder_ends_the_run(work, site):
    put(site, "in/a", b"1")
    pipeline(work, source("sftp", sftp(site, "in", hostKey=site.server.public_key("stranger"))), ARCHIVE)
    assert "host key" in run(work, status=1)
    pipeline(work, source("sftp", sftp(site, "in")),
             destination("sftp", sftp(site, "out", directoryPath=site.path("missing"))))
    assert "is not a folder" in run(work, status=1)
    assert work.records() == [] and site.names() == ["in/a"]


@on_openssh
def test_a_file_waits_while_a_folder_has_its_name(work, site):
    site.server.make_folder(site.path("out/a"))
    assert "a folder has that name" in replay(work, site, chunks("a", b"1", 4), status=1)
    (site.server.data / site.path("out/a")).rmdir()
    run(work)
    assert files(site) == {"a": b"1"}


@on_openssh
def test_check_tries_every_source(work, site):
    stranger = sftp(site, "more", hostKey=site.server.public_key("stranger"))
    pipeline(work, source("sftp", sftp(site, "in")), source("sftp", stranger, id="more"), ARCHIVE)
    assert "host key" in work.millrace("check", "pipeline.yaml", "--connect", status=1).stdout


@on_openssh
def test_kills_lose_and_repeat_nothing(work, site):
    content = random.Random(2).randbytes(24 * MB + 1)
    put(site, "in/big.bin", content)
    put(site, "in/small.txt", b"ebb")
    often = {"sdk.batch.delay": "1ms", "sdk.record.format": "template",
             "sdk.record.format.options": "{{ .Key }} {{ .Metadata.chunk_index }}"}
    pipeline(work, source("sftp", sftp(site, "in", fileChunkSizeBytes=MB // 4)), destination("sftp", sftp(site, "out")),
             destination("file", {"path": "out.txt", **often}))
    for direction, count in ("down", 9 * MB), ("up", 6 * MB), ("up", 6 * MB):
        faults = site.link.faults
        site.link.stall_after(count, direction)
        with work.running(*RUN):
            wait_until(lambda: site.link.faults > faults, "the stall")
        site.link.cut_all()
        assert "big.bin" not in site.names("out")
    run(work)
    assert site.names("out") == ["big.bin", "small.txt"] and work.names(".millrace/test.spool") == []
    assert same(site.get("out/big.bin"), content)
    assert site.link.passed["up"] < 1.5 * len(content)
    assert (work / "out.txt").read_text().splitlines() == [
        *(f"big.bin {n}" for n in range(1, 98)), "small.txt <no value>"]


@on_openssh
@pytest.mark.parametrize("added, chunk_size", [(b"more", MB // 4), (b"", MB)], ids=["file", "chunk size"])
def test_a_change_part_way_starts_the_file_over(work, site, added, chunk_size):
    def configure(size):
        pipeline(work, source("sftp", sftp(site, "in", fileChunkSizeBytes=size)),
                 destination("sftp", sftp(site, "out", **{"sdk.batch.delay": "1ms"})))

    content = random.Random(3).randbytes(16 * MB)
    put(site, "in/big.bin", content)
    configure(MB // 4)
    site.link.stall_after(12 * MB, "down")
    with work.running(*RUN):
        wait_until(lambda: site.link.faults and any(file["read"] for file in work.status("pipeline.yaml")), "the stall")
    site.link.cut_all()
    put(site, "in/big.bin", content + added)
    configure(chunk_size)
    assert "sent again from the top" in run(work)
    assert same(files(site), {"big.bin": content + added})


@on_openssh
def test_repeated_and_interleaved_chunks_do_no_harm(work, site):
    rng = random.Random(4)
    contents = {f"{n}.bin": rng.randbytes(rng.choice([0, 99, 100, 200, 350, 777])) for n in range(12)}
    queues = [chunks(name, content, 100) for name, content in contents.items()]
    lines = []
    while queues:
        lines.append(rng.choice(queues).pop(0))
        queues = [queue for queue in queues if queue]
        lines += rng.choice([[], [], [rng.choice(lines)], lines[-5:]])
    for part in range(4):
        replay(work, site, lines[part * len(lines) // 4:(part + 1) * len(lines) // 4])
        assert all(content == contents[name] for name, content in files(site).items() if not name.endswith(".tmp"))
    replay(work, site, rng.sample(lines, 20))
    assert files(site) == contents


@on_openssh
def test_a_new_version_takes_the_place_of_an_old_or_unfinished_one(work, site):
    replay(work, site, chunks("a", b"one..one", 4) + chunks("b", b"never finished", 4)[:2])
    assert len(site.names("out")) == 2
    log = replay(work, site, chunks("a", b"two..two", 4) + chunks("b", b"finished", 4, modified="2025-03-05T00:00:00Z"))
    assert files(site) == {"a": b"two..two", "b": b"finished"} and "the upload of b is given up" in log


@on_openssh
def test_a_temporary_file_of_conduit_is_continued_and_a_spoilt_one_sent_again(work, site):
    begun, spoilt = chunks("begun", b"0123456789", 4), chunks("spoilt", bytes(9 * MB), 4 * MB)
    site.put(f"out/{json.loads(begun[0])['metadata']['hash']}.tmp", b"0123")
    replay(work, site, begun[1:] + spoilt[:2])
    with open(site.server.data / site.path(f"out/{json.loads(spoilt[0])['metadata']['hash']}.tmp"), "r+b") as file:
        file.write(b"rot")
    assert "does not have the checksum" in replay(work, site, spoilt[2:])
    assert files(site) == {"begun": b"0123456789", "spoilt": bytes(9 * MB)}


@on_openssh
def test_records_that_make_no_file_are_rejected(work, site):
    whole = b"0123456789"
    bad = [(chunks("../escape", b"x", 4)[0], "not the name of a file"),
           (chunks("a", b"x", 4, hash="../x")[0], "hash cannot be"),
           (chunks("a", b"x", 4, hash="")[0], "has no hash"),
           (chunks("a", b"x", 4, file_size="2")[0], "cannot be a file with a file_size of 2"),
           (chunks("a", whole, 4, total_chunks="4")[0], "cannot be chunk 1 of 4"),
           (chunks("a", whole, 4, chunk_index="0")[0], "chunk_index cannot be"),
           (chunks("a", whole, 4)[2], "one before it has not come"),
           ('{"hello":1}', "not an OpenCDC record")]
    replay(work, site, [line for line, _ in bad] + chunks("by-key", b"x", 4, filename=""), status=3)
    assert all(wanted in reason for (_, wanted), reason in zip(bad, reasons(work, "records.jsonl"), strict=True))
    assert site.names() == ["out/by-key"]
