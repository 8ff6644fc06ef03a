"""The API, the metrics, reloading, alerts and history of a running program."""

import json
import os
import re
import signal
import time
from datetime import datetime, timedelta

import pytest

from harness import ROOT, wait_until
from operated import drop, operating

TYPED = {"types": {"id": "integer"}}
TOKEN = "0123456789abcdef"


def ids(work, name="out.jsonl"):
    return [record["id"] for record in work.records(name)]


def test_counts_and_metrics(work):
    work.flow(read=TYPED, steps=[{"filter": "id > 1"}],
              expect=[{"match": "z*", "by": by} for by in ("6:00", "18:00")])
    work.write("in/a.csv", "id\n1\n2\n3\nx\n")
    work.write("in/b.json", "[{")
    with operating(work) as run:
        run.await_flow(files_completed=1, files_failed=1, phase="running")
        wait_until(lambda: run.flow()["overdue"] and run.flow()["backlog"]["files"] == 0, "a look at the folder")
        flow, metrics = run.flow(), run.metrics()
        assert [run.request(path)[0] for path in ("/healthz", "/readyz", "/nothing")] == [200, 200, 404]
    assert [flow[name] for name in ("read", "delivered", "filtered", "rejected")] == [4, 2, 1, 1]
    assert flow["rejected_at_parse"] == 1
    (step,) = flow["steps"]
    assert [(node["target"], node["rows"]) for node in (step, *step["next"])] == [("", 3), ("out.jsonl", 2)]
    assert sum(records for _, records, _ in flow["throughput"]) == 4
    assert metrics['millrace_records_total{flow="test",outcome="delivered"}'] == 2
    assert metrics['millrace_files_total{flow="test",outcome="failed"}'] == 1
    assert metrics['millrace_commit_seconds_count{flow="test"}'] >= 1
    in_rules = set(re.findall(r"millrace_\w+", (ROOT / "packaging/alerts.yml").read_text()))
    in_docs = set(re.findall(r"`(millrace_\w+)`", (ROOT / "docs/operating.md").read_text()))
    served = {name.split("{")[0] for name in metrics}
    assert in_rules <= served and in_docs == {re.sub("_(sum|count)$", "", name) for name in served}


def test_history_is_searched_and_paged(work):
    work.flow({"match": "*.csv"})
    for name in "Orders-1.csv", "orders-2.csv", "stock.csv", "orders.txt":
        work.write(f"in/{name}", "id\n1\n")
    with operating(work) as run:
        run.await_flow(files_completed=3)
        first = run.get("files", search="ORDERS", limit=1)
        second = run.get("files", search="ORDERS", limit=1, before=first["files"][0]["id"])
        assert run.get("files", status="failed")["files"] == []
        assert run.request("/api/files", limit="many")[0] == 400 and run.request("/api/files", flow="other")[0] == 404
    assert [(page["files"][0]["name"], page["more"]) for page in (first, second)] == [
        ("orders-2.csv", True), ("Orders-1.csv", False)]
    assert first["unread"] == [{"name": "orders.txt", "status": "ignored", "why": "its name does not match"}]


def test_a_paused_flow_has_a_backlog_and_loses_nothing(work):
    work.flow(sink={"file": "out.txt"}, checkpoint="0s")
    text = "".join(f"{n}\n" for n in range(2_000_000))
    work.write("in/a.txt", text)
    with operating(work) as run:
        run.post("pause")
        run.await_flow(phase="paused")
        size = work.size("out.txt")
        drop(work, "b.txt", "late\n")
        wait_until(lambda: run.flow()["backlog"]["bytes"] == len(text) - size + 5, "the backlog")
        assert run.metrics()['millrace_oldest_waiting_file_age_seconds{flow="test"}'] > 0
        assert work.size("out.txt") == size
        run.post("resume")
        run.await_flow(files_completed=2)
    is_whole = (work / "out.txt").read_text() == text + "late\n"
    assert is_whole


@pytest.mark.parametrize("failed", ["keep", {"move": "failed"}])
@pytest.mark.parametrize("commit", ["stream", "file"])
def test_a_retried_file_goes_on_behind_what_it_delivered(work, failed, commit):
    work.flow({"failed": failed, "done": {"move": "done"}}, commit=commit)
    work.write("in/a.json", '[{"id":1},{"id":2},{"i')
    with operating(work) as run:
        for failures in 1, 2:
            run.await_flow(files_failed=failures)
            wait_until(lambda: "why" not in run.get("files")["files"][0], "it to be put away")
            if failures == 2:
                run.post("pause")
                run.await_flow(phase="paused")
                work.write(f"{'in' if failed == 'keep' else 'failed'}/a.json", '[{"id":1},{"id":2},{"id":3}]')
            run.post("retry", id=run.get("files")["files"][0]["id"])
        run.post("resume")
        wait_until(lambda: work.names("done") == ["a.json"], "it to complete")
        assert "no failed file" in run.post("retry", status=409, id=run.get("files")["files"][0]["id"])["error"]
    assert ids(work) == [1, 2, 3]


def test_a_retry_that_cannot_be_done_leaves_the_flow_running(work):
    work.flow({"failed": {"move": "failed"}, "done": "delete"})
    work.write("in/a.json", "[{")
    work.run_once(status=1)
    (failed,) = work.status()
    with operating(work) as run:
        (work / "failed/a.json").rename(work / "a.json")
        assert "not where it was put" in run.post("retry", status=409, id=failed["id"])["error"]
        (work / "a.json").rename(work / "failed/a.json")
        (work / "in").rmdir()
        (work / "in").symlink_to("nowhere")  # So that the file is found, and cannot be moved back.
        run.post("retry", id=failed["id"])
        wait_until(lambda: "cannot retry the file" in run.log(), "the refusal")
        (work / "in").unlink()
        (work / "in").mkdir()
        drop(work, "b.csv", "id\n1\n")
        run.await_flow(files_completed=1, phase="running")
    assert ids(work) == ["1"]


def test_rejects_are_grouped_downloaded_and_replayed(work):
    work.flow(read=TYPED, steps=[{"validate": "id < 10"}])
    work.write("in/a.csv", "id\n1\nx\n20\ny\n")
    work.write("secret.rejects.jsonl", "{}\n")
    name = "a.csv.rejects.jsonl"
    with operating(work) as run:
        run.await_flow(files_completed=1)
        assert [file["name"] for file in run.get("rejects")["files"]] == [name]
        groups = run.get("rejects", file=name)["groups"]
        assert [(group["at"], group["count"]) for group in groups] == [("parse", 2), ("validate", 1)]
        assert groups[0]["reason"] == 'column id: "…" is not an integer'
        assert [(each["line"], each["raw"]) for each in groups[0]["examples"]] == [(3, "x"), (5, "y")]
        assert run.request("/api/download", file=name) == (200, (work / "rejects" / name).read_text())
        assert run.request("/api/download", file="../secret.rejects.jsonl")[0] == 404

        work.flow(read=TYPED, steps=[{"validate": "id < 30"}])
        run.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "is reloaded" in run.log(), "the reload")
        run.post("replay", file=name)
        run.await_flow(replay={"file": name, "running": False, "delivered": 1, "filtered": 0, "rejected": 2})
    assert ids(work) == [1, 20]


def test_each_flow_shows_its_own_rejects_in_a_shared_folder(work):
    for name in "ab":
        flow = {"source": {"uri": f"../{name}", "stable_for": "0s"}, "sink": f"../{name}.csv",
                "steps": [{"group": {"count": 2}}, {"validate": "false"}]}
        work.write(f"flows/{name}.yaml", json.dumps(flow))
        work.write(f"{name}/{name}.csv", "id\n1\n2\n")
    with operating(work, "flows") as run:
        for index, name in enumerate("ab"):
            run.await_flow(index, files_completed=1)
        wait_until(lambda: len(list(work.root.glob("flows/rejects/?.csv.rejects.jsonl"))) == 2, "the rejects")
        for name in "ab":
            listing = run.get("rejects", flow=name)
            assert ([file["name"] for file in listing["files"]], listing["count"]) == ([f"{name}.csv.rejects.jsonl"], 1)
        assert run.metrics()['millrace_node_rejects_total{flow="a",node="validate"}'] == 1


def test_check_goes_through_a_whole_folder(work):
    for name, step in {"a": "fliter", "b": "filter", "c": "fitler"}.items():
        work.write(f"flows/{name}.yaml", f"source: ../in\nsteps: [{step}: paid]\nsink: ../{name}.csv\n")
    done = work.millrace("check", "flows", status=2)
    assert done.stdout == "flows/b.yaml has no mistakes\n"
    assert re.findall(r"^flows/(\w).yaml:2:", done.stderr, re.MULTILINE) == ["a", "c"]


def test_other_sites_can_neither_read_nor_change_anything(work):
    work.flow()
    with operating(work) as run:
        rebound = {"Host": "millrace.example:80"}
        assert [run.request(path, headers=rebound)[0] for path in ("/api/flows", "/metrics")] == [403, 403]
        for origin in "http://other.example", "null", "http://127.0.0.1:1":
            assert run.request("/api/pause", "POST", {"Origin": origin})[0] == 403
        assert run.request("/api/pause")[0] == 405 and not run.flow()["paused"]
        assert run.request("/api/pause", "POST", {"Origin": run.url})[0] == 202


def test_a_token(work, monkeypatch):
    work.flow()
    assert "MILLRACE_TOKEN" in work.millrace("run", "flow.yaml", "--listen", "0.0.0.0:0", status=2).stderr
    assert "at least 16" in work.millrace("run", "flow.yaml", "--listen", "0", env={"MILLRACE_TOKEN": "a"},
                                          status=2).stderr
    monkeypatch.setenv("MILLRACE_TOKEN", TOKEN)
    with operating(work) as run:
        assert [run.request(path)[0] for path in ("/api/flows", "/metrics", "/healthz", "/")] == [401, 401, 200, 200]
        assert [run.request("/api/flows", headers={"Authorization": f"Bearer {token}"})[0]
                for token in (TOKEN, TOKEN[:-1] + "0")] == [200, 401]


def test_a_flow_that_fails_leaves_the_others_running(work):
    def write_flow(name, uri):
        work.write(f"flows/{name}.yaml",
                   json.dumps({"source": {"uri": uri, "stable_for": "0s"}, "sink": f"../{name}.csv"}))

    write_flow("broken", "../in")
    write_flow("healthy", "../in")
    write_flow("lost", "../nowhere")
    work.write("broken.csv", "another,header\n")
    work.write("in/a.csv", "id\n1\n")
    with operating(work, "flows") as run:
        run.await_flow(0, phase="stopped")
        run.await_flow(2, phase="retrying")
        assert "header" in run.flow(0)["error"] and run.request("/readyz")[0] == 503
        assert run.metrics()['millrace_retries_total{flow="lost"}'] >= 1
        drop(work, "b.csv", "id\n2\n")
        run.await_flow(1, files_completed=2)

        (work / "broken.csv").unlink()
        (work / "flows/lost.yaml").unlink()
        write_flow("new", "../in")
        run.process.send_signal(signal.SIGHUP)
        wait_until(lambda: [(flow["name"], flow["files_completed"]) for flow in run.get("flows")["flows"]] == [
            ("broken", 2), ("healthy", 2), ("new", 2)], "the reload")
        run.process.terminate()
        assert run.process.wait() == 0


def test_a_bad_config_leaves_the_old_one_running(work):
    work.flow(read=TYPED)
    with operating(work) as run:
        for number, step, news in (1, "id >", "is not reloaded"), (2, "id * 10", "is reloaded"):
            work.flow(read=TYPED, steps=[{"set": {"id": step}}])
            run.await_flow(phase="running")
            run.process.send_signal(signal.SIGHUP)
            wait_until(lambda: news in run.log(), "the reload")
            drop(work, f"{number}.csv", f"id\n{number}\n")
            run.await_flow(files_completed=number)
    assert ids(work) == [1, 20]


def test_a_hangup_during_the_start_is_a_reload(work):
    work.flow()
    work.write("in/a.csv", "id\n1\n")
    os.mkfifo(work / "slow.yaml")
    with work.running("run", "slow.yaml") as process:
        with open(work / "slow.yaml", "w") as pipe:  # Returns once the program is reading its flow.
            process.send_signal(signal.SIGHUP)
            (work / "flow.yaml").rename(work / "slow.yaml")
            pipe.write((work / "slow.yaml").read_text())
        wait_until(lambda: process.poll() or "is reloaded" in (work / "background.log").read_text(), "the reload")
        assert process.poll() is None
        wait_until(lambda: ids(work) == ["1"], "the file")


def test_an_overdue_file_is_reported_until_it_comes(work):
    due = (datetime.now() - timedelta(hours=2)).strftime("%H:%M")
    work.flow(expect=[{"match": "orders-*.csv", "by": due}, {"match": "stock.csv", "by": due, "within": "1h"}])
    work.write("in/stock.csv", "id\n1\n")
    assert re.findall(r"error +test expected a file (\S+),", work.run_once()) == ["orders-*.csv"]
    with operating(work) as run:
        wait_until(lambda: [each["match"] for each in run.flow()["overdue"]] == ["orders-*.csv"], "the alert")
        assert run.metrics()['millrace_expected_file_missing{flow="test",match="orders-*.csv"}'] == 1
        drop(work, "Orders-1.csv", "id\n2\n")
        run.await_flow(overdue=[])


def test_history_is_pruned_but_not_for_a_file_that_is_still_there(work):
    def names_after_a_while():
        time.sleep(0.25)
        work.run_once()
        return [file["name"] for file in work.status()]

    work.flow({"failed": "delete"}, history="200ms")
    for name, content in {"a.json": "[", "b.csv": "id\n1\n", "c.csv": "id\n2\n", "d.csv": "id\n3\n"}.items():
        work.write(f"in/{name}", content)
    work.run_once(status=1)
    (work / "in/b.csv").unlink()
    (work / "in/c.csv").rename(work / "c.csv")
    assert names_after_a_while() == ["b.csv", "c.csv", "d.csv"]
    (work / "c.csv").rename(work / "in/c.csv")
    assert names_after_a_while() == ["c.csv", "d.csv"]
    assert names_after_a_while() == ["c.csv", "d.csv"] and ids(work) == ["1", "2", "3"]


def test_json_logs(work):
    work.flow()
    work.write(os.fsdecode(b'in/a\n"\xff.csv'), "id\n1\n")
    *_, line = map(json.loads, work.millrace("run", "flow.yaml", "--once", "--log-format", "json").stderr.splitlines())
    assert line["level"] == "info" and line["message"].startswith('a\n"\\xff.csv completed: 1 read')
    assert abs(datetime.fromisoformat(line["time"]).timestamp() - time.time()) < 120
    assert json.loads(work.millrace("run", "none.yaml", "--log-format", "json", status=2).stderr)["level"] == "error"


def test_a_node_of_a_cluster_is_paused_and_retries(work, database):
    work.flow({"failed": {"move": "failed"}}, sink="out/${file_stem()}.jsonl", commit="file")
    work.write("in/a.json", '[{"id":1}')
    with operating(work, "flow.yaml", "--state", database.url) as run:
        wait_until(lambda: any("moved_to" in file for file in run.get("files")["files"]), "the failure")
        assert [node["status"] for node in run.get("files")["nodes"]] == ["live"]
        run.post("pause")
        run.await_flow(phase="paused")
        assert [node["status"] for node in run.get("files")["nodes"]] == ["left"]
        work.write("failed/a.json", '[{"id":1}]')
        run.post("retry", id=run.get("files")["files"][0]["id"])
        run.post("resume")
        run.await_flow(files_completed=1)
    assert ids(work, "out/a.jsonl") == [1]
