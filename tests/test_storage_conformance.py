"""What src/storage/storage.h promises, held against every storage on its real server."""

import time

import pytest

from harness import wait_until
from servers.fixtures import on_servers
from storage_driver import BIG, MB, MEDIUM, Fault, fault, same

CUTS = 8  # How many places in a conversation are tried.

ODD_NAMES = ["sp ace é 日.csv", " leading", "-rf", "a+b=c&d", "100%", "%2e%2e%2fup", "%41", "it's;$(touch x)`y`", "a#b",
             "what?", "*", "[a]", 'quo"te', "<a>|b", "a:b", "back\\slash", "..\\up", "~", "a -> b", "tab\there",
             "two\r\nDELE keep"]


# Looking and reading


@on_servers()
def test_list_and_stat_agree(site):
    site.put("a.csv", b"12345")
    site.put(".hidden", b"")
    site.put("sub/b.csv", b"1")
    storage = site.driver()
    listing = storage.list()
    assert {name: entry.kind for name, entry in listing.items()} == {"a.csv": "file", ".hidden": "file",
                                                                     "sub": "folder"}
    assert listing["a.csv"] == storage.stat("a.csv")
    assert listing["a.csv"].size == 5
    assert abs(listing["a.csv"].modified - time.time()) < 120
    assert storage.stat("sub").kind == "folder"
    assert list(storage.list("sub")) == ["b.csv"]


@on_servers()
def test_a_long_listing_is_whole(site):
    names = {f"{number:04}-{'x' * 60}" for number in range(site.server.page_size + 50)}
    for name in names:
        site.put(name, b"")
    assert set(site.driver().list()) == names


@on_servers()
def test_what_is_missing_is_not_found(site):
    storage = site.driver()
    assert storage.list() == {}
    assert storage.stat("nothing") is None
    assert storage.stat("no/thing") is None
    with fault("not_found", "nothing"):
        storage.download("nothing")
    with fault("not_found"):
        storage.call("move", "nothing", "else")
    if site.server.has_folders:
        with fault("not_found", "nothing"):
            storage.list("nothing")
    storage.call("remove", "nothing")


@on_servers()
def test_a_read_starts_at_any_byte(site):
    site.put("file", MEDIUM)
    site.put("empty", b"")
    storage = site.driver()
    for offset in 0, 1, MB + 1, len(MEDIUM) - 1, len(MEDIUM):
        assert same(storage.download("file", offset), MEDIUM[offset:]), offset
    assert storage.download("empty") == b""


@on_servers(files_grow=True)
def test_a_read_takes_in_what_was_added_meanwhile(site):
    site.put("log", b"one\n")
    storage = site.driver()
    storage.call("open", "log", 0)
    assert storage.read("log", 4) == b"one\n"
    site.server.append(site.path("log"), b"two\n")
    assert storage.read("log") == b"two\n"


@on_servers()
def test_a_read_can_be_left_half_way(site):
    site.put("big", BIG)
    site.put("small", b"small")
    storage = site.driver()
    storage.call("open", "big", 0)
    assert same(storage.read("big", MB), BIG[:MB])
    storage.call("close", "big")
    assert storage.download("small") == b"small"
    storage.call("move", "big", "moved")
    assert site.names() == ["moved", "small"]


# Writing


@on_servers()
def test_create_never_replaces(site):
    storage = site.driver()
    storage.call("create", "lock", storage.local(b"mine"))
    with fault("exists"):
        storage.call("create", "lock", storage.local(b"theirs"))
    assert site.get("lock") == b"mine"


@on_servers(exclusive_create=True)
def test_one_of_many_creates_a_name(site):
    storage = site.driver()
    for name in "abcde":
        assert sorted(storage.call("at_once", 4, "create", name, storage.local(b""))) == ["exists"] * 3 + ["ok"]


@on_servers()
def test_continuing_from_nothing_makes_or_empties(site):
    storage = site.driver()
    for content in MEDIUM, b"short", b"":
        storage.call("continue", "file", storage.local(content), 0)
        assert same(site.get("file"), content)


@on_servers(appends=True)
def test_an_append_can_be_repeated(site):
    storage = site.driver()
    storage.call("append_at", "new/out", storage.local(b"one\n"), 0)
    storage.call("append_at", "new/out", storage.local(b"tw"), 4)  # As a crash would leave the next.
    for _ in range(2):
        storage.call("append_at", "new/out", storage.local(b"two\n"), 4)
    storage.call("continue", "new/out", storage.local(b"three\n"), 8)
    assert site.get("new/out") == b"one\ntwo\nthree\n"
    with fault("corrupt", "14 bytes"):
        storage.call("append_at", "new/out", storage.local(b"four\n"), 20)


@on_servers(appends=False)
def test_an_append_that_cannot_be_done_is_refused(site):
    site.put("out", b"one\n")
    storage = site.driver()
    with fault("denied", "append"):
        storage.call("append_at", "out", storage.local(b"two\n"), 4)
    assert site.names() == ["out"] and site.get("out") == b"one\n"


@on_servers()
def test_a_whole_file_appears_once_and_never_replaces(site):
    storage = site.driver()
    for name, content in ("big", BIG), ("empty", b""):
        storage.call("put_whole", name, storage.local(content), "first")
        with fault("exists"):
            storage.call("put_whole", name, storage.local(b"other"), "second")
        assert same(site.get(name), content)
    assert [name for name in site.names() if "second" not in name] == ["big", "empty"]


@on_servers()
def test_rename_never_replaces(site):
    site.put("a", b"a")
    site.put("b", b"b")
    storage = site.driver()
    with fault("exists"):
        storage.call("rename", "a", "b")
    assert (site.get("a"), site.get("b")) == (b"a", b"b")


@on_servers()
def test_a_move_makes_folders_and_finds_a_free_name(site):
    storage = site.driver()
    for content in b"first", b"second":
        site.put("a.csv", content)
        storage.call("move", "a.csv", "done/2025/a.csv")
    assert site.names() == ["done/2025/a.2.csv", "done/2025/a.csv"]
    assert site.get("done/2025/a.2.csv") == b"second"


@on_servers()
def test_a_move_crosses_storages(site):
    storage = site.driver()
    outgoing, incoming = storage.local(MEDIUM), site.scratch / "back/file"
    storage.call("move", outgoing, "there/file")
    assert site.names() == ["there/file"] and not outgoing.exists()
    storage.call("move", "there/file", incoming)
    assert site.names() == [] and same(incoming.read_bytes(), MEDIUM)


@on_servers(has_folders=True)
def test_folders_are_made_with_their_parents(site):
    site.put("file", b"")
    storage = site.driver()
    assert storage.call("at_once", 3, "make_folder", "a/b/c") == ["ok"] * 3
    assert storage.stat("a/b/c").kind == "folder"
    with fault("unavailable", "file"):
        storage.call("make_folder", "file")


@on_servers(sets_times=True)
def test_a_time_can_be_set(site):
    storage = site.driver()
    storage.call("create", "file", storage.local(b"x"))  # Only its owner may.
    storage.call("touch", "file", 1_700_000_040)
    assert storage.stat("file").modified == 1_700_000_040


@on_servers()
def test_a_name_is_only_ever_a_name(site):
    site.put("keep", b"keep")
    storage = site.driver(retries=0)
    names = [name for name in ODD_NAMES if not set(name) & set(site.server.respelled_characters)]
    possible = [name for name in names if not any(bad in name for bad in site.server.bad_characters)]
    for name in possible:
        site.put(f"in/{name}", name.encode())
    assert sorted(storage.list("in")) == sorted(possible)
    for name in possible:
        assert storage.download(f"in/{name}") == name.encode()
        storage.call("move", f"in/{name}", f"done/{name}")
        storage.call("put_whole", f"in/{name}", storage.local(b"new"), "token")
        assert (site.get(f"done/{name}"), site.get(f"in/{name}")) == (name.encode(), b"new")
        storage.call("remove", f"in/{name}")
    for name in set(names) - set(possible):
        with pytest.raises(Fault):
            storage.call("create", f"in/{name}", storage.local(b"new"))
    assert site.names() == sorted(["keep", *(f"done/{name}" for name in possible)])


@on_servers()
def test_a_probe_tries_everything_and_leaves_nothing(site):
    site.put("a.csv", b"1")
    tried = site.driver().probe()
    assert tried == dict.fromkeys(["log in"] * site.server.remote + ["list", "read", "create", "rename", "remove"], "")
    assert site.names() == ["a.csv"]


# Logins and connections


@on_servers(remote=True)
def test_a_refused_login_is_not_tried_again(site):
    if wrong := site.server.wrong_login():
        storage = site.driver(**wrong)
        with fault("denied") as refusal:
            storage.list()
        assert "retry" not in storage.log
        assert wrong.get("password", "no password") not in str(refusal.value)
        assert list(storage.probe()) == ["log in"]


@on_servers(remote=True)
def test_connections_are_few_and_reused(site):
    site.put("file", b"x")
    storage = site.driver(connections=2)
    for _ in range(3):
        assert storage.call("at_once", 8, "stat", "file") == ["ok"] * 8
    assert 1 <= site.logins <= 2


@on_servers(remote=True)
def test_more_readers_than_connections_all_finish(site):
    storage = site.driver(connections=2)
    for name in "abc":
        site.put(name, BIG[:8 * MB])
        storage.call("open", name, 0)
        assert same(storage.read(name, MB), BIG[:MB])
    for name in "abc":
        assert same(storage.read(name), BIG[MB:8 * MB])


@on_servers(remote=True)
def test_a_connection_dropped_while_idle_costs_no_retry(site):
    site.put("file", b"x")
    storage = site.driver(retries=0)
    for _ in range(2):
        assert storage.stat("file").size == 1
        site.link.cut_all()


@on_servers(remote=True)
def test_retries_run_out_and_the_storage_recovers(site):
    site.put("file", b"x")
    storage = site.driver(retries=2)
    site.link.refusing = True
    with fault("unavailable", str(site.port)):
        storage.stat("file")
    assert "retry 2 of 2 in 20" in storage.log
    site.link.refusing = False
    assert storage.stat("file").size == 1


@on_servers(remote=True)
def test_a_cut_is_never_taken_for_a_refusal_or_for_a_missing_file(site):
    site.put("file", b"content")

    def look():
        storage = site.driver()
        assert list(storage.list()) == ["file"]
        assert storage.download("file") == b"content"
        storage.kill()

    look()
    replies = site.link.passed["down"]
    for part in range(CUTS):
        site.link.cut_after(replies * part // CUTS)
        look()
    assert site.link.faults >= CUTS - 1


@on_servers(remote=True)
def test_a_silent_server_times_out(site):
    site.link.stall_after(0)
    with fault("unavailable"):
        site.driver(timeout="300ms", retries=0).list()


# Broken transfers


@on_servers(remote=True)
def test_a_cut_read_goes_on_at_the_byte(site):
    site.put("big", BIG)
    storage = site.driver(retries=1)  # Fewer than the cuts, since progress starts the count again.
    site.link.cut_after(6 * MB + 1, repeat=True)  # So a read that starts over never ends.
    assert same(storage.download("big"), BIG)
    assert site.link.faults >= 4


@on_servers(remote=True)
def test_a_cut_read_does_not_download_again_what_was_read(site):
    site.put("big", BIG)
    storage = site.driver()
    storage.call("open", "big", 0)
    # A cut also loses what is in the sockets' buffers, so it comes only once the reader is known to have 5 MB.
    site.link.stall_after(5 * MB + MB // 2)
    start = storage.read("big", 5 * MB)
    wait_until(lambda: site.link.faults, "the stall")
    before = site.link.passed["down"]
    site.link.cut_all()
    rest = storage.read("big")
    assert same(start + rest, BIG)
    assert site.link.passed["down"] - before < 1.02 * len(rest)


@on_servers(remote=True)
def test_a_stalled_read_goes_on_at_the_byte(site):
    site.put("file", MEDIUM)
    storage = site.driver(timeout="1s")
    site.link.stall_after(2 * MB)
    assert same(storage.download("file"), MEDIUM)
    assert site.link.faults == 1


@on_servers(remote=True)
def test_a_read_from_an_offset_downloads_only_the_rest(site):
    site.put("big", BIG)
    assert same(site.driver().download("big", 22 * MB), BIG[22 * MB:])
    assert site.link.passed["down"] < 3 * MB


@on_servers(remote=True)
@pytest.mark.parametrize("change", ["replaced", "grown_anew", "shrunk", "removed"])
def test_a_read_does_not_go_on_in_another_file(site, change):
    site.put("big", BIG)
    storage = site.driver(retries=1000, retry_delay="20ms")
    storage.call("open", "big", 0)
    site.link.stall_after(6 * MB)
    storage.send("read", "big", site.scratch / "read", len(BIG))
    wait_until(lambda: site.link.faults, "the stall")
    site.remove("big")
    if change != "removed":
        site.put("big", {"replaced": BIG[::-1], "grown_anew": b"x" + BIG, "shrunk": BIG[:12 * MB]}[change])
    site.link.cut_all()
    with fault("changed"):
        storage.result()
    assert BIG.startswith((site.scratch / "read").read_bytes())


@on_servers(remote=True, resumes_uploads=True)
def test_a_cut_upload_goes_on(site):
    storage = site.driver()
    site.link.cut_after(10 * MB + 1, "up", repeat=True)
    storage.call("put_whole", "big", storage.local(BIG), "token")
    assert site.link.faults >= 2
    assert site.names() == ["big"] and same(site.get("big"), BIG)


@on_servers(remote=True)
def test_an_upload_is_unseen_until_whole_and_survives_a_kill(site):
    first = site.driver()
    source = first.local(BIG)
    site.link.stall_after(20 * MB, "up")
    first.send("put_whole", "big", source, "token")
    wait_until(lambda: site.link.faults, "the stall")
    first.kill()
    site.link.cut_all()
    assert [name for name in site.names() if not name.startswith(".")] == []
    sent = site.link.passed["up"]
    site.driver(retries=10).call("put_whole", "big", source, "token")
    assert site.names() == ["big"] and same(site.get("big"), BIG)
    if site.server.resumes_uploads:
        assert site.link.passed["up"] - sent < len(BIG) / 2


@on_servers(remote=True, appends=True)
def test_a_cut_append_repeats_no_byte(site):
    site.put("out", b"before\n")
    storage = site.driver(retries=10)
    site.link.cut_after(2 * MB, "up")
    storage.call("append_at", "out", storage.local(MEDIUM), 7)
    assert site.link.faults == 1
    assert same(site.get("out"), b"before\n" + MEDIUM)


@on_servers(remote=True)
def test_a_move_happens_once_whichever_reply_is_lost(site):
    storage = site.driver()
    site.put("done/first", b"")
    site.put("measure", b"x")
    storage.stat("measure")
    before = site.link.passed["down"]
    storage.call("move", "measure", "done/measure")
    replies = site.link.passed["down"] - before
    names = [f"file-{part}" for part in range(6)]
    for part, name in enumerate(names):
        site.put(name, name.encode())
        site.link.cut_after(replies * part // 5 - part)
        storage.call("move", name, f"done/{name}")
    assert site.link.faults >= 4
    assert site.names() == sorted(f"done/{name}" for name in ["first", "measure", *names])
