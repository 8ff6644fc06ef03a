"""What is particular to SMB."""

import os
import shutil
import signal
from pathlib import Path

import storage_driver
from harness import PROGRAM, wait_until
from servers.fixtures import on_servers
from servers.link import LOOPBACK
from servers.server import PASSWORD
from servers.smb import Samba
from servers.ssh import ACCOUNT
from storage_driver import fault

on_samba = on_servers("smb-samba")


class Smb2Only(Samba):
    settings = "server max protocol = SMB2_10"


class EncryptionOff(Samba):
    settings = "server smb encrypt = off"


def helper_of(driver):
    threads = Path(f"/proc/{driver.process.pid}/task").iterdir()
    (child,) = (pid for thread in threads for pid in (thread / "children").read_text().split())
    return Path("/proc", child)


@on_samba
def test_the_user_may_name_a_domain(site):
    for user in f"WORKGROUP;{ACCOUNT}", f"WORKGROUP\\{ACCOUNT}":
        assert site.driver(user=user).list() == {}


@on_samba
def test_encryption_hides_the_content(site):
    site.put("file", b"plain to see")
    for encrypt in False, True:
        seen = []
        port = site.link.forward(site.server.port, rewrite=lambda piece: seen.append(piece) or piece)
        assert site.driver(site.server.uri(port, site.folder), encrypt=encrypt).download("file") == b"plain to see"
        assert (b"plain to see" in b"".join(seen)) != encrypt


@on_servers(Smb2Only, EncryptionOff)
def test_a_server_that_cannot_encrypt_is_refused_only_on_request(site):
    assert site.driver().list() == {}
    with fault("denied", "encrypt"):
        site.driver(encrypt=True).list()


@on_samba
def test_a_probe_names_the_missing_permission(site):
    site.put("a.csv", b"1")
    tried = site.driver(f"smb://{LOOPBACK}:{site.port}/read-only/{site.folder}").probe()
    assert [action for action, failure in tried.items() if failure] == ["create"]


@on_samba
def test_a_uri_needs_a_share(site):
    with fault("denied", "name of a share"):
        site.driver(f"smb://{LOOPBACK}:{site.port}").list()


@on_samba
def test_the_helper_shows_no_password_is_replaced_and_does_not_linger(site):
    storage = site.driver(retries=0)
    storage.list()
    first = helper_of(storage)
    assert PASSWORD.encode() not in (first / "cmdline").read_bytes() + (first / "environ").read_bytes()
    os.kill(int(first.name), signal.SIGKILL)
    assert storage.list() == {}

    second = helper_of(storage)
    site.link.stall_after(0)
    storage.send("list", "")
    wait_until(lambda: site.link.faults, "the stall")
    storage.kill()
    wait_until(lambda: not (second / "exe").exists(), "the helper to end", seconds=10)


@on_samba
def test_a_missing_helper_is_named(site, monkeypatch):
    shutil.copy(PROGRAM.with_name("storage-driver"), site.scratch)
    monkeypatch.setattr(storage_driver, "PROGRAM", site.scratch / "millrace")
    with fault("denied", "millrace-smb in the same folder"):
        site.driver().list()
