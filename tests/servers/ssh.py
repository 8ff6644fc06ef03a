"""SFTP servers: OpenSSH, and rclone as one that promises little."""

import os
import pwd
import subprocess
from pathlib import Path

from servers.link import LOOPBACK
from servers.server import PASSWORD, USER, Options, Server, program

ACCOUNT = pwd.getpwuid(os.geteuid()).pw_name


class SshServer(Server):
    bad_characters = ("..\\",)

    def make_key(self, name: str, kind: str = "ed25519", passphrase: str = "", *more: str) -> Path:
        subprocess.run([program("ssh-keygen"), "-q", "-t", kind, "-N", passphrase, "-a", "1", "-C", name, *more, "-f",
                        self.home / name], check=True)
        return self.home / name

    def public_key(self, name: str = "host") -> str:
        return " ".join((self.home / f"{name}.pub").read_text().split()[:2])

    def uri(self, port: int, path: str) -> str:
        return f"sftp://{LOOPBACK}:{port}/{path}"

    def connection(self, port: int) -> Options:
        return super().connection(port) | {"host_key": self.public_key()}


class OpenSsh(SshServer):
    """Lets the holder of the key `id` in as the user who runs the tests, and the holder of `reader` only to read."""

    settings = ""  # They come first, and so win.

    def start(self) -> None:
        for name in "host", "id", "reader", "stranger":
            self.make_key(name)
        self.make_key("host-rsa", "rsa", "", "-b", "2048")
        self.authorize("id")
        self.authorize("reader", "-R")
        (self.home / "sshd_config").write_text(f"""{self.settings}
            ListenAddress {LOOPBACK}:{self.port}
            HostKey {self.home}/host
            HostKey {self.home}/host-rsa
            AuthorizedKeysFile {self.home}/authorized_keys
            PidFile none
            StrictModes no
            UsePAM no
            PasswordAuthentication no
            KbdInteractiveAuthentication no
            MaxStartups 100
            PermitOpen {LOOPBACK}:*
            Subsystem sftp internal-sftp
            """)
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        self.spawn(program("sshd"), "-D", "-e", "-f", self.home / "sshd_config")
        self.wait_until_ready()

    def authorize(self, key: str, flags: str = "") -> None:
        with open(self.home / "authorized_keys", "a") as keys:
            print(f'restrict,port-forwarding,command="internal-sftp -d {self.data} {flags}"', self.public_key(key),
                  file=keys)

    def uri(self, port: int, path: str) -> str:
        return f"sftp://{LOOPBACK}:{port}{self.data / path}"

    def connection(self, port: int) -> Options:
        return {"user": ACCOUNT, "identity": str(self.home / "id"), "host_key": self.public_key()}

    def wrong_login(self) -> Options:
        return {"identity": str(self.home / "stranger")}


class Rclone(SshServer):
    exclusive_create = False
    appends = False
    resumes_uploads = False
    respelled_characters = "\t\r\n"

    def start(self) -> None:
        self.spawn(program("rclone"), "serve", "sftp", self.data, "--addr", f"{LOOPBACK}:{self.port}", "--user", USER,
                   "--pass", PASSWORD, "--key", self.make_key("host"), "--authorized-keys", "", "--cache-dir",
                   self.home / "cache", "--dir-cache-time", "0s", env={"RCLONE_CONFIG": "/dev/null"})
        self.wait_until_ready()
