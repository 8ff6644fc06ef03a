"""The group step, and the timer that ends its groups while there is nothing to read."""

import random
import time

import pytest

from harness import wait_until


def write(work, name, *pairs):
    work.write("new", "k,v\n" + "".join(f"{k},{v}\n" for k, v in pairs)).rename(work / "in" / name)


def groups(work, name="out.jsonl"):
    return [(group.get("k"), "".join(record["v"] for record in group["records"])) for group in work.records(name)]


@pytest.mark.parametrize("options, expected", [
    ({"by": "k"}, [("x", "acd"), ("y", "be")]),
    ({"by": "k", "count": 2}, [("x", "ac"), ("y", "be"), ("x", "d")]),
    ({"count": 3}, [(None, "abc"), (None, "de")]),
    ({"by": "k", "size": 40}, [("x", "ac"), ("y", "be"), ("x", "d")]),
    ({"size": 1}, [(None, letter) for letter in "abcde"]),
])
def test_groups_end_at_a_limit_or_with_their_file(work, options, expected):
    write(work, "a.csv", *zip("xyxxy", "abcde"))
    write(work, "b.csv", ("x", "z"))
    work.flow(steps=[{"group": options}])
    work.run_once()
    assert groups(work) == [*expected, ("x" if "by" in options else None, "z")]
    assert [file["delivered"] for file in work.status()] == [5, 1]


def test_the_shape_of_a_group_and_what_is_rejected(work):
    work.write("in/a.jsonl", '{"n":1}\n{"n":"x"}\n{"n":3}\n{"n":2}\n')
    work.flow(steps=[{"group": {"by": {"odd": "n % 2"}, "into": "all"}}, {"validate": ["odd = 1"]}])
    work.run_once(status=3)
    assert work.records() == [{"odd": 1, "all": [{"n": 1}, {"n": 3}]}]
    assert [(reject["record"], reject["raw"]) for reject in work.rejects("a.jsonl")] == [
        (2, '{"n":"x"}'), (0, '{"odd":0,"all":[{"n":2}]}')]


def test_past_max_memory_the_oldest_end_early(work):
    write(work, "a.csv", *zip("wxyzw", "abcde"))
    work.flow(steps=[{"group": {"by": "k", "max_memory": "1KiB"}}])
    assert "the oldest end early" in work.run_once()
    assert groups(work) == list(zip("wxyzw", "abcde"))


def test_groups_of_a_flow_wait_for_a_later_run(work):
    work.flow(steps=[{"group": {"by": "k", "count": 3, "within": "flow"}}])
    write(work, "a.csv", *zip("xyx", "abc"))
    work.run_once()
    assert groups(work) == []
    write(work, "b.csv", *zip("yxyx", "defg"))
    work.run_once()
    assert groups(work) == [("x", "ace"), ("y", "bdf")]


@pytest.mark.parametrize("limit", ["time", "idle"])
@pytest.mark.parametrize("follow", [False, True])
def test_time_ends_a_group_while_nothing_comes(work, limit, follow):
    work.flow({"follow": follow}, steps=[{"group": {"by": "k", limit: "100ms", "within": "flow"}}],
              on_complete={"sink": "audit.jsonl"})
    with work.running("run", "flow.yaml"):
        for count, name in enumerate("ab", 1):
            write(work, name + ".csv", ("x", name), ("x", "!"))
            wait_until(lambda: (work / "out.jsonl").exists() and (work / "out.jsonl").read_text().count("\n") == count,
                       "the group")
    assert groups(work) == [("x", "a!"), ("x", "b!")]
    assert [record["file"] for record in work.records("audit.jsonl")] == ([] if follow else ["a.csv", "b.csv"])


def test_the_clock_runs_while_the_flow_is_down(work):
    write(work, "a.csv", ("x", "a"))
    for wait, expected in [("1h", []), ("1ms", [("x", "a")]), ("1ms", [("x", "a")])]:
        work.flow(steps=[{"group": {"by": "k", "time": wait, "within": "flow"}}])
        work.run_once()
        assert groups(work) == expected


def test_open_groups_outlast_a_change_of_the_flow(work):
    write(work, "a.csv", ("x", "a"))
    work.flow(steps=[{"group": {"by": "k", "count": 3, "within": "flow"}}])
    work.run_once()
    work.flow()
    for _ in range(2):
        assert "the step group is gone" in work.run_once()
    work.flow(steps=[{"group": {"by": "k"}}])
    work.run_once()
    for name in "bc":
        write(work, name + ".csv", ("x", name))
        work.run_once()
    assert groups(work) == [("x", "ab"), ("x", "c")]
    work.flow()
    assert "is gone" not in work.run_once()


def test_a_group_that_the_timer_ended_can_be_replayed(work):
    write(work, "a.csv", ("x", "a"), ("y", "b"))
    for wait, status in [("1h", 0), ("1ms", 3)]:
        work.flow(steps=[{"group": {"by": "k", "time": wait, "within": "flow"}}, {"validate": ["k = 'x'"]}])
        work.run_once(status=status)
    work.flow(steps=[{"group": {"by": "k", "time": "1h", "within": "flow"}}, {"validate": ["k != 'z'"]}])
    [rejects] = work.names("rejects")
    work.millrace("replay", "flow.yaml", "rejects/" + rejects)
    assert groups(work) == [("x", "a"), ("y", "b")]


def test_kills_around_the_timer_lose_and_repeat_nothing(work):
    work.flow(steps=[{"group": {"by": "k", "time": "20ms", "within": "flow"}}], checkpoint="0s")
    for round_ in range(12):
        write(work, f"{round_:02}.csv", *((n % 50, f"{round_}.{n} ") for n in range(2000)))
        size = work.size("out.jsonl")
        with work.running("run", "flow.yaml"):
            wait_until(lambda: work.size("out.jsonl") > size, "a group")
            time.sleep(round_ % 4 / 1000)  # Spreads the kills over the steps of a commit.
    work.flow(steps=[{"group": {"by": "k"}}])
    write(work, "last.csv")
    work.run_once()
    assert sorted("".join(values for _, values in groups(work)).split()) == sorted(
        f"{round_}.{n}" for round_ in range(12) for n in range(2000))


@pytest.mark.parametrize("options, sections, words", [
    ({"within": "flow"}, {}, "nothing would end these groups"),
    ({"within": "flow", "count": 2}, {"commit": "file"}, "under commit: file"),
    ({"by": "records"}, {}, "give into another name"),
    ({"count": 0}, {}, "count cannot be 0"),
    ({"count": 2}, {"source": {"follow": True}}, "add within: flow"),
])
def test_mistakes(work, options, sections, words):
    work.flow(steps=[{"group": options}], **sections)
    assert words in work.millrace("check", "flow.yaml", status=2).stderr


@pytest.mark.parametrize("within", ["file", "flow"])
def test_kills_change_nothing(work, within):
    rng = random.Random(3)
    expected, open_groups = [], {}
    for file in range(2):
        pairs = [(f"k{int(rng.paretovariate(0.5)) % 300}", f"{file}.{n} ") for n in range(80_000)]
        write(work, f"{file}.csv", *pairs)
        for k, v in pairs:
            open_groups.setdefault(k, []).append(v)
            if len(open_groups[k]) == 50:
                expected.append((k, "".join(open_groups.pop(k))))
        if within == "file":
            expected += [(k, "".join(values)) for k, values in open_groups.items()]
            open_groups = {}
    work.flow(steps=[{"group": {"by": "k", "count": 50, "within": within}}], checkpoint={"every": "0s"})
    assert work.kill_repeatedly("run", "flow.yaml", "--once", "--threads", "2",
                                progress=lambda: work.size("out.jsonl"), step=900_000) >= 2
    assert groups(work) == expected
    assert [file["delivered"] for file in work.status()] == [80_000, 80_000]
