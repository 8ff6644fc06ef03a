"""ProFTPD, which has MLSD, and vsftpd, which has not."""

import grp
import itertools
import os
import pwd
import random
import shutil
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

from servers.downloads import from_debian
from servers.link import LOOPBACK, Link, Rewrite
from servers.server import PASSWORD, USER, Options, Server, make_certificate, program

# A data connection goes to the address of the control connection, at a port that the server names, perhaps under TLS.
# So a link takes a loopback address of its own, and relays the same ports there.
LINK_ADDRESSES = [f"127.0.0.{number}" for number in range(2, 10)]
DATA_PORTS = 24

ACCOUNT = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())


def free_ports() -> range:
    """Below those that the kernel hands out."""
    while True:
        first = random.SystemRandom().randrange(10000, 20000, DATA_PORTS)
        with suppress(OSError), ExitStack() as probes:
            for port in range(first, first + DATA_PORTS):
                probes.enter_context(socket.create_server((LOOPBACK, port)))
            return range(first, first + DATA_PORTS)


class FtpServer(Server):
    """Runs without privileges, and so with no chroot. A login starts in the folder that it serves."""

    exclusive_create = False
    bad_characters = "\t\r\n"
    scheme = "ftp"
    options: Options = {}
    settings = ""

    def __init__(self) -> None:
        super().__init__()
        self.data_ports = free_ports()
        self.certificate = self.home / "cert.pem"
        self._addresses = itertools.cycle(LINK_ADDRESSES)
        self._address_of: dict[int, str] = {}

    def launch(self, binary: Path, *arguments: str | Path) -> None:
        make_certificate(self.home, subjects=",".join(f"IP:{address}" for address in [LOOPBACK, *LINK_ADDRESSES]))
        copy = shutil.copy(binary, self.home)  # The account may have no way into the build folder.
        for path in self.home.iterdir():
            os.chown(path, ACCOUNT.pw_uid, ACCOUNT.pw_gid)
        as_account = ["setpriv", f"--reuid={ACCOUNT.pw_uid}", f"--regid={ACCOUNT.pw_gid}", "--clear-groups",
                      "--pdeathsig=KILL"]
        self.spawn(*(as_account if os.geteuid() == 0 else []), copy, *arguments)
        self.wait_until_ready()

    def route(self, link: Link, rewrite: Rewrite | None = None) -> int:
        address = next(self._addresses)
        for data_port in self.data_ports:
            link.forward(data_port, address, data_port, rewrite)
        port = link.forward(self.port, address, rewrite=rewrite)
        self._address_of[port] = address
        return port

    def origin(self, port: int) -> str:
        return f"{self.scheme}://{self._address_of.get(port, LOOPBACK)}:{port}"

    def uri(self, port: int, path: str) -> str:
        return f"{self.origin(port)}{self.data}/{path}"

    def connection(self, port: int) -> Options:
        return {"user": USER, "password": PASSWORD, "ca_file": str(self.certificate), **self.options}


class ProFtpd(FtpServer):
    settings = "AllowOverwrite on\nAllowStoreRestart on"

    def start(self) -> None:
        files = from_debian("proftpd-core", "proftpd-mod-crypto")
        (self.home / "modules").mkdir(mode=0o755)
        shutil.copy(files / "usr/lib/proftpd/mod_tls.so", self.home / "modules")
        digest = subprocess.check_output([program("openssl"), "passwd", "-1", PASSWORD], text=True).strip()
        (self.home / "passwd").write_text(f"{USER}:{digest}:{ACCOUNT.pw_uid}:{ACCOUNT.pw_gid}::{self.data}:/bin/sh\n")
        (self.home / "passwd").chmod(0o600)
        (self.home / "proftpd.conf").write_text(f"""
            ModulePath {self.home}/modules
            LoadModule mod_tls.c
            DefaultAddress {LOOPBACK}
            SocketBindTight on
            Port {self.port}
            PassivePorts {self.data_ports[0]} {self.data_ports[-1]}
            UseIPv6 off
            UseReverseDNS off
            User {ACCOUNT.pw_name}
            Group {grp.getgrgid(ACCOUNT.pw_gid).gr_name}
            PidFile /dev/null
            ScoreboardFile off
            DelayEngine off
            DelayTable none
            WtmpLog off
            TransferLog none
            AuthOrder mod_auth_file.c
            AuthUserFile {self.home}/passwd
            TLSEngine on
            TLSRSACertificateFile {self.certificate}
            TLSRSACertificateKeyFile {self.home}/cert.key
            {self.settings}
            """)
        self.launch(files / "usr/sbin/proftpd", "-n", "-c", self.home / "proftpd.conf")


class ExplicitProFtpd(ProFtpd):
    scheme = "ftps"
    settings = ProFtpd.settings + "\nTLSRequired ctrl"


class Vsftpd(FtpServer):
    """Its one account is the anonymous one, with a password."""

    options = {"user": "anonymous"}

    def start(self) -> None:
        (self.home / "passwords").write_text(PASSWORD + "\n")
        switches = """listen run_as_launching_user anonymous_enable write_enable anon_upload_enable allow_anon_ssl
                      anon_mkdir_write_enable anon_other_write_enable secure_email_list_enable ssl_enable"""
        settings = f"""
            listen_address={LOOPBACK} listen_port={self.port} ftp_username={ACCOUNT.pw_name} anon_root={self.data}
            pasv_min_port={self.data_ports[0]} pasv_max_port={self.data_ports[-1]} anon_world_readable_only=NO
            email_password_file={self.home}/passwords delay_failed_login=0 max_per_ip=0 seccomp_sandbox=NO
            rsa_cert_file={self.certificate} rsa_private_key_file={self.home}/cert.key {self.settings}"""
        lines = [f"{switch}=YES" for switch in switches.split()] + settings.split()
        (self.home / "vsftpd.conf").write_text("\n".join(lines) + "\n")
        self.launch(from_debian("vsftpd") / "usr/sbin/vsftpd", self.home / "vsftpd.conf")


class ImplicitVsftpd(Vsftpd):
    scheme = "ftps"
    options = {**Vsftpd.options, "implicit_tls": True}
    settings = "implicit_ssl=YES force_anon_data_ssl=YES"
