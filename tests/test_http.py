"""HTTP as a sink and as a step, against a server on loopback."""

import itertools
import json
import signal
import socket
import threading
import time
from email.utils import formatdate
from urllib.parse import unquote

import pytest

from harness import wait_until
from servers.backend import HANG_UP, Backend
from servers.server import make_certificate


@pytest.fixture
def backend():
    with Backend() as server:
        yield server


def write_ids(work, count, name="a.jsonl"):
    work.write(f"in/{name}", "".join(f'{{"id":{n}}}\n' for n in range(1, count + 1)))


def sink(work, backend, path="/", steps=None, **options):
    work.flow(steps=steps, sink={"http": {"url": backend.url + path, "retry_delay": "5ms", **options}})


def step(work, backend, path="/", **options):
    work.flow(steps=[{"http": {"url": backend.url + path, "retry_delay": "5ms", **options}}])


def sent_ids(backend):
    return [request.json["id"] for request in backend.requests]


def in_turn(*replies):
    """Gives these replies, and then 200."""
    queue = itertools.chain(replies, itertools.repeat(200))
    return lambda request: next(queue)


def test_one_in_flight_keeps_the_order_of_the_file_on_one_connection(work, backend):
    write_ids(work, 300)
    sink(work, backend, "/orders")
    work.millrace("run", "flow.yaml", "--once", "--threads", "4")
    assert sent_ids(backend) == list(range(1, 301))
    assert len({request.connection for request in backend.requests}) == 1
    first = backend.requests[0]
    assert (first.method, first.path, first.body) == ("POST", "/orders", b'{"id":1}')
    assert first.headers["Content-Type"] == "application/json"
    assert work.status()[0]["delivered"] == 300


@pytest.mark.parametrize("shape", ["one file", "a file for each record", "one exploded record", "chunks"])
def test_as_many_are_in_flight_as_were_asked_for(work, backend, shape):
    def answer(request):
        wait_until(lambda: len(backend.requests) >= 8, "eight requests at once")
        return 200

    backend.answer = answer
    options = {}
    if shape == "one file":
        write_ids(work, 64)
    elif shape == "a file for each record":
        for n in range(64):
            write_ids(work, 1, f"{n}.jsonl")
    elif shape == "chunks":
        write_ids(work, 640)
        options = {"chunk": 10}
    else:
        work.write("in/a.jsonl", json.dumps({"items": [0] * 64}))
        options = {"steps": [{"js": {"chunk": 1, "script": "return records[0].items"}}]}
    sink(work, backend, concurrency=8, retries=0, **options)
    work.run_once()
    assert len({request.key for request in backend.requests}) == len(backend.requests) == 64
    assert len({request.connection for request in backend.requests}) == 8


def test_responses_are_committed_in_the_order_of_the_file(work, backend):
    def answer(request):
        time.sleep(0.02 * (request.json["id"] % 17 == 1))
        return 201, {"twice": 2 * request.json["id"]}

    backend.answer = answer
    write_ids(work, 400)
    step(work, backend, concurrency=16, into="reply")
    work.run_once()
    assert work.records() == [{"id": n, "reply": {"status": 201, "body": {"twice": 2 * n}}} for n in range(1, 401)]


@pytest.mark.parametrize("options, bodies", [
    ({"chunk": 2}, [b'[{"a":"x\\ny","b":1.50},{"a":"z","b":2}]', b'[{"a":"w","b":3}]']),
    ({"chunk": 3, "format": "jsonl", "body": {"n": "b"}}, [b'{"n":1.50}\n{"n":2}\n{"n":3}\n']),
    ({"chunk": 2, "format": "csv"}, [b'a,b\n"x\ny",1.50\nz,2\n', b"a,b\nw,3\n"]),
    ({"format": "text", "body": "a"}, [b"x\ny", b"z", b"w"]),
    ({"method": "delete"}, [b"", b"", b""]),
])
def test_bodies(work, backend, options, bodies):
    work.write("in/a.jsonl", '{"a":"x\\ny","b":1.50}\n{"a":"z","b":2}\n{"a":"w","b":3}\n')
    sink(work, backend, **options)
    work.run_once()
    assert [request.body for request in backend.requests] == bodies


def test_a_chunk_is_cut_where_its_url_changes(work, backend):
    work.write("in/a.csv", "shop,id\na,1\na,2\nb,3\nb,4\nb,5\n")
    sink(work, backend, "/${shop}", chunk=4, body="id")
    work.run_once()
    assert [(r.path, r.json) for r in backend.requests] == [("/a", ["1", "2"]), ("/b", ["3", "4"]), ("/b", ["5"])]


def test_values_in_urls_and_headers_stay_values(work, backend):
    awkward = "a/b?c=d&e#f é%20"
    records = [{"p": awkward, "h": "fine"}, {"p": "..", "h": "fine"}, {"h": "fine"}, {"p": "x", "h": "a\r\nX-More: b"}]
    work.write("in/a.jsonl", "".join(json.dumps(record) + "\n" for record in records))
    sink(work, backend, "/items/${p}?q=${p}", headers={"X-Note": "is ${h}"})
    work.run_once(status=3)
    [request] = backend.requests
    path, query = request.path.split("?")
    assert [unquote(part) for part in path.split("/")] == ["", "items", awkward]
    assert "&" not in query and unquote(query) == "q=" + awkward
    assert request.headers["X-Note"] == "is fine"
    reasons = [(reject["record"], reject["reason"]) for reject in work.rejects("a.jsonl")]
    assert [number for number, _ in reasons] == [2, 3, 4]
    assert "url" in reasons[0][1] and "header X-Note" in reasons[2][1]


@pytest.mark.parametrize("use, stage", [(sink, "sink"), (step, "step")])
@pytest.mark.parametrize("concurrency", [1, 4])
def test_a_4xx_rejects_its_record_alone(work, backend, use, stage, concurrency):
    backend.answer = lambda request: (422, b"no such customer") if request.json["id"] == 20 else 200
    write_ids(work, 40)
    use(work, backend, concurrency=concurrency)
    work.run_once(status=3)
    [reject] = work.rejects("a.jsonl")
    assert (reject["record"], reject["stage"], reject["raw"]) == (20, stage, '{"id":20}')
    assert "status 422: no such customer" in reject["reason"]
    assert sorted(sent_ids(backend)) == list(range(1, 41))
    assert (work.status()[0]["delivered"], work.status()[0]["rejected"]) == (39, 1)


def test_a_4xx_rejects_all_of_its_chunk(work, backend):
    backend.answer = in_turn(200, 400)
    write_ids(work, 7)
    sink(work, backend, chunk=3)
    work.run_once(status=3)
    assert [reject["record"] for reject in work.rejects("a.jsonl")] == [4, 5, 6]


@pytest.mark.parametrize("reply, attempts", [(401, 1), (403, 1), ((308, b"", {"Location": "/new"}), 1), (500, 3),
                                             (429, 3), (HANG_UP, 3)])
def test_an_outage_or_a_refused_login_leaves_the_file_for_later(work, backend, reply, attempts):
    backend.answer = lambda request: reply
    write_ids(work, 3)
    work.flow(source={"failed": {"move": "failed"}, "done": {"move": "done"}},
              sink={"http": {"url": backend.url, "retries": 2, "retry_delay": "5ms"}})
    assert f"cannot POST {backend.url}" in work.run_once(status=1)
    assert set(sent_ids(backend)) == {1} and len(backend.requests) == attempts
    assert work.names("in") == ["a.jsonl"] and not work.rejects("a.jsonl")

    backend.answer = lambda request: 200
    work.run_once()
    assert sent_ids(backend)[attempts:] == [1, 2, 3]
    assert len({request.key for request in backend.requests}) == 3


def test_a_server_that_is_not_there(work):
    write_ids(work, 1)
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        work.flow(sink={"http": {"url": f"http://127.0.0.1:{bound.getsockname()[1]}/", "retries": 0}})
        assert "that the server is up" in work.run_once(status=1)


def test_a_watching_flow_goes_on_after_a_pause(work, backend):
    backend.answer = in_turn(200, 401)
    write_ids(work, 50)
    step(work, backend, concurrency=4)
    with work.running("run", "flow.yaml"):
        wait_until(lambda: work.size("out.jsonl") and (work / "out.jsonl").read_text().count("\n") >= 50, "all records")
    assert [record["id"] for record in work.records()] == list(range(1, 51))


def test_statuses_can_be_given_other_meanings(work, backend):
    backend.answer = in_turn(404, 500, 409)
    write_ids(work, 3)
    step(work, backend, statuses={"404": "accept", "500": "reject", "409": "retry"})
    work.run_once(status=3)
    assert sent_ids(backend) == [1, 2, 3, 3]
    assert [(record["id"], record["response"]["status"]) for record in work.records()] == [(1, 404), (3, 200)]


def test_retries_back_off_and_repeat_the_request(work, backend):
    backend.answer = in_turn(503, 408, 502)
    write_ids(work, 1)
    sink(work, backend, retry_delay="40ms")
    work.run_once()
    assert len({(request.key, request.body) for request in backend.requests}) == 1
    gaps = [after.time - before.time for before, after in itertools.pairwise(backend.requests)]
    assert all(gap >= least for gap, least in zip(gaps, [0.04, 0.08, 0.16], strict=True))


@pytest.mark.parametrize("spell", [lambda: "1", lambda: formatdate(time.time() + 2, usegmt=True)])
def test_retry_after_holds_back_every_request(work, backend, spell):
    backend.answer = lambda request: (429, b"", {"Retry-After": spell()}) if len(backend.requests) == 1 else 200
    write_ids(work, 2)
    sink(work, backend, concurrency=4, rate="2/s")
    work.run_once()
    assert len(backend.requests) == 3
    assert backend.requests[1].time - backend.requests[0].time >= 1


def test_a_request_that_times_out_is_sent_again(work, backend):
    def answer(request):
        wait_until(lambda: len(backend.requests) > 1, "the second attempt")
        return 200

    backend.answer = answer
    write_ids(work, 1)
    sink(work, backend, timeout="300ms")
    assert "timed out" in work.run_once()
    assert len({request.key for request in backend.requests}) == 1


def test_the_rate_holds_for_all_workers_together(work, backend):
    write_ids(work, 51)
    sink(work, backend, concurrency=8, rate="6000/m")
    started = time.monotonic()
    work.run_once()
    assert backend.requests[-1].time - started >= 0.49


@pytest.mark.parametrize("login, name, header", [
    ({"bearer": "${env:SECRET}"}, "Authorization", "Bearer hunter-two"),
    ({"user": "ada", "password": "${env:SECRET}"}, "Authorization", "Basic YWRhOmh1bnRlci10d28="),
    ({"headers": {"Authorization": "Token ${env:SECRET}"}}, "Authorization", "Token hunter-two"),
    ({"headers": {"X-Api-Key": "${env:SECRET}"}}, "X-Api-Key", "hunter-two"),
])
def test_credentials_reach_the_server_and_nothing_else(work, backend, login, name, header):
    secrets = [header.split()[-1], "the-token-of-a-webhook", "in-the-query"]
    backend.answer = in_turn((503, secrets[0].encode()), (400, header.encode()))
    write_ids(work, 1)
    sink(work, backend, "/hooks/${env:HOOK}?key=in-the-query", **login)
    log = work.run_once(status=3, env={"SECRET": "hunter-two", "HOOK": secrets[1]})
    assert backend.requests[0].headers[name] == header and secrets[1] in backend.requests[0].path
    assert "/hooks/***: status 503: ***" in log and "status 400" in work.rejects("a.jsonl")[0]["reason"]
    kept = [path.read_text("latin-1") for path in work.root.rglob("*") if path.is_file() and path.name != "flow.yaml"]
    assert not any(secret in text for secret in secrets for text in [log, *kept])


@pytest.mark.parametrize("name, trusted, works", [("IP:127.0.0.1", True, True), ("IP:127.0.0.1", False, False),
                                                  ("DNS:other.test", True, False)])
def test_certificates_are_verified(work, name, trusted, works):
    make_certificate(work.root, "ca", name)
    write_ids(work, 3)
    with Backend(work / "ca.pem", work / "ca.key") as server:
        sink(work, server, **({"ca_file": "ca.pem"} if trusted else {}))
        log = work.run_once(status=0 if works else 1)
    assert sent_ids(server) == ([1, 2, 3] if works else [])
    assert works or "certificate" in log


def test_what_a_step_makes_of_responses(work, backend):
    as_json = {"Content-Type": "application/problem+json"}
    backend.answer = in_turn((200, b"[1.50]", as_json), (200, b"[1.50]"), (200, b"\xff"), 204, (200, b"{", as_json),
                             (200, b"x" * 2000))
    work.write("in/a.txt", "a\nb\nc\nd\ne\nf\n")
    step(work, backend, max_response="1KiB")
    work.run_once(status=3)
    assert [(r["record"], r["response"]["body"]) for r in work.records()] == [
        ("a", [1.5]), ("b", "[1.50]"), ("c", "/w=="), ("d", None)]
    assert [reject["raw"] for reject in work.rejects("a.txt")] == ["e", "f"]
    assert "max_response" in work.rejects("a.txt")[1]["reason"]


def test_the_array_that_answers_a_chunk_is_shared_out(work, backend):
    backend.answer = in_turn((200, ["a", "b"]), (200, ["short"]), (200, {"ok": True}))
    write_ids(work, 6)
    step(work, backend, chunk=2)
    work.run_once(status=3)
    assert [(r["id"], r["response"]["body"]) for r in work.records()] == [
        (1, "a"), (2, "b"), (5, {"ok": True}), (6, {"ok": True})]
    assert "an array of 1 for 2 records" in work.rejects("a.jsonl")[0]["reason"]


@pytest.mark.parametrize("chunk", [{}, {"chunk": 7}])
def test_kills_repeat_requests_only_under_their_keys(work, backend, chunk):
    def answer(request):
        time.sleep(0.002)
        return 200

    backend.answer = answer
    requests = 1500
    count = requests * chunk.get("chunk", 1)
    write_ids(work, count)
    work.flow(steps=[{"http": {"url": backend.url, "concurrency": 4, **chunk}}], checkpoint={"every": "10ms"})
    kills = work.kill_repeatedly("run", "flow.yaml", "--once", step=300,
                                 progress=lambda: len({request.key for request in backend.requests[:]}))
    assert kills >= 2 and len(backend.requests) > requests
    assert len({(r.key, r.body) for r in backend.requests}) == len({r.key for r in backend.requests}) == requests
    assert [record["id"] for record in work.records()] == list(range(1, count + 1))


def test_keys_differ_between_sinks_and_between_deliveries_of_a_file(work, backend):
    work.flow(source={"done": "delete"}, steps=[{"http": backend.url}], sink={"http": backend.url})
    for _ in range(2):
        write_ids(work, 2)
        work.run_once()
    assert len({request.key for request in backend.requests}) == len(backend.requests) == 8


def test_a_kill_before_the_first_commit_changes_no_key(work, backend):
    killed = threading.Event()
    backend.answer = lambda request: 200 if len(backend.requests) < 3 or killed.wait(30) else 500
    write_ids(work, 5)
    sink(work, backend)
    with work.running("run", "flow.yaml"):
        wait_until(lambda: len(backend.requests) == 3, "the third request")
    killed.set()
    work.run_once()
    assert sent_ids(backend) == [1, 2, 3, 1, 2, 3, 4, 5]
    keys = [request.key for request in backend.requests]
    assert keys[:3] == keys[3:6] and len(set(keys)) == 5


def test_a_chunk_with_other_records_gets_another_key(work, backend):
    write_ids(work, 3)
    with Backend() as gate:
        gate.answer, backend.answer = in_turn(200, 409), in_turn(401)
        sink(work, backend, steps=[{"http": gate.url}], chunk=3, body="id")
        work.run_once(status=1)
        work.run_once()
    first, second = backend.requests
    assert (first.json, second.json) == ([1, 3], [1, 2, 3]) and first.key != second.key


def test_a_finished_file_can_be_announced(work, backend):
    backend.answer = in_turn(401)
    write_ids(work, 32)
    work.flow(on_complete={"sink": {"http": backend.url}})
    work.run_once(status=1)
    work.run_once()
    assert [(request.json["file"], request.json["delivered"]) for request in backend.requests] == [("a.jsonl", 32)] * 2
    assert backend.requests[0].key == backend.requests[1].key and len(work.records()) == 32


@pytest.mark.parametrize("steps, requests", [([{"explode": "items"}, {"chunk": 5}], 120),
                                             ([{"aggregate": {"every": 16, "compute": {"n": "count()"}}}], 13)])
def test_rows_that_look_alike_and_were_held_back_have_keys_of_their_own(work, backend, steps, requests):
    work.write("in/a.jsonl", '{"items":[0,0,0]}\n' * 200)
    sink(work, backend, steps=steps, concurrency=4)
    backend.answer = in_turn(*[200] * (requests // 2), 401)
    work.run_once(status=1)
    work.run_once()
    assert len({request.key for request in backend.requests}) == requests < len(backend.requests)


def test_a_flow_can_bring_its_own_key(work, backend):
    write_ids(work, 2)
    sink(work, backend, headers={"idempotency-key": "order-${id}"})
    work.run_once()
    assert [request.headers.get_all("Idempotency-Key") for request in backend.requests] == [["order-1"], ["order-2"]]


def test_sigterm_cuts_a_long_wait_short(work, backend):
    backend.answer = in_turn((503, b"", {"Retry-After": "600"}))
    write_ids(work, 2)
    sink(work, backend)
    with work.running("run", "flow.yaml") as process:
        wait_until(lambda: "retry 1" in (work / "background.log").read_text(), "the wait")
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0
    work.run_once()
    assert sent_ids(backend) == [1, 1, 2]


@pytest.mark.parametrize("options, message", [
    ({"url": "ftp://127.0.0.1/"}, "must start with https://"),
    ({"url": "http://127.0.0.1${id}/"}, "cannot choose the host"),
    ({"url": "http://127.0.0.1/a b"}, "%20"),
    ({"concurrency": 0}, "from 1 to 256"),
    ({"ca_file": "missing.pem"}, "cannot read"),
    ({"rate": "100"}, "100/s"),
    ({"headers": {"X Y": "z"}}, "cannot be the name of a header"),
    ({"bearer": "token", "user": "ada"}, "one way to log in"),
    ({"statuses": {"404": "acept"}}, "did you mean accept?"),
    ({"method": "GET", "chunk": 2}, "no body"),
])
def test_check_names_mistakes(work, options, message):
    work.flow(sink={"http": {"url": "http://127.0.0.1/", **options}})
    done = work.millrace("check", "flow.yaml", status=2)
    assert message in done.stdout + done.stderr
