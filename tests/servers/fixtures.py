"""Gives a test a fresh folder on each server. A server starts when it is first needed, and stops with the tests."""

import os
import uuid
from contextlib import ExitStack

import pytest

from harness import wait_until
from servers.catalog import SERVERS
from servers.link import Link
from servers.postgres import Postgres
from servers.server import NotInstalled
from storage_driver import Driver


def on_servers(*names, **traits):
    """Runs a test that takes `site` on the named servers, or else on all that have the given traits."""
    chosen = names or [name for name, kind in SERVERS.items()
                       if all(getattr(kind, trait) == value for trait, value in traits.items())]
    return pytest.mark.parametrize("site", chosen, indirect=True)


class Site:
    """An empty folder on a server, behind a link of its own."""

    def __init__(self, server, scratch, cleanup):
        self.server, self.scratch, self.cleanup = server, scratch, cleanup
        self.folder = uuid.uuid4().hex[:8]
        server.make_folder(self.folder)
        self.link = Link()
        cleanup.callback(self.link.close)
        self.port = server.route(self.link)

    def uri(self, path=""):
        return self.server.uri(self.port, self.path(path))

    def connection(self, **options):
        """An option that is None is left out."""
        options = {"retry_delay": "10ms", **self.server.connection(self.port), **options}
        return {name: value for name, value in options.items() if value is not None}

    def driver(self, uri=None, env=None, **options):
        driver = Driver(self.scratch, uri or self.uri(), self.connection(**options), env)
        self.cleanup.callback(driver.kill)
        return driver

    @property
    def logins(self):
        return self.link.accepted[self.port]

    def path(self, name):
        return f"{self.folder}/{name}".rstrip("/")

    def put(self, name, content):
        self.server.put(self.path(name), content)

    def get(self, name):
        return self.server.get(self.path(name))

    def remove(self, name):
        self.server.remove(self.path(name))

    def names(self, folder=""):
        return self.server.names(self.path(folder))


def kill_in_transfer(work, site, command, count, direction, until=lambda: True):
    """Stalls the link after `count` bytes, and kills the run that is waiting on it."""
    faults = site.link.faults
    site.link.stall_after(count, direction)
    with work.running(*command) as process:
        wait_until(lambda: (site.link.faults > faults and until()) or process.poll() is not None, "the stall")
        assert process.poll() is None, (work / "background.log").read_text()
    site.link.cut_all()


@pytest.fixture(scope="session")
def running_server():
    started = {}
    with ExitStack() as stack:
        def running(kind):
            if kind not in started:
                try:
                    started[kind] = stack.enter_context(kind())
                except Exception as failure:
                    started[kind] = failure
            if isinstance(started[kind], NotInstalled) and os.environ.get("CI") != "true":
                pytest.skip(f"{kind.__name__}: {started[kind]}")
            if isinstance(started[kind], Exception):
                pytest.fail(f"{kind.__name__}: {started[kind]}", pytrace=False)
            return started[kind]

        yield running


@pytest.fixture
def site(request, running_server, tmp_path):
    """Takes a name in the catalog, or the class of a server that only some tests need."""
    with ExitStack() as cleanup:
        yield Site(running_server(SERVERS.get(request.param, request.param)), tmp_path, cleanup)


@pytest.fixture
def database(running_server):
    """An empty PostgreSQL database."""
    with running_server(Postgres).new_database() as fresh:
        yield fresh
