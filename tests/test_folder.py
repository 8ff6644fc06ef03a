"""Which files a drop folder gives up, when, and what becomes of them."""

import json
import os
import re
import shutil
import signal
import tempfile
import time
from datetime import date
from pathlib import Path

import pytest

from harness import wait_until


def drop(work, name, *ids, age=None):
    path = work.write(f"in/{name}", "id\n" + "".join(f"{n}\n" for n in ids))
    if age is not None:
        os.utime(path, (time.time() - age,) * 2)
    return path


def ids(work):
    return [int(record["id"]) for record in work.records()]


def reasons(work):
    status = json.loads(work.millrace("status", "flow.yaml", "--json").stdout)
    return {file["name"]: file["why"] for file in status["files"] + status["ignored"] if "why" in file}


@pytest.mark.parametrize("source, want", [
    ({"match": "*.csv"}, [2, 1]),
    ({"match": ["a.*", "*.tsv"]}, [1, 3]),
    ({"regex": r"[a-c]\..sv"}, [1, 3]),
    ({"match": "*.csv", "recursive": True}, [2, 1, 4]),
    ({"match": "sub/*.csv", "recursive": True}, [4]),
])
def test_names_are_matched(work, source, want):
    for number, name in enumerate(["a.csv", "B.CSV", "c.tsv", "sub/d.csv"], 1):
        drop(work, name, number)
    work.flow(source)
    work.run_once()
    assert ids(work) == want


@pytest.mark.parametrize("source, want", [
    ({}, [1, 200, 30]),
    ({"descending": True}, [30, 200, 1]),
    ({"sort": "size"}, [1, 30, 200]),
    ({"sort": "time"}, [200, 1, 30]),
    ({"min_size": 6, "max_size": 6}, [30]),
    ({"min_age": "1m", "max_age": "1h"}, [1]),
])
def test_order_and_filters(work, source, want):
    drop(work, "a.csv", 1, age=600)
    drop(work, "b.csv", 200, age=7200)
    drop(work, "c.csv", 30)
    work.flow(source)
    work.run_once()
    assert ids(work) == want


def test_status_says_why_a_file_is_not_read(work):
    for name in [".hidden.csv", "a.csv.part", "~$b.csv", "notes.md", "c.csv"]:
        drop(work, name, 1)
    work.flow({"match": "*.csv*", "marker": ".done"})
    work.run_once()
    temporary = "its name is hidden or temporary"
    assert reasons(work) == {".hidden.csv": temporary, "a.csv.part": temporary, "~$b.csv": temporary,
                             "notes.md": "its name does not match", "c.csv": "its marker c.csv.done is not there"}
    assert ids(work) == []


@pytest.mark.parametrize("follow", [False, True])
def test_what_is_no_file_is_named_once_in_the_log_and_in_status(work, follow):
    work.write("elsewhere/a.csv", "id\n1\n")
    links = {"a.csv": "../elsewhere/a.csv", "broken.csv": "../b.csv", "loop.csv": "loop.csv", "sub": "../elsewhere"}
    for name, target in links.items():
        (work / "in" / name).symlink_to(target)
    for name in "pipe.csv", "control":
        os.mkfifo(work / "in" / name)
    work.flow({"match": "*.csv", "recursive": True, "follow": follow, "stable_for": "20ms"})
    assert re.findall(r"warning skipping (\S+):", work.run_once()) == ["broken.csv", "loop.csv", "pipe.csv", "sub"]
    broken, special = "it is a link whose target is missing or out of reach", "it is a pipe, a socket or a device"
    assert {name: why.split(", and")[0] for name, why in reasons(work).items() if name != "a.csv"} == {
        "broken.csv": broken, "loop.csv": broken, "pipe.csv": special, "control": special,
        "sub": "it is a link to a folder, which is not followed"}
    work.write("b.csv", "id\n2\n")
    work.run_once()
    assert ids(work) == [1, 2]


def test_a_broken_link_is_no_marker(work):
    drop(work, "a.csv", 1)
    (work / "in/a.csv.done").symlink_to("nothing")
    work.flow({"marker": ".done"})
    work.run_once()
    assert (ids(work), reasons(work)["a.csv"]) == ([], "its marker a.csv.done is not there")


def test_only_the_flow_itself_warns_of_what_it_lists(work):
    work.flow({"uri": "in/a.csv"}, expect=[{"match": "a.csv", "by": "6:00"}])
    assert work.run_once().count("a.csv is not there") == 1


@pytest.mark.parametrize("marker, name", [(".done", "a.csv.done"), ("*.ok", "a.ok")])
def test_a_marker_releases_its_file_and_goes_with_it(work, marker, name):
    drop(work, "a.csv", 1)
    drop(work, "b.csv", 2)
    work.write(f"in/{name}", "")
    work.flow({"marker": marker, "done": {"move": "done"}})
    work.run_once()
    assert (ids(work), work.names("in"), work.names("done")) == ([1], ["b.csv"], sorted(["a.csv", name]))


def test_a_file_that_is_still_being_written_waits(work):
    work.flow({"stable_for": "1s", "done": "delete"})
    path = work.write("in/a.csv", "id\n1")
    with work.running("run", "flow.yaml"):
        for digit in "2345":
            time.sleep(0.1)
            with open(path, "a") as file:
                file.write(digit)
        wait_until(lambda: not path.exists(), "the file to be deleted")
    assert ids(work) == [12345]


def test_a_new_file_is_noticed_before_the_next_poll(work):
    work.flow({"poll": "1h", "recursive": True})
    drop(work, "a.csv", 1)
    with work.running("run", "flow.yaml") as run:
        wait_until(lambda: ids(work) == [1], "the first file")
        work.write("b.csv", "id\n2\n").rename(work / "in/b.csv")
        wait_until(lambda: ids(work) == [1, 2], "a renamed file")
        work.write("sub/c.csv", "id\n3\n").parent.rename(work / "in/sub")
        wait_until(lambda: ids(work) == [1, 2, 3], "a new folder")
        run.send_signal(signal.SIGTERM)
        assert run.wait() == 0


def test_files_per_poll(work):
    for number in range(5):
        drop(work, f"{number}.csv", number)
    work.flow({"poll": "1h", "files_per_poll": 2})
    with work.running("run", "flow.yaml"):
        wait_until(lambda: [file["status"] for file in work.status()].count("completed") == 2, "two files")
        time.sleep(0.3)
    assert ids(work) == [0, 1]


def test_a_schedule_holds_files_back(work):
    drop(work, "a.csv", 1)
    work.flow({"poll": f"0 0 1 {(date.today().month + 5) % 12 + 1} *"})
    with work.running("run", "flow.yaml"):
        wait_until(lambda: (work / "out.jsonl").exists(), "the start")
        time.sleep(0.3)
    assert ids(work) == []
    work.flow({"poll": "* * * * * *"})
    with work.running("run", "flow.yaml"):
        wait_until(lambda: ids(work) == [1], "the next second")


def test_start_new_skips_what_is_there_on_the_first_run(work):
    drop(work, "old.csv", 1)
    work.flow({"start": "new"})
    work.run_once()
    drop(work, "new.csv", 2, age=7200)
    work.run_once()
    assert (ids(work), reasons(work)) == ([2], {"old.csv": "it was there before the first run"})


def test_a_move_never_overwrites_and_the_log_tells_of_a_repeat(work):
    work.flow({"done": {"move": "done"}})
    logs = []
    for number in (1, 2, 2):
        drop(work, "a.csv", number)
        logs.append(work.run_once())
    assert (ids(work), work.names("done")) == ([1, 2, 2], ["a.2.csv", "a.3.csv", "a.csv"])
    assert ["same content" in log for log in logs] == [False, False, True]


def test_dated_moves(work):
    drop(work, "north/a.csv", 1)
    work.flow({"recursive": True, "done": {"move": "in/done/${date_format(now(), 'yyyy')}"}})
    work.run_once()
    work.run_once()
    assert (ids(work), work.names("in")) == ([1], [f"done/{time.gmtime().tm_year}/north/a.csv"])


def test_a_move_across_file_systems(work):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as other:
        assert os.stat(other).st_dev != work.root.stat().st_dev
        drop(work, "a.csv", 1)
        work.flow({"done": {"move": other}})
        work.run_once()
        assert (os.listdir(other), Path(other, "a.csv").read_text(), work.names("in")) == (["a.csv"], "id\n1\n", [])


def test_a_failed_move_is_retried_without_reading_again(work):
    drop(work, "a.csv", 1)
    blocker = work.write("done", "a file in the folder's place")
    work.flow({"done": {"move": "done/today"}})
    assert "cannot be put away yet" in work.run_once(status=1)
    assert reasons(work) == {"a.csv": "it has yet to be put away"}
    with work.running("run", "flow.yaml"):
        wait_until(lambda: "cannot be put away" in (work / "background.log").read_text(), "another try")
        blocker.unlink()
        wait_until(lambda: work.names("in") == [], "the move")
    assert (ids(work), work.names("done")) == ([1], ["today/a.csv"])


def test_only_a_file_that_is_at_fault_goes_to_failed(work):
    work.write("in/a.json", '[{"id": 1}, {"id"')
    drop(work, "b.csv", 2)
    work.flow({"done": {"move": "done"}, "failed": {"move": "failed"}})
    assert "a.json failed (1 read, 1 delivered" in work.run_once(status=1)
    assert (ids(work), work.names("failed"), work.names("done")) == ([1, 2], ["a.json"], ["b.csv"])


def test_a_kept_file_that_failed_is_tried_again_only_with_other_options(work):
    work.write("in/a.json", '{"orders": [{"id": 1}]}')
    work.flow(read={"path": "$.order[*]"})
    assert "$.order[*]" in work.run_once(status=1)
    work.run_once()
    work.flow(read={"path": "$.orders[*]"})
    work.run_once()
    assert ids(work) == [1]


@pytest.mark.parametrize("second, want", [
    ([1, 2], [1, 2]),
    ([1, 2, 3], [1, 2, 3]),
    ([1, 3], [1, 2, 1, 3]),
    ([1], [1, 2, 1]),
])
def test_a_kept_file_that_is_written_again(work, second, want):
    work.flow()
    drop(work, "a.csv", 1, 2, age=60)
    work.run_once()
    drop(work, "a.csv", *second)
    work.run_once()
    assert ids(work) == want


def test_a_change_in_the_middle_is_seen_although_the_time_was_put_back(work):
    work.flow()
    rows = list(range(10_000, 20_000))
    before = drop(work, "a.csv", *rows).stat()
    work.run_once()
    rows[5000] = 99_999
    os.utime(drop(work, "a.csv", *rows), ns=(before.st_atime_ns, before.st_mtime_ns))
    work.run_once()
    assert ids(work)[10_000:] == rows


def test_forget(work):
    work.flow()
    drop(work, "a.csv", 1)
    work.run_once()
    assert "remembers no file" in work.millrace("forget", "flow.yaml", "b.csv", status=1).stderr
    for name in ("a.csv", "in/a.csv"):
        work.millrace("forget", "flow.yaml", name)
        work.run_once()
    assert ids(work) == [1, 1, 1]


def test_awkward_names(work):
    names = ["-x y\n.csv", os.fsdecode(b"caf\xe9.csv"), "l" * 251 + ".csv"]
    for name in names:
        work.write(f"in/{name}", "id\n1\nx\n")
    work.flow({"done": {"move": "done"}}, read={"types": {"id": "integer"}})
    log = work.run_once(status=3)
    assert (ids(work), work.names("done"), len(work.names("rejects"))) == ([1, 1, 1], names, 3)
    assert "-x y\\n.csv completed" in log


def test_a_missing_folder_is_an_error(work):
    work.flow()
    shutil.rmtree(work / "in")
    assert "does not exist" in work.run_once(status=1)


def test_many_small_files(work):
    count = 5000
    for number in range(count):
        drop(work, f"{number:05}.csv", number)
    work.flow({"stable_for": "100ms", "done": "delete"})
    work.run_once()
    assert (ids(work), work.names("in")) == (list(range(count)), [])


def test_a_marker_vouches_only_for_the_file_that_it_came_with(work):
    work.flow({"marker": ".done"})
    drop(work, "a.csv", 1)
    marker = work.write("in/a.csv.done", "")
    work.run_once()
    drop(work, "a.csv", 20, 30)
    assert "its marker has not been written again" in work.run_once()
    assert ids(work) == [1]
    os.utime(marker, (time.time() + 1,) * 2)
    work.run_once()
    assert ids(work) == [1, 20, 30]


def test_a_marker_of_several_files_goes_with_the_last(work):
    work.flow({"marker": "*.done", "done": "delete", "files_per_poll": 1, "poll": "50ms"})
    drop(work, "a.csv", 1)
    drop(work, "a.tsv", 2)
    work.write("in/a.done", "")
    with work.running("run", "flow.yaml"):
        wait_until(lambda: not work.names("in"), "both files and their marker to go")
    assert ids(work) == [1, 2]


def test_a_kept_file_that_a_rename_replaces_is_known_by_its_content(work):
    work.flow()
    drop(work, "a.csv", 1)
    work.run_once()
    drop(work, "a.tmp", 1).rename(work / "in/a.csv")
    work.run_once()
    assert ids(work) == [1]


def test_once_waits_for_a_short_age_and_names_what_it_leaves(work):
    work.flow({"min_age": "300ms"})
    drop(work, "a.csv", 1)
    work.run_once()
    work.flow({"min_age": "1h"})
    drop(work, "b.csv", 2)
    assert "b.csv is left: it is younger than 1h" in work.run_once()
    assert ids(work) == [1]


def test_a_done_folder_that_is_reached_by_a_link_is_not_read(work):
    (work / "in/old").mkdir()
    (work / "done").symlink_to("in/old")
    work.flow({"recursive": True, "done": {"move": "done"}})
    drop(work, "a.csv", 1)
    work.run_once()
    work.run_once()
    assert (ids(work), work.names("in")) == ([1], ["old/a.csv"])


def test_the_longest_name_can_be_numbered(work):
    work.flow({"done": {"move": "done"}})
    for number in 1, 2:
        drop(work, "n" * 251 + ".csv", number)
        work.run_once()
    assert work.names("done") == ["n" * 249 + ".2.csv", "n" * 251 + ".csv"]


@pytest.mark.parametrize("source, sink, message", [
    ({"uri": "in/*.csv"}, "out.jsonl", "the pattern as match"),
    ({"uri": "~/in"}, "out.jsonl", "${env:HOME}"),
    ({"match": "a*.csv"}, "in/${file_stem()}-out.csv", "would read its own output"),
])
def test_sources_that_would_surprise_are_refused(work, source, sink, message):
    work.flow(source, sink={"file": sink})
    assert message in work.millrace("check", "flow.yaml", status=2).stderr
