"""Samba."""

import subprocess

from servers.link import LOOPBACK
from servers.server import PASSWORD, Options, Server, program
from servers.ssh import ACCOUNT


class Samba(Server):
    """Serves its files as the share `data`, and again as `read-only`."""

    bad_characters = '\\:*?"<>|\t\r\n'
    settings = ""

    def start(self) -> None:
        names = ["private dir", "lock directory", "state directory", "cache directory", "pid directory", "ncalrpc dir"]
        folders = {name: self.home / name.split()[0] for name in names}
        for folder in folders.values():
            folder.mkdir()
        config = self.home / "smb.conf"
        config.write_text("[global]\n" + "".join(f"{name} = {path}\n" for name, path in folders.items()) + f"""
            server role = standalone server
            interfaces = {LOOPBACK}
            bind interfaces only = yes
            smb ports = {self.port}
            disable netbios = yes
            multicast dns register = no
            load printers = no
            disable spoolss = yes
            log file = {self.home}/log
            {self.settings}
            [data]
            path = {self.data}
            read only = no
            [read-only]
            path = {self.data}
            """)
        subprocess.run([program("pdbedit"), "-s", config, "-a", "-t", "-u", ACCOUNT], input=f"{PASSWORD}\n" * 2,
                       text=True, check=True, capture_output=True)
        self.spawn(program("smbd"), "--foreground", "--no-process-group", "-s", config, "-l", self.home)
        self.wait_until_ready()

    def uri(self, port: int, path: str) -> str:
        return f"smb://{LOOPBACK}:{port}/data/{path}"

    def connection(self, port: int) -> Options:
        return {"user": ACCOUNT, "password": PASSWORD}
