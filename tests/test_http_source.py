"""The http source, against an API on loopback."""

import itertools
import json
from urllib.parse import parse_qsl, urlsplit

import pytest

from harness import wait_until
from servers.backend import HANG_UP, Backend

ITEMS = [{"id": n} for n in range(7)]


@pytest.fixture
def api():
    with Backend() as backend:
        yield backend


def query(request):
    return dict(parse_qsl(urlsplit(request.path).query))


def flow(work, url, read=None, sections=None, **options):
    work.write("flow.yaml", json.dumps({"source": {"uri": url, "http": {"retry_delay": "1ms", **options}},
                                        "read": read or {"path": "$.items[*]"}, "sink": "out.jsonl",
                                        **(sections or {})}))


def page(start, **more):
    return {"items": ITEMS[start:start + 3], **more}


def by_link(request):
    at = int(query(request).get("at", 0))
    links = '<x?a=1,2>; title="a, b; rel=next"; rel=prev' + (f', <?at={at + 3}>; rel="last next"' if at < 6 else "")
    return 200, page(at), {"link": links}


def by_url(request):
    at = int(query(request).get("at", 0))
    return 200, page(at, next=f"/v2/items?at={at + 3}" if at < 6 else None)


def by_cursor(request):
    at = int(query(request).get("after", "0&= é")[0])
    return 200, page(at, next=f"{at + 3}&= é" if at < 6 else "")


def by_last_id(request):
    at = int(query(request).get("after", -1)) + 1
    return 200, page(at, has_more=at < 6)


def until_missing(request):
    at = 3 * (int(query(request)["p"]) - 1)
    return (200, page(at)) if at < 7 else (404, {"error": "no such page"})


@pytest.mark.parametrize("answer, tail, options, requests", [
    (by_link, "", {}, 3),
    (by_url, "", {"next": "$.next"}, 3),
    (by_cursor, "?size=3", {"next": "next", "cursor": "after"}, 3),
    (by_last_id, "", {"next": "$.items[-1].id", "cursor": "after", "more": "$.has_more"}, 3),
    (lambda request: (200, page(3 * int(query(request)["page[n]"]))), "?page[n]=0", {"page": "page[n]"}, 4),
    (lambda request: (200, page(int(query(request)["skip"])) if query(request)["skip"] != "7" else {}), "",
     {"offset": "skip"}, 4),
    (until_missing, "", {"page": "p", "statuses": {"404": "accept"}}, 4),
])
def test_ways_of_paging(work, api, answer, tail, options, requests):
    api.answer = answer
    flow(work, api.url + "/items" + tail, bearer="s3cret-token", headers={"Accept": "application/json"}, **options)
    for _ in range(2):
        work.run_once()
        assert (work.records(), len(api.requests)) == (ITEMS, requests)
    assert {(r.method, r.headers["Authorization"], r.headers["Accept"]) for r in api.requests} == {
        ("GET", "Bearer s3cret-token", "application/json")}
    assert [(file["name"], file["delivered"]) for file in work.status()][:3] == [
        ("page-000001", 3), ("page-000002", 3), ("page-000003", 1)]


def test_pages_of_csv_with_a_bad_record(work, api):
    pages = {"1": b"id\r\n1\r\nx\r\n", "2": b"id\r\n3\r\n", "3": b"id\r\n"}
    api.answer = lambda request: (200, pages[query(request)["p"]])
    flow(work, api.url, {"format": "csv", "types": {"id": "integer"}}, page="p")
    work.run_once(status=3)
    assert work.records() == [{"id": 1}, {"id": 3}]
    assert [reject["raw"] for reject in work.rejects("page-000001")] == ["x"]


@pytest.mark.parametrize("fault, words", [
    (503, "status 503"), (401, "status 401"), (410, "status 410"), (HANG_UP, "cannot GET"),
    ((200, b'{"items": [{"id": 3}, {"id": 4,}]}'), "not valid JSON"), ((200, b"<html>Log in</html>"), "a page of"),
    ((200, page(3, next="http://127.0.0.1:{other}/")), "the flow reads only"),
    ((200, page(3, next="/v2/items?at=3")), "in a circle"), ((200, page(3, next={"a": 1})), "cannot read next"),
    ((200, page(3, padding="x" * 5000)), "max_page"),
    ((200, {"ok": False, "error": "quota exceeded"}), "quota exceeded"),
    ((200, page(3, more=True)), "there is more, but not where"),
], ids=range(12))
def test_a_page_that_cannot_be_had_is_not_skipped(work, api, fault, words):
    with Backend() as other:
        if isinstance(fault, tuple) and isinstance(fault[1], dict):
            fault = 200, json.dumps(fault[1]).replace("{other}", str(other.server_port)).encode()
        api.answer = lambda request: fault if "at=3" in request.path else by_url(request)
        flow(work, api.url + "/items", next="$.next", more="$.more", retries=1, max_page="4KiB")
        assert words in work.run_once(status=1)
        assert (work.records(), other.requests) == (ITEMS[:3], [])
    api.answer, api.requests = by_url, []
    work.run_once()
    assert (work.records(), len(api.requests)) == (ITEMS, 2)


@pytest.mark.parametrize("commit, ids", [("file", range(7)), ("stream", [0, 1, 2, 3, 5, 6])])
def test_a_page_that_fails_its_check_loses_no_good_record(work, api, commit, ids):
    api.answer = by_link
    flow(work, api.url, sections={"steps": [{"validate": ["id != 4"]}], "max_rejects": 0, "commit": commit})
    assert "more than max_rejects" in work.run_once(status=1)
    flow(work, api.url, sections={"commit": commit})
    work.run_once()
    assert [record["id"] for record in work.records()] == list(ids)


def test_a_server_that_ignores_the_parameter(work, api):
    api.answer = lambda request: (200, page(0))
    flow(work, api.url, page="p")
    assert "in a circle" in work.run_once(status=1)
    assert work.records() == ITEMS[:3]


def test_an_odd_last_page_is_quoted(work, api):
    api.answer = lambda request: (200, page(0) if query(request)["p"] == "1" else {"error": "no such page"})
    flow(work, api.url, page="p")
    assert "no such page" in work.run_once()
    assert work.records() == ITEMS[:3]


def test_a_slip_in_next_is_not_silent(work, api):
    api.answer = by_url
    flow(work, api.url, next="$.nxt")
    assert "has nothing at next" in work.run_once()


def test_a_key_in_a_link_is_not_saved_and_may_change(work, api):
    def answer(request):
        asked = query(request)
        if asked["api_key"] == "old-k3y" and "at" in asked:
            return 401
        return 200, page(int(asked.get("at", 0)), next=None if "at" in asked else f"?at=3&api_key={asked['api_key']}")

    api.answer = answer
    flow(work, api.url + "/?api_key=old-k3y", next="$.next")
    assert "old-k3y" not in work.run_once(status=1)
    assert not any(b"old-k3y" in path.read_bytes() for path in (work / ".millrace").rglob("*") if path.is_file())
    flow(work, api.url + "/?api_key=new-k3y", next="$.next")
    work.run_once()
    assert work.records() == ITEMS[:6]


def test_another_query_starts_again_and_so_does_a_poll(work, api):
    api.answer = by_link
    for day in "12":
        flow(work, f"{api.url}/?day={day}")
        work.run_once()
    assert work.records() == ITEMS * 2
    flow(work, f"{api.url}/?day=2", poll="1ms")
    work.run_once()
    assert work.records() == ITEMS * 3
    with work.running("run", "flow.yaml") as process:
        wait_until(lambda: len(api.requests) > 15, "two more rounds")
        process.terminate()
        assert process.wait(60) == 0
    assert work.records()[:28] == ITEMS * 4


def test_kills_lose_and_repeat_nothing_although_pages_change(work, api):
    serial = itertools.count()

    def answer(request):
        at, salt = int(query(request).get("at", 0)), next(serial)
        end = min(at + 9000 + 700 * (salt % 5), 200_000)  # More than a batch, and never cut the same way twice.
        items = ",".join(f'{{"id":{n}}}' for n in range(at, end))
        return 200, f'{{"salt":{salt},"items":[{items}],"next":{end if end < 200_000 else "null"}}}'.encode()

    api.answer = answer
    flow(work, api.url, sections={"checkpoint": "0s"}, next="$.next", cursor="at")
    assert work.kill_repeatedly("run", "flow.yaml", "--once", progress=lambda: work.size("out.jsonl"),
                                step=400_000) >= 3
    assert (work / "out.jsonl").read_text() == "".join(f'{{"id":{n}}}\n' for n in range(200_000))


def test_groups_span_pages_through_kills(work, api):
    def answer(request):
        at = int(query(request)["skip"])
        return 200, {"items": [{"k": n % 7, "n": n} for n in range(at, min(at + 1000, 42_000))]}

    api.answer = answer
    flow(work, api.url, offset="skip",
         sections={"checkpoint": "0s", "steps": [{"group": {"by": "k", "count": 400, "within": "flow"}}]})
    assert work.kill_repeatedly("run", "flow.yaml", "--once", progress=lambda: len(api.requests), step=8) >= 2
    assert [[record["n"] for record in group["records"]] for group in work.records()] == [
        list(range(start + k, start + 2800, 7)) for start in range(0, 42_000, 2800) for k in range(7)]


def test_check(work, api):
    api.answer = by_link
    flow(work, api.url)
    work.millrace("check", "flow.yaml")
    assert api.requests == []
    work.millrace("check", "flow.yaml", "--connect")
    api.answer = lambda request: 403
    assert "status 403" in work.millrace("check", "flow.yaml", "--connect", status=1).stdout
    flow(work, api.url + "/${id}", cursor="c", more="$..x", poll="0s")
    report = work.millrace("check", "flow.yaml", status=2).stderr
    for words in ["no record for an expression", "add next", "must name one value", "poll cannot be 0s"]:
        assert words in report
