"""What is particular to HDFS. What Hadoop 2.7 cannot show is played by a mock NameNode."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from servers.fixtures import on_servers
from servers.link import LOOPBACK
from servers.server import USER
from storage_driver import MEDIUM, Driver, fault, same

on_hadoop = on_servers("hdfs-hadoop")


@on_hadoop
def test_an_hdfs_uri_goes_to_the_http_port_and_on_to_the_datanode_that_is_named(site):
    storage = site.driver(f"hdfs://{site.server.rpc}/{site.folder}", http_port=site.port, datanode=None)
    storage.call("put_whole", "file", storage.local(MEDIUM), "token")
    assert same(site.get("file"), MEDIUM) and same(storage.download("file"), MEDIUM)


@on_hadoop
def test_the_wrong_port_is_explained(site):
    with fault("denied", "HTTP port"):
        site.driver(f"webhdfs://{site.server.rpc}/{site.folder}", retries=0).list()


@on_hadoop
def test_a_path_may_start_at_the_users_folder(site):
    site.server.put(f"user/{USER}/{site.folder}/file", b"mine")
    storage = site.driver(f"webhdfs://{LOOPBACK}:{site.port}/~/{site.folder}", {"HADOOP_USER_NAME": USER}, user=None)
    storage.call("move", "file", "done/file")
    assert storage.download("done/file") == b"mine"


@on_hadoop
def test_a_probe_names_the_missing_permission(site):
    site.put("a.csv", b"1")
    failures = {action: failure for action, failure in site.driver(user="stranger").probe().items() if failure}
    assert list(failures) == ["create"] and "user=stranger" in failures["create"]


@pytest.fixture
def mock(tmp_path):
    """Takes a function from a request's parameters to a status and a reply, and gives a driver."""
    class NameNode(BaseHTTPRequestHandler):
        def do_GET(self):
            status, reply = self.server.answer(dict(parse_qsl(urlsplit(self.path).query)))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

    with ThreadingHTTPServer((LOOPBACK, 0), NameNode) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        connection = {"delegation_token": "t0k+en", "retry_delay": "1ms"}
        driver = Driver(tmp_path, f"webhdfs://{LOOPBACK}:{server.server_port}/in", connection)

        def answering(answer):
            server.answer = answer
            return driver

        yield answering
        driver.kill()
        server.shutdown()


def test_a_listing_in_pages_is_whole(mock):
    names = sorted(f"{number} +&é" for number in range(25))

    def page(query):
        assert (query["op"], query["delegation"]) == ("LISTSTATUS_BATCH", "t0k+en") and "user.name" not in query
        after = query.get("startAfter", "")
        rest = [{"pathSuffix": name, "type": "FILE", "length": 1} for name in names if name > after]
        return 200, {"DirectoryListing": {"partialListing": {"FileStatuses": {"FileStatus": rest[:10]}},
                                          "remainingEntries": len(rest[10:])}}

    assert [entry.name for entry in mock(page).entries("list", "")] == names


@pytest.mark.parametrize("exception, kind, hint", [("StandbyException", "unavailable", "active NameNode"),
                                                   ("InvalidToken", "denied", "new delegation_token")])
def test_a_refusal_is_explained_without_the_token(mock, exception, kind, hint):
    storage = mock(lambda _: (403, {"RemoteException": {"exception": exception, "message": "not for t0k+en"}}))
    with fault(kind, hint) as refusal:
        storage.stat("file")
    assert "t0k" not in str(refusal.value) + storage.log
