"""What is particular to FTP: TLS, active mode, and servers that allow little."""

import pytest

from servers.fixtures import on_servers
from servers.ftp import ExplicitProFtpd, ProFtpd, Vsftpd
from servers.link import LOOPBACK
from servers.server import PASSWORD, make_certificate
from storage_driver import BIG, MB, MEDIUM, fault, same

on_explicit_tls = on_servers(ExplicitProFtpd)


class StrictProFtpd(ProFtpd):
    """Neither overwrites nor restarts."""

    settings = "AllowRetrieveRestart off"


class VsftpdWithoutTls(Vsftpd):
    settings = "ssl_enable=NO"


def round_trips(site, storage):
    storage.call("put_whole", "file", storage.local(MEDIUM), "token")
    assert list(storage.list()) == ["file"]
    return same(site.get("file"), MEDIUM) and same(storage.download("file", MB), MEDIUM[MB:])


@on_explicit_tls
@pytest.mark.parametrize("encrypt_data", [True, False])
def test_tls_hides_the_commands_and_on_request_not_the_files(site, encrypt_data):
    site.put("file", b"plain to see")
    seen = []
    port = site.server.route(site.link, lambda piece: seen.append(piece) or piece)
    storage = site.driver(f"{site.server.origin(port)}/~/{site.folder}", encrypt_data=encrypt_data)
    assert storage.download("file") == b"plain to see"
    assert b"logged in" not in b"".join(seen)
    assert (b"plain to see" in b"".join(seen)) != encrypt_data


@on_servers(ExplicitProFtpd, "ftps-vsftpd")
def test_many_uploads_share_one_tls_session(site):
    storage = site.driver(retries=0)
    for number in range(20):
        storage.call("continue", number, storage.local(b"x"), 0)
    assert len(site.names()) == 20 and site.logins == 1


@on_servers(ExplicitProFtpd, "ftps-vsftpd")
def test_an_unknown_certificate_is_refused(site):
    for ca_file in None, str(make_certificate(site.scratch)):
        with fault("denied", "certificate.*ca_file"):
            site.driver(ca_file=ca_file).list()


@on_explicit_tls
def test_a_server_that_wants_tls_is_explained(site):
    with fault("denied", "use ftps://"):
        site.driver(site.uri().replace("ftps:", "ftp:")).list()


@on_servers(VsftpdWithoutTls)
def test_ftps_never_falls_back_to_plain_text(site):
    with fault("denied", "turn on TLS"):
        site.driver(site.uri().replace("ftp:", "ftps:")).list()
    assert site.link.passed["up"] <= len("AUTH TLS\r\nAUTH SSL\r\nQUIT\r\n")


@on_servers(ExplicitProFtpd, "ftps-vsftpd")
def test_the_wrong_kind_of_tls_is_explained(site):
    implicit = site.connection().get("implicit_tls", False)
    with fault("unavailable", f"set implicit_tls: {str(implicit).lower()}"):
        site.driver(implicit_tls=not implicit, timeout="300ms", retries=0).list()


@on_servers("ftp-proftpd", VsftpdWithoutTls, ExplicitProFtpd)
def test_active_mode(site):
    storage = site.driver(passive=False, active_address=LOOPBACK, encrypt_data=False, retries=0)
    assert round_trips(site, storage)
    assert site.link.passed["down"] < MB  # The server connected back, past the link.


@on_servers("ftp-proftpd", VsftpdWithoutTls)
def test_a_link_counts_as_what_it_leads_to(site):
    site.put("file", b"12345")
    folder = site.server.data / site.folder
    (folder / "latest").symlink_to("file")
    (folder / "dangling").symlink_to("nothing")
    assert {name: entry.size for name, entry in site.driver().list().items()} == {"file": 5, "latest": 5}


@on_servers("ftp-proftpd")
def test_the_login_may_stand_in_the_uri(site):
    login = f"test:{PASSWORD.replace('/', '%2F')}@"
    storage = site.driver(site.uri().replace("//", "//" + login), user=None, password=None)
    assert storage.list() == {}
    assert "s3cret" not in storage.call("uri", "")[0]


@on_servers(StrictProFtpd)
def test_a_server_that_cannot_restart_is_read_and_written_from_the_start(site):
    storage = site.driver()
    site.link.cut_after(10 * MB, "up")
    storage.call("put_whole", "big", storage.local(BIG), "token")
    assert site.link.faults == 1 and site.names() == ["big"] and same(site.get("big"), BIG)
    assert same(storage.download("big", 20 * MB), BIG[20 * MB:])
    with fault("denied", "only takes whole files"):
        storage.call("append_at", "big", storage.local(b"more"), len(BIG))
    assert same(site.get("big"), BIG)


@on_servers("ftp-proftpd", VsftpdWithoutTls)
def test_a_probe_names_the_missing_permission(site):
    site.put("a.csv", b"1")
    (site.server.data / site.folder / "a.csv").chmod(0)
    (site.server.data / site.folder).chmod(0o555)
    assert [action for action, failure in site.driver().probe().items() if failure] == ["read", "create"]


@on_servers("ftp-proftpd", VsftpdWithoutTls)
def test_a_folder_that_may_not_be_read_is_not_taken_for_an_empty_one(site):
    site.put("closed/a.csv", b"1")
    (site.server.data / site.folder / "closed").chmod(0o333)
    with fault("denied"):
        site.driver().list("closed")
