"""Real nodes on a real PostgreSQL: killed, paused, cut off, and coming and going."""

import json
import os
import random
import signal
import subprocess
import time
from contextlib import ExitStack

import pytest

import synapse
from harness import PROGRAM, wait_until
from servers.fixtures import on_servers

ROWS = 150_000
ROLLED = {"file": {"path": "out/p.jsonl", "roll": {"size": "1MB", "every": "1s"}}}
PER_INPUT = {"file": "out/${file_stem()}.jsonl"}

# Numbers the commits that leave a file part-way, and holds each until `open_to` is null or has reached its number.
GATE = """
create sequence arrivals;
select nextval('arrivals');
create table gate as select null::bigint as open_to;
create function await_gate() returns trigger language plpgsql as $$
declare number bigint := nextval('arrivals');
begin
    while number > (select open_to from gate) loop perform pg_sleep(0.002); end loop;
    return null;
end $$;
create trigger gate after insert or update on millrace_files for each row when (new.status = 'running')
    execute function await_gate()
"""


class Cluster:
    def __init__(self, work, database, cleanup):
        self.work, self.database, self.cleanup = work, database, cleanup
        self.count, self.has_gate = 0, False

    def prepare(self, sink, files=3, rows=ROWS, **sections):
        """Every thousandth row is bad."""
        self.count = files * rows
        for part in range(files):
            cells = (f"{n},x" if n % 1000 else "bad,x" for n in range(part * rows, (part + 1) * rows))
            self.work.write(f"in/{part}.csv", "id,note\n" + "\n".join(cells))
        self.work.flow({"done": {"move": "done"}}, read={"types": {"id": "integer"}}, sink=sink, checkpoint="0s",
                       **{"cluster": {"lease": "1s"}, **sections})

    def table(self):
        self.database.sql("create table ids (id bigint primary key, note text)")
        return {"postgres": {"url": self.database.url, "table": "ids"}}

    def node(self, *flags, state=None):
        return self.cleanup.enter_context(self.work.running("run", "flow.yaml", "--state", state or self.database.url,
                                                            *flags))

    def status(self):
        return json.loads(self.work.millrace("status", "flow.yaml", "--state", self.database.url, "--json").stdout)

    def paused_node(self, state=None):
        """Starts a node, and pauses it somewhere between its first commit in the middle of a file and its third."""
        sql = self.database.sql
        if not self.has_gate:
            self.build_gate()
        sql("update gate set open_to = (select last_value from arrivals)")
        node = self.node(state=state)
        wait_until(lambda: sql("select last_value > open_to from arrivals, gate") == "t", "a commit in a file")
        node.send_signal(signal.SIGSTOP)
        sql("update gate set open_to = open_to + 1")
        node.send_signal(signal.SIGCONT)
        time.sleep(random.uniform(0, 0.01))
        node.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, node.pid, os.WSTOPPED)
        sql("update gate set open_to = null")
        return node

    def build_gate(self):
        self.work.write("other.yaml", "{source: empty, sink: {file: {path: empty.jsonl, roll: {size: 1MB}}}}")
        (self.work / "empty").mkdir()
        self.work.millrace("run", "other.yaml", "--once", "--state", self.database.url)  # Which makes the tables.
        self.database.sql(GATE)
        self.has_gate = True

    def await_the_end(self):
        wait_until(lambda: not self.work.names("in"), "every file to be moved")

    def stop(self, *nodes):
        for node in nodes:
            node.send_signal(signal.SIGTERM)
        assert [node.wait() for node in nodes] == [0] * len(nodes), (self.work / "background.log").read_text()

    def require_exactly_once(self, sink):
        good = [n for n in range(self.count) if n % 1000]
        for each in sink if isinstance(sink, list) else [sink]:
            if "postgres" in each:
                assert self.database.sql("select count(*), sum(id) from ids") == f"{len(good)}|{sum(good)}"
            else:
                names = [name for name in self.work.names("out") if not name.startswith(".")]
                assert sorted(record["id"] for name in names for record in self.work.records(f"out/{name}")) == good
        files = self.status()["files"]
        assert (sum(file["read"] for file in files), {file["status"] for file in files}) == (self.count, {"completed"})
        for file in files:
            rejects = self.work.rejects(file["name"])
            assert [reject["record"] for reject in rejects] == list(range(1, file["read"], 1000))


@pytest.fixture
def cluster(work, database):
    with ExitStack() as cleanup:
        yield Cluster(work, database, cleanup)


@pytest.fixture(params=["rolled", "per input", "table", "table and files"])
def sink(request, cluster):
    return {"rolled": lambda: ROLLED, "per input": lambda: PER_INPUT, "table": cluster.table,
            "table and files": lambda: [ROLLED, cluster.table()]}[request.param]()


def test_nodes_share_the_files(cluster):
    cluster.prepare(ROLLED, files=60, rows=1000)
    nodes = [cluster.node("--once") for _ in range(3)]
    assert {node.wait() for node in nodes} <= {0, 3}
    cluster.require_exactly_once(ROLLED)
    assert {node["status"] for node in cluster.status()["nodes"]} == {"left"}
    assert not [name for name in cluster.work.names("out") if name.startswith(".") or name.count(".") > 1]


def test_a_killed_node_is_taken_over_at_the_byte(cluster, sink):
    cluster.prepare(sink)
    for _ in range(2):
        cluster.paused_node().kill()
    assert cluster.node("--once").wait() in (0, 3)
    cluster.require_exactly_once(sink)
    assert [file["resumed_from_byte"] > 0 for file in cluster.status()["files"] if file["name"] == "0.csv"] == [True]
    assert not [name for name in cluster.work.names(".") if name.endswith(".tmp")]


def test_a_paused_node_is_fenced_and_joins_again(cluster, sink):
    cluster.prepare(sink)
    paused = cluster.paused_node()
    other = cluster.node()
    cluster.await_the_end()
    paused.send_signal(signal.SIGCONT)
    wait_until(lambda: [node["status"] for node in cluster.status()["nodes"]].count("live") == 2, "it to join again")
    cluster.stop(paused, other)
    cluster.require_exactly_once(sink)


def test_a_node_that_wakes_in_the_middle_of_the_takeover_changes_nothing(cluster, sink):
    cluster.prepare(sink, files=1, rows=4 * ROWS)
    paused = cluster.paused_node()
    other = cluster.paused_node()
    for node in (paused, other):
        node.send_signal(signal.SIGCONT)
    cluster.await_the_end()
    cluster.stop(paused, other)
    cluster.require_exactly_once(sink)


def test_a_live_node_keeps_its_file_until_its_lease_is_over(cluster):
    cluster.prepare(PER_INPUT, files=2, cluster={"lease": "1h"})
    cluster.paused_node()
    assert cluster.node("--once").wait() in (0, 3)
    assert cluster.work.names("in") == ["0.csv"]
    (live,) = (node for node in cluster.status()["nodes"] if node["status"] == "live")
    assert live["file"] == "0.csv"
    assert "stop every node" in cluster.work.millrace("forget", "flow.yaml", "0.csv", "--state", cluster.database.url,
                                                      status=1).stderr


def test_a_node_that_leaves_hands_its_file_on(cluster):
    cluster.prepare(ROLLED, files=1, rows=4 * ROWS, cluster={"lease": "1h"})
    first = cluster.paused_node()
    first.send_signal(signal.SIGTERM)
    first.send_signal(signal.SIGCONT)
    assert first.wait() == 0
    assert cluster.node("--once").wait() in (0, 3)
    cluster.require_exactly_once(ROLLED)


@pytest.mark.parametrize("fault", ["cut", "stall"])
def test_a_node_that_loses_its_link_is_taken_over(cluster, fault):
    sink = [cluster.table(), PER_INPUT]
    cluster.prepare(sink)
    link = cluster.database.link
    cut_off = cluster.paused_node(state=cluster.database.url_over())
    link.refusing = True
    if fault == "cut":
        link.cut_all()
    else:
        link.stall_all()
    cut_off.send_signal(signal.SIGCONT)
    other = cluster.node()
    cluster.await_the_end()
    link.refusing = False
    link.cut_all()
    cluster.stop(cut_off, other)
    cluster.require_exactly_once(sink)


def test_nodes_ride_out_a_restart_of_the_database(cluster):
    sink = [cluster.table(), ROLLED]
    cluster.prepare(sink)
    nodes = [cluster.paused_node()]
    nodes.append(cluster.node())
    nodes[0].send_signal(signal.SIGCONT)
    cluster.database.server.restart()
    cluster.await_the_end()
    cluster.stop(*nodes)
    cluster.node("--once").wait()
    cluster.require_exactly_once(sink)


def test_the_state_of_steps_and_a_second_database_pass_to_the_next_node(cluster):
    with cluster.database.server.new_database() as second:
        second.sql("create table ids (id bigint, note text); create table totals (note text, n bigint)")
        count = {"steps": [{"aggregate": {"by": ["note"], "compute": {"n": "count()"}}}],
                 "sink": {"postgres": {"url": second.url, "table": "totals"}}}
        first = cluster.table()
        cluster.prepare([first, {"postgres": {"url": second.url, "table": "ids"}}, count], files=2)
        for _ in range(2):
            cluster.paused_node().kill()
        assert cluster.node("--once").wait() in (0, 3)
        cluster.require_exactly_once(first)
        totals = "select count(*), sum(id) from ids"
        assert second.sql(totals) == cluster.database.sql(totals)
        assert second.sql("select n from totals").split() == [str(ROWS - ROWS // 1000)] * 2


def test_with_commit_file_a_failed_file_leaves_nothing_in_a_shared_rolled_file(cluster):
    cluster.work.write("in/a.json", '[{"id":1}]')
    cluster.work.write("in/b.json", '[{"id":2},{"id"')
    cluster.work.flow(sink={"file": {"path": "out/p.jsonl", "roll": {"size": "1MB"}}}, commit="file", checkpoint="0s")
    assert cluster.node("--once").wait() == 1
    assert [cluster.work.records(f"out/{name}") for name in cluster.work.names("out")] == [[{"id": 1}]]


@on_servers("sftp-openssh", "s3-minio")
def test_output_on_a_server_passes_to_a_node_that_shares_no_disk(cluster, site):
    sink = {"file": {"path": site.uri("out") + "/${file_stem()}.jsonl", "connection": site.connection()}}
    cluster.prepare(sink, files=1)
    node = cluster.paused_node()
    node.kill()
    node.wait()
    subprocess.run(["rm", "-rf", cluster.work / ".millrace"], check=True)
    assert cluster.node("--once").wait() in (0, 3)
    assert site.names("out") == ["0.jsonl"]
    lines = site.get("out/0.jsonl").splitlines()
    assert [json.loads(line)["id"] for line in lines] == [n for n in range(ROWS) if n % 1000]


def test_one_at_a_time(cluster):
    cluster.prepare(PER_INPUT, cluster={"lease": "1s", "one_at_a_time": True})
    first, log = cluster.node(), cluster.work / "background.log"
    cluster.await_the_end()
    second = cluster.node()
    wait_until(lambda: "stands by" in log.read_text(), "the second node")
    first.kill()
    cluster.work.write("late.csv", "id,note\n1,x\n").rename(cluster.work / "in/late.csv")
    cluster.await_the_end()
    assert [node["node"].split(":")[-1] for node in cluster.status()["nodes"]] == [str(second.pid)]


@pytest.mark.parametrize("sections, alternative", [
    ({"sink": {"file": "out.jsonl"}}, "roll"),
    ({"sink": ROLLED, "steps": [{"dedupe": {"key": "id", "within": "flow"}}]}, "within: file"),
])
def test_what_cannot_be_safe_is_refused(cluster, sections, alternative):
    cluster.work.flow(**sections)
    done = cluster.work.millrace("run", "flow.yaml", "--state", cluster.database.url, status=2)
    assert "cannot run in a cluster" in done.stderr and alternative in done.stderr


def test_forget_and_start_new(cluster):
    def run_once():
        assert cluster.node("--once").wait() == 0

    cluster.work.flow({"start": "new"}, sink=PER_INPUT)
    cluster.work.write("in/old.csv", "id\n1\n")
    run_once()
    cluster.work.write("in/new.csv", "id\n2\n")
    run_once()
    run_once()
    cluster.work.millrace("forget", "flow.yaml", "new.csv", "--state", cluster.database.url)
    run_once()
    assert cluster.work.names("out") == ["new.2.jsonl", "new.jsonl"]


def test_a_refused_login_does_not_show_the_password(cluster):
    cluster.work.flow(sink=ROLLED)
    role, url = cluster.database.new_role()
    wrong = f"postgresql://{role}:not-the-password@{url.split('@')[1]}"
    done = subprocess.run([PROGRAM, "run", "flow.yaml", "--once", "--state", wrong], cwd=cluster.work.root,
                          capture_output=True, text=True)
    assert (done.returncode, "authentication" in done.stderr, "not-the-password" in done.stderr) == (1, True, False)


def test_two_flows_of_one_name_are_told_apart(cluster):
    cluster.work.flow(sink=ROLLED)
    assert cluster.node("--once").wait() == 0
    cluster.work.write("other/a.csv", "id\n1\n")
    cluster.work.flow({"uri": "other"}, sink=ROLLED)
    done = cluster.work.millrace("run", "flow.yaml", "--once", "--state", cluster.database.url, status=2)
    assert "give each flow a name of its own" in done.stderr


@pytest.mark.parametrize("has_database", [True, False])
def test_a_wso2_node_stands_by_and_takes_over(cluster, has_database):
    work, log = cluster.work, cluster.work / "background.log"
    slowly = "if (mc.getPayloadJSON() % 100 == 0) for (var end = Date.now() + 20; Date.now() < end;);"
    synapse.endpoint(work, synapse.script(slowly), Locking="enable", AutoLockRelease=True, AutoLockReleaseInterval=1000)
    numbers = [str(n) for n in range(15_000)]
    command = ("run", "inbound.xml", "--state", cluster.database.url if has_database else "shared")

    def offsets():
        status = json.loads(work.millrace("status", *command[1:], "--json").stdout)
        return [file["offset"] for file in status["files"]]

    work.write("in/first", "-1\n")
    with work.running(*command) as first:
        cluster.await_the_end()
        with work.running(*command):
            wait_until(lambda: "stands by" in log.read_text(), "the second node")
            work.write("a", "\n".join(numbers)).rename(work / "in/a")
            wait_until(lambda: any(offsets()[1:]), "a commit")
            first.kill()
            cluster.await_the_end()
    assert synapse.lines(work) == ["-1", *numbers]
