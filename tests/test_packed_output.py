"""Compressed output. What millrace writes is unpacked by each format's own program, which also checks it."""

import gzip
import json
import subprocess

import pytest

import packing

PROGRAMS = {"gz": "gzip", "zst": "zstd", "bz2": "bzip2", "xz": "xz"}


def unpacked(path, ending=None):
    program = PROGRAMS[ending or path.suffix[1:]]
    return subprocess.run([program, "-dc"], input=path.read_bytes(), capture_output=True, check=True).stdout.decode()


def table(numbers):
    return packing.table(numbers).decode()


@pytest.mark.parametrize("ending", PROGRAMS)
def test_convert_compresses_by_the_extension(work, ending):
    text = table(range(30_000))
    work.write("a.csv", text)
    work.millrace("convert", "a.csv", f"b.csv.{ending}")
    assert unpacked(work / f"b.csv.{ending}") == text
    assert work.size(f"b.csv.{ending}") < len(text) / 2


@pytest.mark.parametrize("ending", ["gz", "zst"])
@pytest.mark.parametrize("path", ["out/a.jsonl", "out/${file_stem()}.jsonl"])
def test_a_file_with_no_records_is_valid(work, path, ending):
    work.write("in/a.csv", "id,note\n")
    work.flow(sink={"file": f"{path}.{ending}"})
    work.run_once()
    assert work.size(f"out/a.jsonl.{ending}") > 0 and unpacked(work / f"out/a.jsonl.{ending}") == ""


@pytest.mark.parametrize("commit", ["stream", "file"])
def test_runs_append_under_one_header(work, commit):
    work.flow(sink={"file": "out.tsv.gz"}, commit=commit)
    for name, numbers in {"a": [], "b": [1, 2], "c": [3]}.items():
        work.write(f"in/{name}.csv", table(numbers))
        work.run_once()
    assert unpacked(work / "out.tsv.gz") == table([1, 2, 3]).replace(",", "\t")


@pytest.mark.parametrize("commit", ["stream", "file"])
def test_appending_to_a_file_of_another_program(work, commit):
    work.write("in/a.csv", table([2]))
    work.flow(sink={"file": "out.csv.gz"}, commit=commit)
    for content, complaint in [(gzip.compress(b"other\n"), "does not start with the header"),
                               (gzip.compress(table([1]).encode())[:-3], "cut short"),
                               (table([1]).encode(), "not compressed data")]:
        work.write("out.csv.gz", content)
        assert complaint in work.millrace("run", "flow.yaml", "--once", "--state", complaint, status=1).stderr
        assert (work / "out.csv.gz").read_bytes() == content
    work.write("out.csv.gz", gzip.compress(table([1]).rstrip().encode()))
    work.run_once()
    assert unpacked(work / "out.csv.gz") == table([1, 2])


def test_rolled_files_are_cut_where_plain_ones_are(work):
    work.write("in/a.csv", table(range(40_000)))
    work.flow(sink=[{"file": {"path": path, "roll": {"size": "100KB"}}} for path in ("plain/p.csv", "gz/p.csv.gz")])
    work.run_once()
    assert len(work.names("plain")) > 3
    assert {name: unpacked(work / "gz" / name) for name in work.names("gz")} == {
        f"{name}.gz": (work / "plain" / name).read_text() for name in work.names("plain")}


def test_a_numbered_name_keeps_both_extensions(work):
    work.flow({"done": "delete"}, sink={"file": "out/${file_stem()}.csv.gz"})
    for number in (1, 2):
        work.write("in/a.csv", table([number]))
        work.run_once()
    assert unpacked(work / "out/a.2.csv.gz") == table([2])


def test_the_option_overrides_the_name(work):
    work.write("in/a.csv", table([1]))
    work.flow(sink=[{"file": {"path": "out.csv", "compression": "zstd"}},
                    {"file": {"path": "out.csv.gz", "compression": "none"}}])
    work.run_once()
    assert unpacked(work / "out.csv", "zst") == (work / "out.csv.gz").read_text() == table([1])


def test_a_copy_of_bytes_is_neither_unpacked_nor_packed(work):
    content = work.write("a.csv.gz", gzip.compress(table([1]).encode())).read_bytes()
    work.millrace("convert", "a.csv.gz", "b.csv.gz", "--from", "bytes", "--to", "bytes")
    assert (work / "b.csv.gz").read_bytes() == content


@pytest.mark.parametrize("sink", [{"path": "out/a.jsonl.gz"}, {"path": "out/a.jsonl.zst", "roll": {"size": "1MB"}}])
def test_kills_lose_and_repeat_nothing(work, sink):
    rows = 300_000
    work.write("in/a.csv", table(range(rows)))
    work.flow(sink={"file": sink}, checkpoint="0s")
    (work / "out").mkdir()

    def written():
        try:
            return sum(path.stat().st_size for path in (work / "out").iterdir())
        except FileNotFoundError:  # A draft was published just then.
            return 0

    assert work.kill_repeatedly("run", "flow.yaml", "--once", progress=written, step=150_000) > 0
    text = "".join(unpacked(work / "out" / name) for name in work.names("out"))
    assert [int(json.loads(line)["id"]) for line in text.splitlines()] == list(range(rows))
