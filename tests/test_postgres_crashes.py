"""The postgres sink through kills, pauses and broken links, alone and beside other sinks."""

import itertools
import json
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager

import pytest

from harness import wait_until

ROWS = 120_000
REFUSED = range(7, ROWS, 10_000)
TABLE = "create table {} (id int check (id % 10000 <> 7), pad text)"


@pytest.fixture
def other_database(database):
    with database.server.new_database() as other:
        yield other


def write_input(work, name="a.csv", ids=range(ROWS)):
    work.write(f"in/{name}", "id,pad\n" + "".join(f"{n},{'x' * 100}\n" for n in ids))


def sink(url, table="t", **options):
    return {"postgres": {"url": url, "table": table, **options}}


def size(database, table="t"):
    return int(database.sql(f"select pg_relation_size('{table}')"))


def assert_loaded_once(database, table="t"):
    good = ROWS - len(REFUSED)
    assert database.sql(f"select count(*), count(distinct id) from {table}") == f"{good}|{good}"


def assert_rejected_once(work):
    assert [reject["record"] - 1 for reject in work.rejects("a.csv")] == list(REFUSED)


def sessions(database, condition):
    return int(database.sql("select count(*) from pg_stat_activity where datname = current_database() "
                            f"and application_name like 'millrace%' and {condition}"))


@contextmanager
def holding(database, statement):
    """Keeps a transaction open."""
    with subprocess.Popen(database.psql(), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as psql:
        print(f"begin; {statement};\n\\echo held", file=psql.stdin, flush=True)
        while psql.stdout.readline() not in ("held\n", ""):
            pass
        yield psql.stdin


def gate_at(database, row):
    """Makes that row wait while anyone holds advisory lock 1."""
    database.sql(f"""create function gate() returns trigger language plpgsql as
        $$ begin perform pg_advisory_lock_shared(1), pg_advisory_unlock_shared(1); return new; end $$;
        create trigger gate before insert on t for each row when (new.id = {row}) execute function gate()""")
    return holding(database, "select pg_advisory_xact_lock(1)")


def wait_at_gate(database):
    wait_until(lambda: sessions(database, "wait_event = 'advisory'"), "the gate")


@pytest.fixture
def loading(work, database):
    """A file, its table, and a flow that commits after every batch."""
    database.sql(TABLE.format("t"))
    write_input(work)
    work.flow(sink=sink(database.url), checkpoint="0s")
    return work


def test_kills_with_two_tables_another_database_and_a_file(loading, database, other_database):
    database.sql("create table all_ids (id int primary key, pad text)")
    other_database.sql(TABLE.format("t"))
    sinks = [{"file": "out.jsonl"}, sink(database.url), sink(other_database.url),
             sink(database.url, "all_ids", key="id")]
    loading.flow(sink=sinks, checkpoint="0s")
    kills = loading.kill_repeatedly("run", "flow.yaml", "--once", progress=lambda: loading.size("out.jsonl"),
                                    step=1_500_000)
    assert kills >= 4
    assert_loaded_once(database)
    assert_loaded_once(other_database)
    assert database.sql("select count(*) from all_ids") == str(ROWS)
    assert [int(record["id"]) for record in loading.records()] == list(range(ROWS))
    assert_rejected_once(loading)
    assert loading.status()[0]["rejected"] == len(REFUSED)


@pytest.mark.parametrize("direction, after", [("up", 3_000_000), ("down", 7_000)])
def test_a_cut_link(loading, database, direction, after):
    loading.flow(sink=sink(database.url_over()), checkpoint="0s")
    database.link.cut_after(after, direction)
    loading.run_once(status=3)
    assert database.link.faults == 1
    assert_loaded_once(database)
    assert_rejected_once(loading)


@pytest.mark.parametrize("which", ["first", "second"])
def test_a_lost_reply_to_commit(loading, database, other_database, which):
    replies, dropped = itertools.count(1), []

    def drop_a_commit(piece):
        if b"COMMIT\0" in piece and next(replies) == 5:
            dropped.append(piece)
            raise ConnectionAbortedError
        return piece

    other_database.sql(TABLE.format("t"))
    port = database.link.forward(database.server.port, rewrite=drop_a_commit)
    sinks = [sink(database.url.replace(f":{database.server.port}/", f":{port}/")), sink(other_database.url)]
    loading.flow(sink=sinks if which == "first" else sinks[::-1], checkpoint="0s")
    assert "lost the connection" in loading.run_once(status=3)
    assert dropped
    assert_loaded_once(database)
    assert_loaded_once(other_database)


def test_a_silent_link_times_out_and_its_session_is_ended(loading, database):
    loading.flow(sink=sink(database.url_over(), timeout="1s"), checkpoint="0s")
    database.link.stall_after(3_000_000, "up")
    assert "did not answer for 1" in loading.run_once(status=3)
    assert_loaded_once(database)
    assert_rejected_once(loading)


def test_a_crash_of_the_server(loading, database):
    with gate_at(database, 65_000), loading.running("run", "flow.yaml", "--once") as run:
        wait_at_gate(database)
        database.server.restart()
        assert run.wait() == 3
    assert_loaded_once(database)
    assert_rejected_once(loading)


def test_a_paused_owner_does_not_hold_up_the_next(work, database):
    database.sql("create table t (id int primary key, pad text)")
    write_input(work)
    work.flow(sink=sink(database.url), checkpoint="0s")
    with gate_at(database, 65_000) as gate, work.running("run", "flow.yaml", "--once") as paused:
        wait_at_gate(database)
        paused.send_signal(signal.SIGSTOP)
        gate.close()
        work.millrace("run", "flow.yaml", "--once", "--state", "elsewhere")
        paused.send_signal(signal.SIGCONT)
        assert paused.wait() in (0, 1)
    assert database.sql("select count(*) from t") == str(ROWS)
    assert work.names("rejects") == []


def test_an_idle_owner_that_was_replaced_commits_nothing(work, database):
    database.sql(TABLE.format("t"))
    work.flow(sink=sink(database.url))
    write_input(work, "a.csv", [1])
    with work.running("run", "flow.yaml") as old:
        wait_until(lambda: database.sql("select id from t") == "1", "the first file")
        wait_until(lambda: work.status()[0]["status"] == "completed", "its state")

        def paused_while_idle():
            """In a transaction it would lose its connection instead, and start again as any new owner does."""
            old.send_signal(signal.SIGCONT)
            time.sleep(0.05)
            old.send_signal(signal.SIGSTOP)
            return not sessions(database, "xact_start is not null")

        wait_until(paused_while_idle, "a pause between transactions")
        write_input(work, "b.csv", [2])
        work.millrace("run", "flow.yaml", "--once", "--state", "elsewhere")
        old.send_signal(signal.SIGCONT)
        assert old.wait(120) == 1
    assert "another process has taken this flow over" in (work / "background.log").read_text()
    assert database.sql("select id from t") == "1\n2"


def test_a_commit_that_waits_for_a_standby_is_not_repeated(loading, database):
    """It is past the point of no return, but cannot be seen yet."""
    def standby(name):
        database.sql(f"alter system set synchronous_standby_names = '{name}'")
        database.sql("select pg_reload_conf()")

    with gate_at(database, 65_000) as gate, loading.running("run", "flow.yaml", "--once"):
        wait_at_gate(database)
        standby("absent")
        gate.close()
        wait_until(lambda: sessions(database, "wait_event = 'SyncRep'"), "a commit to wait")
        first = database.sql("select pid from pg_stat_activity where wait_event = 'SyncRep'")
    try:
        with loading.running("run", "flow.yaml", "--once") as run:
            wait_until(lambda: sessions(database, f"wait_event = 'SyncRep' and pid <> {first}"), "the takeover")
            standby("")
            assert run.wait() == 3
    finally:
        standby("")
    assert_loaded_once(database)
    assert_rejected_once(loading)


def test_a_lock_that_is_not_ours_is_left_alone(loading, database):
    loading.flow(sink=sink(database.url, timeout="1s"))
    loading.run_once(status=3)
    with holding(database, "select from millrace_progress for update"):
        assert "another session has kept the flow's progress" in loading.run_once(status=1)


def test_two_that_create_the_tables_at_once(work, database):
    write_input(work, "a.csv", [1])
    work.flow(sink=sink(database.url, create=True))
    progress = "key text primary key, format int, owner text, epoch bigint, sequence bigint"
    with (holding(database, f"create table millrace_progress ({progress})") as first,
          holding(database, "create table t (id int, pad text)") as second,
          work.running("run", "flow.yaml", "--once") as run):
        for rival, table in (first, "millrace_progress"), (second, '"t"'):
            wait_until(lambda: sessions(database, f"wait_event = 'transactionid' and query like '%{table}%'"), table)
            print("commit;", file=rival, flush=True)
        assert run.wait() == 0
    assert database.sql("select id from t") == "1"


def test_progress_of_a_later_format_is_refused(loading, database):
    loading.run_once(status=3)
    database.sql("update millrace_progress set format = 2")
    assert "has format 2" in loading.run_once(status=1)


def test_lost_state_is_rebuilt_from_the_database(loading, database):
    """The state of dedupe is large enough to be stored in several parts."""
    loading.flow(steps=[{"dedupe": {"key": "id", "within": "flow"}}], sink=[sink(database.url), {"file": "out.jsonl"}])
    write_input(loading, "b.csv", range(100))
    with gate_at(database, 65_000), loading.running("run", "flow.yaml", "--once"):
        wait_at_gate(database)
    for status in 3, 0:
        shutil.rmtree(loading / ".millrace")
        loading.run_once(status=status)
    shutil.rmtree(loading / ".millrace")
    write_input(loading, "c.csv", range(ROWS - 100, ROWS))
    assert "rebuilt from" in loading.run_once()
    assert_loaded_once(database)
    assert_rejected_once(loading)
    assert len(loading.records()) == ROWS
    assert database.sql("select max(part) > 0 from millrace_commits") == "t"


def test_a_database_that_has_lost_commits_stops_the_flow(loading, database):
    loading.run_once(status=3)
    database.sql("update millrace_progress set sequence = sequence - 1")
    assert "has lost rows" in loading.run_once(status=1)


def test_a_file_is_seen_whole_or_not_at_all(loading, database):
    loading.flow(sink=sink(database.url), commit="file", checkpoint="0s")
    with gate_at(database, 100_000), loading.running("run", "flow.yaml", "--once"):
        wait_at_gate(database)
        assert size(database) > 0 and database.sql("select count(*) from t") == "0"
    loading.run_once(status=3)
    assert_loaded_once(database)
    assert_rejected_once(loading)


def test_a_failed_file_is_withdrawn_and_its_neighbours_stay(work, database):
    database.sql(TABLE.format("t") + "; create table failures (file text)")
    work.write("in/a.json", '[{"id": 1}, {"id": 7}]')
    work.write("in/b.json", json.dumps([{"id": n} for n in range(100, 60_000)])[:-5])
    work.write("in/c.json", '[{"id": 2}]')
    work.flow(sink=sink(database.url), commit="file", checkpoint="1h",
              on_failure={"steps": [{"select": ["file"]}], "sink": sink(database.url, "failures")})
    work.run_once(status=1)
    assert database.sql("select id from t order by id") == "1\n2"
    assert database.sql("table failures") == "b.json"
