"""Compressed files and archives as input. The files are made by Python's libraries and by the formats' own programs."""

import bz2
import gzip
import hashlib
import json
import lzma
import os
import random
import stat
import struct
import subprocess
import tarfile
import zipfile
import zlib

import pytest

from harness import PROGRAM
from packing import ids, table, tar_of, zip_of

CODECS = {
    "gz": lambda data: gzip.compress(data, 1),
    "zst": lambda data: subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout,
    "bz2": lambda data: bz2.compress(data, 1),
    "xz": lambda data: lzma.compress(data, preset=0),
}
ARCHIVES = {
    "zip": zip_of,
    "tar": tar_of,
    "tar.gz": lambda members: CODECS["gz"](tar_of(members)),
    "tar.zst": lambda members: CODECS["zst"](tar_of(members)),
    "zip.gz": lambda members: CODECS["gz"](zip_of(members)),
}
MOVES = {"done": {"move": "done"}, "failed": {"move": "failed"}}


def totals(work):
    return {file["name"]: (file["status"], file["delivered"], file["rejected"]) for file in work.status()}


@pytest.mark.parametrize("ending", CODECS)
def test_streams_laid_end_to_end_are_one_file(work, ending):
    text = table(range(20_000)) + b"x\n"
    pack = CODECS[ending]
    work.write(f"in/a.csv.{ending}", pack(text[:100_001]) + pack(b"") + pack(text[100_001:]) + bytes(512))
    work.write("in/misnamed.csv", pack(table([20_000])))
    work.write(f"in/plain.csv.{ending}", table([20_001]))
    work.flow()
    work.run_once(status=3)
    assert ids(work.records()) == list(range(20_002))
    (reject,) = work.rejects(f"a.csv.{ending}")
    assert (reject["line"], reject["offset"], reject["raw"]) == (20_002, len(text) - 2, "x")


def test_a_gzip_header_may_hold_anything_and_fall_anywhere(work):
    def member(data):
        header = b"\x1f\x8b\x08\x1e" + bytes(6) + struct.pack("<H", 5000) + bytes(5000) + b"n" * 3000 + b"\0note\0"
        return header + struct.pack("<H", zlib.crc32(header) & 0xFFFF) + gzip.compress(data)[10:]

    work.write("a.csv.gz", b"".join(member(line) for line in table(range(100)).splitlines(keepends=True)))
    work.millrace("convert", "a.csv.gz", "out.jsonl")
    assert ids(work.records()) == list(range(100))


def test_another_charset_inside(work):
    work.write("a.csv.gz", gzip.compress("id;név\n1;Győr\n".encode("utf-16")))
    assert json.loads(work.millrace("convert", "a.csv.gz", "-").stdout) == {"id": "1", "név": "Győr"}


@pytest.mark.parametrize("pack", [*CODECS.values(), lambda data: ARCHIVES["tar.gz"]({"a.csv": data})])
def test_standard_input(work, pack):
    done = subprocess.run([PROGRAM, "convert", "-", "-", "--from", "csv"], input=pack(table(range(30_000))),
                          capture_output=True, check=True, timeout=60)
    assert ids(map(json.loads, done.stdout.splitlines())) == list(range(30_000))


@pytest.mark.parametrize("ending", [*CODECS, "zip", "tar.gz"])
def test_a_file_that_is_cut_short_or_damaged_fails(work, ending):
    text = table(range(300))
    name = f"csv.{ending}" if ending in CODECS else ending
    whole = CODECS[ending](text) if ending in CODECS else ARCHIVES[ending]({"a.csv": text})
    damaged = {f"cut{size}.{name}": whole[:size] for size in [*range(12), *range(12, len(whole), 97), len(whole) - 1]}
    for at in random.Random(1).sample(range(60, len(whole) - 120), 20):
        damaged[f"flip{at}.{name}"] = whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1:]
    if ending != "zip":
        damaged[f"junk.{name}"] = whole + b"junk after the end"
    for file, content in damaged.items():
        work.write(f"in/{file}", content)
    work.flow(MOVES, read="csv")
    work.run_once(status=1)
    assert work.names("failed") == sorted(damaged)
    if ending in CODECS:
        assert work.records() == []


def test_a_kept_file_goes_on_once_the_rest_has_come(work):
    whole = CODECS["gz"](table(range(100_000)))
    work.write("in/a.csv.gz", whole[:len(whole) * 3 // 4])
    work.flow()
    assert "its gzip stream is cut short" in work.run_once(status=1)
    delivered = ids(work.records())
    assert delivered and delivered == list(range(len(delivered)))
    for content in (whole, whole, whole + gzip.compress(b"100000,more\n")):
        work.write("in/a.csv.gz", content)
        work.run_once()
    assert ids(work.records()) == list(range(100_001))


@pytest.mark.parametrize("ending", ["gz", "zst"])
def test_kills_inside_a_stream(work, ending):
    count = 400_000
    work.write(f"in/a.csv.{ending}", CODECS[ending](table(range(count)).replace(b"000,", b"000,,")))
    work.flow(MOVES, checkpoint="0s")
    assert work.kill_repeatedly("run", "flow.yaml", "--once", progress=lambda: work.size("out.jsonl"), step=2e6) > 0
    assert ids(work.records()) == [n for n in range(count) if n % 1000 or n == 0]
    assert [reject["record"] for reject in work.rejects(f"a.csv.{ending}")] == list(range(1001, count, 1000))
    assert work.names("done") == [f"a.csv.{ending}"]


def test_resuming_inside_gzip_seeks(work):
    count = 1_000_000
    text = table(range(count))
    work.write("in/a.csv.gz", gzip.compress(text[:12_000_000], 0) + gzip.compress(text[12_000_000:], 1))
    # The sink is a pipe, so the run cannot get ahead of this test.
    work.flow(checkpoint="0s", sink="-", steps=[{"select": ["id"]}])
    with subprocess.Popen([PROGRAM, "run", "flow.yaml", "--once"], cwd=work.root, stdout=subprocess.PIPE) as run:
        run.stdout.read(14_000_000)
        run.kill()
    (file,) = work.status()
    assert file["status"] == "running" and file["offset"] > file["size"] * 0.8

    with subprocess.Popen([PROGRAM, "run", "flow.yaml", "--once"], cwd=work.root, stdout=subprocess.PIPE) as run:
        first = run.stdout.readline()
        with open(f"/proc/{run.pid}/io") as counts:
            bytes_read = int(counts.readline().split()[1])
        rest = run.stdout.read()
    assert run.returncode == 0 and bytes_read < file["size"] / 2
    assert ids(map(json.loads, (first + rest).splitlines())) == list(range(file["read"], count))


def test_the_limit_on_expansion(work):
    work.write("in/a.txt.gz", gzip.compress((b"x" * 1023 + b"\n") * 1024) * 80)
    work.flow(steps=[{"filter": "false"}])
    assert "more than 200 times its size" in work.run_once(status=1)
    work.flow(steps=[{"filter": "false"}], unpack={"max_expansion": 1000})
    work.run_once()
    assert work.status()[-1]["read"] == 80 * 1024


def test_members_share_the_limit_on_expansion(work):
    member = gzip.compress((b"x" * 1023 + b"\n") * 1024) * 30
    work.write("in/a.zip", zip_of({f"{n}.txt.gz": member for n in range(1000)}))
    work.flow(MOVES, steps=[{"filter": "false"}])
    work.run_once(status=1)
    assert len(work.status()) < 10 and work.names("failed") == ["a.zip"]


def test_the_limits_on_nesting_and_members(work):
    packed = zipped = table([1])
    for depth in range(6):
        packed, zipped = gzip.compress(packed), zip_of({"a.zip" if depth else "a.csv": zipped})
    for name, content in {"a.csv": packed, "a.zip": zipped}.items():
        work.write(name, content)
        assert "more than 5 layers" in work.millrace("convert", name, "-", status=1).stderr
        assert json.loads(work.millrace("convert", name, "-", "--max-nesting", "6").stdout)["id"] == "1"
    work.write("b.zip", zip_of({f"{n}.csv": table([n]) for n in range(4)}))
    assert "more than 3 members" in work.millrace("convert", "b.zip", "-", "--max-members", "3", status=1).stderr


@pytest.mark.parametrize("ending", ARCHIVES)
def test_each_member_is_a_file(work, ending):
    name = f"a.{ending}"
    work.write(f"in/{name}", ARCHIVES[ending]({
        "one.csv": table([1, 2]) + b"bad\n",
        "sub/né.jsonl": b'{"id":"3"}\n',
        "empty.csv": b"",
        "packed.csv.gz": gzip.compress(table([4])),
        "inner.tgz": ARCHIVES["tar.gz"]({"deep.csv": table([5])}),
        "__MACOSX/._one.csv": b"\0\5\26\7",
        "sub/.DS_Store": b"\0\0\0\1Bud1",
    }))
    work.flow(MOVES, steps=[{"set": {"from": "file_name()"}}], on_complete={"sink": {"file": "totals.jsonl"}})
    work.run_once(status=3)
    assert [(record["id"], record["from"]) for record in work.records()] == [
        ("1", "one.csv"), ("2", "one.csv"), ("3", "né.jsonl"), ("4", "packed.csv.gz"), ("5", "deep.csv")]
    assert totals(work) == {
        f"{name}/one.csv": ("completed", 2, 1), f"{name}/sub/né.jsonl": ("completed", 1, 0),
        f"{name}/empty.csv": ("completed", 0, 0), f"{name}/packed.csv.gz": ("completed", 1, 0),
        f"{name}/inner.tgz/deep.csv": ("completed", 1, 0)}
    assert [record["file"] for record in work.records("totals.jsonl")] == list(totals(work))
    assert [reject["raw"] for reject in work.rejects(f"{name}/one.csv")] == ["bad"]
    assert (work.names("in"), work.names("done")) == ([], [name])
    (archive,) = json.loads(work.millrace("status", "flow.yaml", "--json").stdout)["archives"]
    assert (archive["name"], archive["status"], archive["moved_to"]) == (name, "completed", str(work / "done" / name))


@pytest.mark.parametrize("command", ["zip -qr a.zip d", "zip -qr -fz a.zip d", "zip -qr - d | cat > a.zip",
                                     "zip -qr -Z bzip2 a.zip d", "zip -qr0 a.zip d", "tar czf a.zip ./d",
                                     "tar cJf a.zip --format=posix d"])
def test_archives_as_programs_make_them(work, command):
    work.write("d/a.csv", table(range(5000)) + b"bad\n")
    subprocess.run(command, shell=True, cwd=work.root, check=True)
    work.millrace("convert", "a.zip", "out.jsonl", status=3)
    assert ids(work.records()) == list(range(5000))
    assert len(work.records("a.zip_d_a.csv.rejects.jsonl")) == 1


def test_a_failed_member_fails_the_archive_and_spares_the_others(work):
    content = zip_of({"a.csv": table([1]), "b.csv": table([7777]), "c.pdf": b"%PDF-1.4", "d.csv": table([2])},
                     zipfile.ZIP_STORED)
    work.write("in/a.zip", content.replace(b"7777,", b"7778,"))
    work.flow(MOVES)
    log = work.run_once(status=1)
    assert ids(work.records()) == [1, 2]
    assert [status for status, _, _ in totals(work).values()] == ["completed", "failed", "failed", "completed"]
    assert "2 of its members failed" in log and work.names("failed") == ["a.zip"]


def test_an_empty_zip_is_no_fault(work):
    work.write("a.zip", zip_of({}))
    assert "holds no files" in work.millrace("convert", "a.zip", "-").stderr


def test_each_member_is_held_to_the_checks(work):
    good = b"id;kg\n1;1,5\n2;2,5\nEND;2;4,0\n"
    work.write("in/a.csv.gz", gzip.compress(good))
    work.write("in/b.zip", zip_of({"short.csv": good.replace(b"2;2,5\n", b""), "good.csv.gz": gzip.compress(good),
                                   "wrong.csv": good.replace(b",5", b"x")}))
    work.flow(read={"types": {"kg": "number"}}, trailer={"count": 1, "total": 2, "sum": "kg"}, max_rejects=1,
              commit="file")
    log = work.run_once(status=1)
    assert ids(work.records()) == [1, 2, 1, 2] and "gives a count of 2" in log and "max_rejects" in log


def test_a_tar_without_its_end_fails(work):
    work.write("a.tar", tar_of({"a.csv": table([1]), "b.csv": table([2])})[:1024])
    assert "end mark is missing" in work.millrace("convert", "a.tar", "-", status=1).stderr


def test_a_zip_with_a_password_is_refused_by_name(work):
    work.write("a.csv", table([1]))
    subprocess.run(["zip", "-q", "-P", "secret", "a.zip", "a.csv"], cwd=work.root, check=True)
    assert "zip password" in work.millrace("convert", "a.zip", "-", status=1).stderr


def test_members_can_be_chosen(work):
    work.write("a.zip", zip_of({"README.md": b"# Read me", "x/A.CSV": table([1]), "b.csv.gz": gzip.compress(table([2])),
                                "c.zip": zip_of({"c.csv": table([3]), "c.pdf": b"%PDF-"})}))
    work.millrace("convert", "a.zip", "out.jsonl", "--members", "*.csv")
    assert ids(work.records()) == [1, 2, 3]
    assert "none of its members" in work.millrace("convert", "a.zip", "-", "--members", "*.xml", status=1).stderr


@pytest.mark.parametrize("pack", [zip_of, tar_of])
def test_names_never_escape(work, pack):
    names = ["../../up.csv", "/root.csv", "..\\..\\back.csv", "a/../../b.csv", "same.csv", "./same.csv",
             "new\nline.csv", "n" * 300 + ".csv", "d/" * 600 + "deep.csv"]
    work.write("in/a.zip", pack({name: table([n]) + b"bad\n" for n, name in enumerate(names)}))
    work.flow(sink={"file": "box/out/${file_path()}.jsonl"}, rejects="box/rejects")
    work.run_once(status=3)
    made = [name for name in work.names(".") if name.endswith(".jsonl")]
    assert len(made) == 2 * len(names)
    assert all(name.startswith(("box/out/a.zip/", "box/rejects/a.zip/")) for name in made)
    assert {"a.zip/same.csv", "a.zip/same.2.csv", "a.zip/__/__/up.csv"} < set(totals(work))


def test_links_are_not_followed(work):
    work.write("secret.csv", table([1]))
    with tarfile.open(work / "a.tar", "w") as archive:
        link = tarfile.TarInfo("link.csv")
        link.type, link.linkname = tarfile.SYMTYPE, "secret.csv"
        archive.addfile(link)
    with zipfile.ZipFile(work / "a.zip", "w") as archive:
        link = zipfile.ZipInfo("link.csv")
        link.external_attr = (stat.S_IFLNK | 0o777) << 16
        archive.writestr(link, "secret.csv")
    for name in ("a.tar", "a.zip"):
        done = work.millrace("convert", name, "-")
        assert done.stdout == "" and "link.csv is a link" in done.stderr


@pytest.mark.parametrize("ending", ["zip", "tar.gz"])
def test_a_kept_archive_is_like_a_folder(work, ending):
    name = f"a.{ending}"
    work.flow({"skip_duplicates": ending == "zip"})
    for members in [{"a": [1], "b": [2], "c": [3]}] * 2 + [{"new": [4], "a": [1], "b": [2, 5], "c": [6]}]:
        work.write(f"in/{name}", ARCHIVES[ending]({f"{key}.csv": table(numbers) for key, numbers in members.items()}))
        work.run_once()
        work.run_once()
    assert ids(work.records()) == [1, 2, 3, 4, 5, 6]
    for forgotten, again in [(f"{name}/c.csv", [6]), (name, [4, 1, 2, 5, 6])]:
        before = ids(work.records())
        work.millrace("forget", "flow.yaml", forgotten)
        work.run_once()
        assert ids(work.records()) == before + again


def test_an_archive_that_comes_again_after_a_move_is_new(work):
    work.flow(MOVES)
    for _ in range(2):
        work.write("in/a.zip", zip_of({"a.csv": table([1])}))
        os.utime(work / "in/a.zip", (1e9, 1e9))
        work.run_once()
    assert ids(work.records()) == [1, 1]


def test_a_compressed_tar_is_read_in_linear_time(work):
    work.flow(sink="-")
    for turn in range(2):  # The second time, each member is checked against the ledger and then read.
        members = {f"{n}.csv": table([*range(1000), n + 1000 * turn, *range(1000)]) for n in range(150)}
        size = work.write("in/a.tgz", ARCHIVES["tar.gz"](members)).stat().st_size
        command = [PROGRAM, "-q", "run", "flow.yaml", "--once"]
        with subprocess.Popen(command, cwd=work.root, stdout=subprocess.PIPE) as run:
            lines = [run.stdout.readline() for _ in range(145 * 2001)]
            with open(f"/proc/{run.pid}/io") as counts:
                assert int(counts.readline().split()[1]) < 4 * size + 2e6
            assert len(lines + run.stdout.readlines()) == 150 * 2001


def big_members():
    sizes = [60_000, 10, 0, 90_000] + [500] * 100 + [50_000]
    starts = [sum(sizes[:n]) for n in range(len(sizes))]
    files = {f"{n}.csv": table(range(start, start + size)) for n, (start, size) in enumerate(zip(starts, sizes))}
    return files, sum(sizes)


@pytest.mark.parametrize("ending", ["zip", "tar.gz"])
def test_kills_inside_an_archive(work, ending):
    members, count = big_members()
    work.write(f"in/a.{ending}", ARCHIVES[ending](members))
    work.flow(MOVES, checkpoint="0s", on_complete={"sink": {"file": "totals.jsonl"}})
    assert work.kill_repeatedly("run", "flow.yaml", "--once", progress=lambda: work.size("out.jsonl"), step=6e5) > 0
    assert ids(work.records()) == list(range(count))
    assert [record["file"] for record in work.records("totals.jsonl")] == [f"a.{ending}/{name}" for name in members]
    assert (work.names("in"), work.names("done")) == ([], [f"a.{ending}"])


@pytest.mark.parametrize("change", ["grown", "altered", "dropped", "plain", "away"])
def test_an_archive_that_changes_while_a_member_is_part_way(work, change):
    big = table(range(200_000))
    work.write("in/a", zip_of({"big.csv": big}))
    work.flow(MOVES, read="csv", checkpoint="0s", sink=["-", {"file": "out.jsonl"}])
    with subprocess.Popen([PROGRAM, "run", "flow.yaml", "--once"], cwd=work.root, stdout=subprocess.PIPE) as run:
        run.stdout.read(3_000_000)
        run.kill()
    done = work.status()[0]["read"]
    assert 0 < done < 200_000

    if change == "away":
        (work / "in/a").rename(work / "a")
        assert "could no longer be found" in work.run_once(status=1)
        (work / "a").rename(work / "in/a")
    else:
        work.write("in/a", {"grown": zip_of({"first.csv": table([-1]), "big.csv": big}),
                            "altered": zip_of({"big.csv": table([-1])}),
                            "dropped": zip_of({"other.csv": table([-1])}), "plain": table([-1])}[change])
    work.run_once()
    rest = list(range(done, 200_000)) if change in ("grown", "away") else []
    assert ids(work.records()) == list(range(done)) + rest + ([] if change == "away" else [-1])
    assert work.names("done") == ["a"] and "running" not in [file["status"] for file in work.status()]


def test_a_duplicate_is_known_by_what_it_unpacks_to(work):
    text = table([1])
    work.write("in/a.csv.gz", gzip.compress(text, mtime=1))
    work.write("in/b.csv.gz", gzip.compress(text, mtime=2))
    work.write("in/c.csv", text)
    work.write("in/d.zip", zip_of({"a.csv": text, "b.csv": table([2]), "c.csv.xz": CODECS["xz"](table([2]))}))
    work.write("in/e.csv.gz", gzip.compress(table(range(100_000)))[:-100])
    for name in work.names("in"):
        work.write(f"in/{name}.sha256", hashlib.sha256((work / "in" / name).read_bytes()).hexdigest())
    work.flow({**MOVES, "skip_duplicates": True, "sha256": True})
    assert "cut short" in work.run_once(status=1)
    assert ids(work.records()) == [1, 2] and work.names("in") == []
    assert {file["name"]: file["duplicate_of"] for file in work.status() if "duplicate_of" in file} == {
        "b.csv.gz": "a.csv.gz", "c.csv": "a.csv.gz", "d.zip/a.csv": "a.csv.gz", "d.zip/c.csv.xz": "d.zip/b.csv"}


@pytest.mark.parametrize("ending", ["zip", "tar.gz"])
def test_a_mended_archive_repeats_no_member_if_duplicates_are_skipped(work, ending):
    members, count = big_members()
    work.flow({**MOVES, "skip_duplicates": True}, checkpoint="0s")
    work.write(f"in/a.{ending}", ARCHIVES[ending](members | {"3.csv": b"%PDF-"}))
    work.run_once(status=1)
    work.write(f"in/a.{ending}", ARCHIVES[ending](members))
    assert work.kill_repeatedly("run", "flow.yaml", "--once", progress=lambda: work.size("out.jsonl"), step=6e5) > 0
    assert sorted(ids(work.records())) == list(range(count))
    assert work.names("done") == work.names("failed") == [f"a.{ending}"]


@pytest.mark.parametrize("name", ["a.csv.gz", "a.zip"])
def test_inspect_looks_inside(work, name):
    text = table([1, 2]).replace(b",", b";")
    work.write(name, gzip.compress(text) if name == "a.csv.gz" else zip_of({"README.txt": b"Hello", "a.csv": text}))
    work.write("flow.yaml", work.millrace("inspect", name).stdout.replace("source:", "source:\n  stable_for: 0s"))
    work.run_once()
    assert [record["id"] for record in work.records("out/a.jsonl")] == [1, 2]


def test_rejects_of_packed_files_can_be_replayed(work):
    work.write("in/a.csv.gz", gzip.compress(table([1]) + b"x,note\n"))
    work.write("in/b.zip", zip_of({"b.csv": table([2]) + b"y,note\n"}))
    work.flow(MOVES, read={"types": {"id": "integer"}})
    work.run_once(status=3)
    work.flow(MOVES)
    for name in ("rejects/a.csv.gz", "b.zip/b.csv", "rejects/b.zip/b.csv"):
        work.millrace("replay", "flow.yaml", f"{name}.rejects.jsonl")
    assert [record["id"] for record in work.records()] == [1, 2, "x", "y"]


def test_mistakes_in_the_flow(work):
    work.flow(unpack={"max_nesting": 99, "max_expansion": 0})
    log = work.millrace("check", "flow.yaml", status=2).stderr
    assert "max_nesting is at most 16" in log and "max_expansion is at least 1" in log
    work.flow(read="bytes", unpack={"members": "*.csv"})
    assert "unpack has no effect" in work.millrace("check", "flow.yaml", status=2).stderr
