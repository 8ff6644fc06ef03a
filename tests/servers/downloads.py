"""Fetches the servers that are not installed as packages, once, into build/servers."""

import fcntl
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from servers.server import NotInstalled, program

CACHE = Path(__file__).resolve().parents[2] / "build/servers"


def fetched(name: str, fetch: Callable[[Path], None]) -> Path:
    folder, done = CACHE / name, CACHE / f"{name}.done"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)
            try:
                fetch(folder)
            except subprocess.CalledProcessError as failure:
                raise NotInstalled(f"cannot fetch {name}: {failure.stderr[-500:]}") from None
            done.touch()
    return folder


def run(*command: str | Path, cwd: Path = CACHE) -> None:
    subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True)


def from_debian(*packages: str) -> Path:
    """Only unpacks them, since installing an FTP server would start it on every address."""
    def fetch(folder: Path) -> None:
        folder.mkdir()
        run(program("apt-get"), "download", *packages, cwd=folder)
        for archive in list(folder.glob("*.deb")):
            run("dpkg", "-x", archive, folder)

    return fetched(packages[0], fetch)


def from_conda_forge(package: str) -> Path:
    """Without its dependencies."""
    def fetch(folder: Path) -> None:
        run(program("micromamba"), "create", "-y", "-q", "-p", folder, "-c", "conda-forge", "--no-deps", package)

    return fetched(package.partition("=")[0], fetch)
