"""A real PostgreSQL on loopback."""

import os
import pwd
import signal
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from servers.link import LOOPBACK, Link
from servers.server import PASSWORD, USER, NotInstalled, Server

ACCOUNT = pwd.getpwnam("nobody")  # It refuses to run as root.


def tool(name: str) -> Path:
    found = list(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    if not found:
        raise NotInstalled("postgresql is not installed")
    return max(found)


class Postgres(Server):
    """USER is its superuser and needs no password. Any other role needs one."""

    settings = ["fsync=off"]  # No test cuts the power.

    def start(self) -> None:
        if os.geteuid() == 0:
            os.chown(self.data, ACCOUNT.pw_uid, ACCOUNT.pw_gid)
        subprocess.run(self._as_account("initdb", "-D", self.data, "-U", USER, "-A", "trust", "-E", "UTF8",
                                        "--locale=C.UTF-8", "--no-sync"), cwd=self.home, check=True,
                       stdout=subprocess.DEVNULL)
        (self.data / "pg_hba.conf").write_text(f"host all {USER} {LOOPBACK}/32 trust\n"
                                               f"host all all {LOOPBACK}/32 scram-sha-256\n")
        self.resume()

    def __exit__(self, *_: object) -> None:
        self.stop()
        super().__exit__()

    def stop(self) -> None:
        """As a crash would: with no checkpoint, and no word to the clients."""
        while self._processes:
            self._processes[-1].send_signal(signal.SIGQUIT)
            self._processes.pop().wait()

    def resume(self) -> None:
        settings = [f"--{setting}" for setting in self.settings]
        self.spawn(*self._as_account("postgres", "-D", self.data, "-h", LOOPBACK, "-p", str(self.port), "-k", "",
                                     *settings))
        ask = [str(tool("pg_isready")), "-q", "-d", Database(self, "postgres").url]
        self.wait_until_ready(lambda: subprocess.run(ask).returncode == 0)

    def restart(self) -> None:
        self.stop()
        self.resume()

    @contextmanager
    def new_database(self, options: str = "") -> Iterator["Database"]:
        """`options` are those of CREATE DATABASE."""
        name, admin = f"db_{uuid.uuid4().hex[:8]}", Database(self, "postgres")
        admin.sql(f"create database {name} {options}")
        database = Database(self, name)
        try:
            yield database
        finally:
            database.link.close()
            if not self._processes:
                self.resume()
            admin.sql(f"drop database {name} with (force)")

    def _as_account(self, name: str, *arguments: str | Path) -> list[str | Path]:
        account = [f"--reuid={ACCOUNT.pw_uid}", f"--regid={ACCOUNT.pw_gid}", "--clear-groups"]
        return ["setpriv", *(account if os.geteuid() == 0 else []), "--pdeathsig=QUIT", tool(name), *arguments]


class Database:
    """One database of a server. `url` leads straight to it, and `url_over(link)` over a link that can fail."""

    def __init__(self, server: Postgres, name: str) -> None:
        self.server, self.name = server, name
        self.url = self._url(USER, server.port)
        self.link = Link()

    def url_over(self, link: Link | None = None) -> str:
        """Over its own link, unless given another."""
        return self._url(USER, self.server.route(link or self.link))

    def new_role(self) -> tuple[str, str]:
        """Returns the name and the URL of a role that can log in, and nothing more."""
        role = f"role_{uuid.uuid4().hex[:8]}"
        self.sql(f"create role {role} login password '{PASSWORD}'")
        return role, self._url(f"{role}:{quote(PASSWORD, safe='')}", self.server.port)

    def psql(self, *arguments: str) -> list[str | Path]:
        return [tool("psql"), "-XAtq", "-v", "ON_ERROR_STOP=1", "-P", "null=NULL", self.url, *arguments]

    def sql(self, statements: str) -> str:
        """Returns a line for each row, with | between its values."""
        done = subprocess.run(self.psql("-c", statements), capture_output=True, timeout=120,
                              env=os.environ | {"PGCLIENTENCODING": "UTF8", "PGTZ": "UTC"})
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode().removesuffix("\n")

    def _url(self, login: str, port: int) -> str:
        return f"postgresql://{login}@{LOOPBACK}:{port}/{self.name}"
