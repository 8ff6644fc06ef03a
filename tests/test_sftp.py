"""What is particular to SFTP: logins, host keys, ways through, and servers that misbehave."""

import os
import re
import subprocess

import pytest

from servers.fixtures import on_servers
from servers.link import LOOPBACK, Link
from servers.proxies import PROXY_PASSWORD, HttpProxy, SocksProxy
from servers.scripted_sftp import ScriptedSftp
from servers.server import PASSWORD, USER
from servers.ssh import ACCOUNT, OpenSsh
from storage_driver import MB, MEDIUM, fault, same

on_openssh = on_servers("sftp-openssh")
on_scripted = on_servers(ScriptedSftp)


class OldOpenSsh(OpenSsh):
    settings = """Ciphers aes128-cbc
                  MACs hmac-sha1
                  KexAlgorithms diffie-hellman-group14-sha1
                  HostKeyAlgorithms ssh-rsa"""


def logs_in(site, **options):
    return site.driver(**options).list() == {}


def new_key(site, *how):
    """A key that the server accepts."""
    key = site.server.make_key(site.folder, *how)
    site.server.authorize(site.folder)
    return key


# Logins


@on_openssh
@pytest.mark.parametrize("how", [("ed25519", "open sesame"), ("ecdsa", "open sesame"),
                                 ("rsa", "open sesame", "-b", "2048", "-m", "PEM")], ids=lambda how: how[0])
def test_a_key_with_a_passphrase(site, how):
    key = str(new_key(site, *how))
    assert logs_in(site, identity=key, passphrase="open sesame")
    for wrong in "open barley", None:
        with fault("denied", "connection.passphrase"):
            logs_in(site, identity=key, passphrase=wrong)


@on_openssh
def test_keys_are_tried_in_turn_and_may_be_given_as_text(site):
    home = site.server.home
    assert logs_in(site, identity=[str(home / "stranger"), (home / "id").read_text()])
    with fault("denied", "refused the key .*stranger, then the key .try") as refusal:
        logs_in(site, identity=[str(home / "stranger"), (home / "host").read_text()])
    assert "BEGIN" not in str(refusal.value)
    with fault("denied", "absent is missing"):
        logs_in(site, identity=str(home / "absent"))


@on_openssh
def test_the_agent(site):
    env = {"SSH_AUTH_SOCK": str(site.server.home / "agent")}
    site.server.spawn("ssh-agent", "-D", "-a", env["SSH_AUTH_SOCK"])
    site.server.wait_until_ready((site.server.home / "agent").exists)
    with fault("denied", "agent.*wants a key"):
        logs_in(site, identity=None, env=env)
    subprocess.run(["ssh-add", "-q", site.server.home / "id"], env=os.environ | env, check=True)
    assert logs_in(site, identity=None, env=env)


@on_openssh
def test_with_no_options_the_home_folder_has_the_key_and_the_known_hosts(site):
    home = site.scratch / "100% home"
    (home / ".ssh").mkdir(parents=True)
    (home / ".ssh/id_ed25519").write_text((site.server.home / "id").read_text())
    (home / ".ssh/known_hosts").write_text(f"[{LOOPBACK}]:{site.port} {site.server.public_key('host-rsa')}\n")
    subprocess.run(["ssh-keygen", "-H", "-f", home / ".ssh/known_hosts"], check=True, capture_output=True)
    assert logs_in(site, user=None, identity=None, host_key=None, env={"HOME": str(home)})


@on_scripted
def test_keyboard_interactive(site):
    assert logs_in(site, user="prompted")
    with fault("denied", "refused the password at a prompt"):
        logs_in(site, user="prompted", password="wrong")
    with fault("denied", 'asks "Verification code'):
        logs_in(site, user="asked-for-a-code")


@on_scripted
@pytest.mark.parametrize("user", ["key-then-password", "password-then-key"])
def test_a_key_and_a_password(site, user):
    key = str(site.server.home / "id")
    assert logs_in(site, user=user, identity=key)
    with fault("denied", "wants a password"):
        logs_in(site, user=user, identity=key, password=None)
    with fault("denied", "wants a key"):
        logs_in(site, user=user)


@on_servers(OldOpenSsh)
def test_legacy_algorithms_only_on_request(site):
    key = site.server.public_key("host-rsa")
    with fault("denied", "legacy_algorithms: true"):
        logs_in(site, host_key=key)
    assert logs_in(site, host_key=key, legacy_algorithms=True)


# Host keys


@on_openssh
@pytest.mark.parametrize("known, verdict", [(None, "is not in"), ("stranger", "differs")])
def test_an_untrusted_host_is_refused_with_the_command_that_trusts_it(site, known, verdict):
    known_hosts = site.scratch / "it's known"
    if known:
        known_hosts.write_text(f"[{LOOPBACK}]:{site.port} {site.server.public_key(known)}\n")
    with fault("denied", f"host key, ssh-ed25519 SHA256:.*{verdict}") as refusal:
        logs_in(site, host_key=None, known_hosts=str(known_hosts))
    subprocess.run(re.search(r"run: (.*)\)$", str(refusal.value))[1], shell=True, check=True, capture_output=True)
    assert logs_in(site, host_key=None, known_hosts=str(known_hosts))


@on_openssh
def test_a_revoked_host_key_is_refused(site):
    key = site.server.public_key()
    (site.scratch / "known").write_text(f"[{LOOPBACK}]:{site.port} {key}\n@revoked * {key}\n")
    with fault("denied", "host key is revoked"):
        logs_in(site, host_key=None, known_hosts=str(site.scratch / "known"))


@on_openssh
def test_a_pinned_host_key(site):
    fingerprint = subprocess.check_output(["ssh-keygen", "-lf", site.server.home / "host"], text=True).split()[1]
    stranger = site.server.public_key("stranger")
    for pin in fingerprint, site.server.public_key("host-rsa"), [stranger, site.server.public_key()]:
        assert logs_in(site, host_key=pin)
    for pin in stranger, fingerprint[:-1]:
        with fault("denied", "host key.*not the one that is pinned"):
            logs_in(site, host_key=pin)


# Ways through


def transfers_through_cuts(site, link, **options):
    storage = site.driver(**options)
    storage.call("put_whole", "file", storage.local(MEDIUM), "token")
    link.cut_after(2 * MB)
    assert same(storage.download("file"), MEDIUM)
    assert link.faults == 1


@on_servers("sftp-rclone")
def test_a_jump_host(site, running_server):
    jump, link = running_server(OpenSsh), Link()
    site.cleanup.callback(link.close)
    options = {"jump_host": f"{ACCOUNT}@{LOOPBACK}:{jump.route(link)}", "jump_identity": str(jump.home / "id"),
               "jump_host_key": jump.public_key()}
    with fault("denied", "at the jump host .* host key"):
        logs_in(site, **options | {"jump_host_key": None})
    transfers_through_cuts(site, link, **options)
    link.stall_after(MB)
    assert same(site.driver(timeout="1s", **options).download("file"), MEDIUM)


@on_openssh
@pytest.mark.parametrize("kind", [HttpProxy, SocksProxy])
def test_a_proxy(site, running_server, kind):
    link = Link()
    site.cleanup.callback(link.close)
    address = f"{LOOPBACK}:{running_server(kind).route(link)}"
    with fault("denied", "proxy") as refusal:
        logs_in(site, proxy=f"{kind.scheme}://{USER}:not-the-password@{address}")
    assert "not-the-password" not in str(refusal.value)
    transfers_through_cuts(site, link, proxy=f"{kind.scheme}://{USER}:{PROXY_PASSWORD}@{address}")


# Paths and permissions


@on_openssh
def test_a_path_is_absolute_or_from_the_login_folder(site):
    site.put("a.csv", b"1")
    server = f"sftp://{LOOPBACK}:{site.port}"
    storage = site.driver(f"{server}/~/{site.folder}")
    storage.call("move", "a.csv", "done/a.csv")
    assert site.names() == ["done/a.csv"]
    assert site.folder in site.driver(f"{server}/~").list()
    with fault("not_found", f"write /~/{site.folder}"):
        site.driver(f"{server}/{site.folder}").list()


@on_servers("local", "sftp-openssh")
def test_only_files_links_to_files_and_folders_are_listed(site):
    site.put("sub/file", b"12")
    folder = site.server.data / site.folder
    for name, target in ("to-file", "sub/file"), ("to-folder", "."), ("broken", "nothing"):
        (folder / name).symlink_to(target)
    os.mkfifo(folder / "pipe")
    listing = site.driver().list()
    assert sorted(listing) == ["sub", "to-file"] and listing["to-file"].size == 2


@on_openssh
def test_a_probe_names_the_missing_permission(site):
    site.put("a.csv", b"1")
    tried = site.driver(identity=str(site.server.home / "reader")).probe()
    assert [action for action, failure in tried.items() if failure] == ["create"]
    assert "Permission denied" in tried["create"]


# Servers that misbehave


@on_openssh
def test_a_login_script_that_prints(site):
    key = site.server.make_key(site.folder)
    with open(site.server.home / "authorized_keys", "a") as keys:
        print('restrict,command="echo Welcome; cat"', site.server.public_key(site.folder), file=keys)
    with fault("denied", "Welcome.*login scripts"):
        logs_in(site, identity=str(key))


@on_scripted
def test_short_reads_leave_no_gap(site):
    site.put("file", MEDIUM[:MB])
    assert same(site.driver(user="reads-short").download("file"), MEDIUM[:MB])


@on_scripted
def test_an_early_end_of_file_is_a_failure(site):
    site.put("file", MEDIUM)
    with fault("unavailable", f"ended at byte [0-9]+ of {len(MEDIUM)}") as failure:
        site.driver(user="ends-early", retries=1).download("file")
    assert MEDIUM.startswith(failure.value.partial)


@on_scripted
def test_a_file_of_unknown_size_is_not_taken_for_empty(site):
    site.put("file", b"content")
    with fault("denied", "does not give sizes"):
        site.driver(user="gives-no-sizes").list()


@on_scripted
def test_listed_names_that_are_paths_are_ignored_with_one_warning(site):
    site.put("a.csv", b"1")
    storage = site.driver(user="lists-paths")
    for _ in range(2):
        assert list(storage.list()) == ["a.csv"]
    assert storage.log.count('ignoring "../outside.csv"') == 1


@on_scripted
def test_a_server_that_cannot_sync_may_still_append(site):
    site.put("out", b"one\n")
    storage = site.driver(f"sftp://{USER}:{PASSWORD.replace('/', '%2F')}@{LOOPBACK}:{site.port}/{site.folder}",
                          user=None, password=None)
    storage.call("append_at", "out", storage.local(b"two\n"), 4)
    assert site.names() == ["out"] and site.get("out") == b"one\ntwo\n"
