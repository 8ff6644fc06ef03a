"""What the tests need of any server."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self

from servers.link import LOOPBACK, Link

USER = "test"
PASSWORD = "s3cret p@ss/word"

Options = dict[str, Any]


class NotInstalled(Exception):
    """The server cannot run on this machine, so its tests are skipped."""


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def program(name: str) -> str:
    found = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
    if not found:
        raise NotInstalled(f"{name} is not installed")
    return found


def make_certificate(folder: Path, name: str = "cert", subjects: str = f"IP:{LOOPBACK}") -> Path:
    """Self-signed. Its key is beside it, with the suffix .key."""
    subprocess.run([program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-subj",
                    f"/CN={name}", "-addext", f"subjectAltName={subjects}", "-keyout", folder / f"{name}.key", "-out",
                    folder / f"{name}.pem"], check=True, capture_output=True)
    return folder / f"{name}.pem"


class Server:
    """Runs inside a `with` block, in a folder of its own. Paths are relative to the top of what it serves."""

    remote = True
    exclusive_create = True  # Of several who create one name at once, only one succeeds.
    appends = True  # A file can be continued after its end.
    files_grow = True  # A file that is added to stays the same file.
    resumes_uploads = True  # A broken upload goes on where it was.
    page_size = 1000  # The most names in one piece of a listing.
    has_folders = True  # A folder exists apart from its files.
    sets_times = True
    bad_characters: Iterable[str] = ""  # Those, or runs of them, that it cannot have in a name.
    respelled_characters = ""  # Those that it shows as others.

    def __init__(self) -> None:
        self.home = Path(tempfile.mkdtemp(prefix="millrace-server-"))
        self.home.chmod(0o755)
        self.data = self.home / "data"
        self.port = free_port()
        self._processes: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> Self:
        try:
            self.make_folder("")
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            process.kill()
            process.wait()
        shutil.rmtree(self.home, ignore_errors=True)

    def start(self) -> None:
        """Returns once it is ready. May raise NotInstalled."""

    def spawn(self, *command: str | Path, env: dict[str, str] | None = None) -> None:
        """Starts a process that ends with the server, or with the tests if they are killed."""
        with open(self.home / "log", "ab") as log:
            self._processes.append(subprocess.Popen(["setpriv", "--pdeathsig", "KILL", *command], cwd=self.home,
                                                    env=os.environ | (env or {}), stdin=subprocess.DEVNULL, stdout=log,
                                                    stderr=log, start_new_session=True))

    def wait_until_ready(self, ready: Callable[[], object] | None = None) -> None:
        deadline = time.monotonic() + 120
        while not (ready() if ready else listening(self.port)):
            if time.monotonic() > deadline or any(process.poll() is not None for process in self._processes):
                raise RuntimeError(f"{type(self).__name__} did not start:\n{(self.home / 'log').read_text()[-3000:]}")
            time.sleep(0.02)

    # How millrace reaches it.

    def route(self, link: Link) -> int:
        """Leads all its traffic over `link`, and returns the port to connect to."""
        return link.forward(self.port)

    def uri(self, port: int, path: str) -> str:
        raise NotImplementedError

    def connection(self, port: int) -> Options:
        return {"user": USER, "password": PASSWORD}

    def wrong_login(self) -> Options | None:
        """Options to lay over connection() that it refuses. None if it takes anyone."""
        return {"password": "not the password"}

    # Its files, reached without millrace.

    def make_folder(self, path: str) -> None:
        folder = self.data / path
        if not folder.exists():
            if path:
                self.make_folder(os.path.dirname(path))
            folder.mkdir()
            folder.chmod(0o777)  # Some servers run as another user.

    def put(self, path: str, content: bytes) -> None:
        self.make_folder(os.path.dirname(path))
        (self.data / path).write_bytes(content)
        (self.data / path).chmod(0o666)

    def append(self, path: str, content: bytes) -> None:
        with open(self.data / path, "ab") as file:
            file.write(content)

    def get(self, path: str) -> bytes:
        return (self.data / path).read_bytes()

    def remove(self, path: str) -> None:
        (self.data / path).unlink()

    def names(self, folder: str) -> list[str]:
        """The files under a folder at any depth, hidden ones too, in order."""
        top = self.data / folder
        return sorted(str(path.relative_to(top)) for path in top.rglob("*") if path.is_file())


class LocalFolder(Server):
    """No server at all."""

    remote = False

    def uri(self, port: int, path: str) -> str:
        return str(self.data / path)

    def connection(self, port: int) -> Options:
        return {}
