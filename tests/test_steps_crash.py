"""Steps that remember, killed part-way: the outputs must be those of a plain model that was never interrupted."""

import random
from decimal import Decimal

import pytest

from harness import wait_until

COMPUTE = {"n": "count()", "sum": "sum(price)", "most": "max(price)", "last": "last(id)"}
FAST_COMMITS = {"every": "0s"}  # After every batch, however fast the machine is.


def write_orders(work, files, rows):
    """Returns each file's rows. Ids repeat within files and across them, and some prices are not numbers."""
    rng = random.Random(7)
    orders = [[(str(rng.randrange(files * rows)), f"s{rng.randrange(500)}",
                "?" if rng.random() < 0.001 else f"{rng.randrange(10_000) / 100:.2f}") for _ in range(rows)]
              for _ in range(files)]
    for number, file in enumerate(orders):
        work.write(f"in/{number}.csv", "id,shop,price\n" + "".join(",".join(row) + "\n" for row in file))
    return orders


def sum_up(rows):
    groups = {}
    for id_, shop, price in rows:
        groups.setdefault(shop, []).append((id_, Decimal(price)))
    return [{"shop": shop, "n": len(group), "sum": sum(price for _, price in group),
             "most": str(max(price for _, price in group)), "last": group[-1][0]} for shop, group in groups.items()]


def pieces(items, size):
    return [items[start:start + size] for start in range(0, len(items), size)]


def kill_until_done(work, output, expected_size):
    kills = work.kill_repeatedly("run", "flow.yaml", "--once", "--threads", "2", progress=lambda: work.size(output),
                                 step=expected_size // 15)
    assert kills >= 3
    assert any(file["resumed_from_byte"] > 0 for file in work.status())


@pytest.mark.parametrize("within, every", [("flow", None), ("file", 30_011)])
def test_dedupe_aggregate_and_two_sinks(work, within, every):
    orders = write_orders(work, files=2, rows=120_000)
    aggregate = {"by": "shop", "compute": COMPUTE, **({"every": every} if every else {})}
    work.flow(steps=[{"dedupe": {"key": "id", "within": within}}], checkpoint=FAST_COMMITS,
              sink=[{"file": "unique.csv"}, {"steps": [{"aggregate": aggregate}], "sink": "totals.jsonl"}])
    kill_until_done(work, "unique.csv", 2_500_000)

    seen, lines, totals = set(), ["id,shop,price"], []
    for number, (file, status) in enumerate(zip(orders, work.status(), strict=True)):
        seen = seen if within == "flow" else set()
        unique = {record: row for record, row in enumerate(file, 1) if not (row[0] in seen or seen.add(row[0]))}
        good = [row for row in unique.values() if row[2] != "?"]
        lines += map(",".join, unique.values())
        totals += [group for chunk in pieces(good, every or len(good)) for group in sum_up(chunk)]
        bad = [record for record, row in unique.items() if row[2] == "?"]
        assert [reject["record"] for reject in work.rejects(f"{number}.csv")] == bad
        assert (status["read"], status["delivered"], status["rejected"]) == (len(file), len(good), len(bad))
    assert (work / "unique.csv").read_text().splitlines() == lines
    assert work.records("totals.jsonl") == totals


def test_chunks_that_span_commits(work):
    [orders] = write_orders(work, files=1, rows=200_000)
    steps = [{"filter": "shop != 's1'"}, {"chunk": 20_011}, {"validate": "$[0].id % 3 != 0"}, "explode"]
    work.flow(steps=steps, checkpoint=FAST_COMMITS, sink={"file": "out.csv"})
    kill_until_done(work, "out.csv", 2_000_000)

    chunks = pieces([(record, row) for record, row in enumerate(orders, 1) if row[1] != "s1"], 20_011)
    good = [",".join(row) for chunk in chunks if int(chunk[0][1][0]) % 3 for _, row in chunk]
    bad = [(record, ",".join(row)) for chunk in chunks if int(chunk[0][1][0]) % 3 == 0 for record, row in chunk]
    assert good and bad
    assert (work / "out.csv").read_text().splitlines()[1:] == good
    assert [(reject["record"], reject["raw"]) for reject in work.rejects("0.csv")] == bad
    assert [(file["read"], file["delivered"]) for file in work.status()] == [(len(orders), len(good))]


def test_what_dedupe_forgets_does_not_depend_on_crashes(work):
    [orders] = write_orders(work, files=1, rows=300_000)
    steps = [{"dedupe": {"key": "id", "max_keys": 20_000}}]
    work.flow(steps=steps, checkpoint=FAST_COMMITS, sink={"file": "killed.csv"})
    kill_until_done(work, "killed.csv", 4_000_000)
    work.flow(name="calm", steps=steps, sink={"file": "calm.csv"})
    work.run_once()

    lines = (work / "calm.csv").read_text().splitlines()
    assert (work / "killed.csv").read_text().splitlines() == lines
    assert len({row[0] for row in orders}) < len(lines) < len(orders)


def test_an_aggregate_that_was_edited_does_not_go_on_from_the_old_groups(work):
    work.write("in/a.jsonl", "".join(f"{n}\n" for n in range(1_000_000)))

    def flow(total):
        work.flow(checkpoint=FAST_COMMITS, sink=[
            {"file": "all.jsonl"}, {"steps": [{"aggregate": {"compute": {"x": total}}}], "sink": "out.jsonl"}])

    flow("sum($)")
    with work.running("run", "flow.yaml", "--once"):
        wait_until(lambda: work.size("all.jsonl") > 0 and work.status()[0]["read"] > 0, "a commit")
    flow("max($)")
    assert "the step aggregate has changed" in work.run_once(status=2)
    work.millrace("forget", "flow.yaml", "a.jsonl")
    work.run_once(status=(0, 1))
    assert work.records() == [{"x": 999_999}]
