"""Proxies that want a password."""

from servers.link import LOOPBACK
from servers.server import USER, Server, program

PROXY_PASSWORD = "proxy-secret"


class HttpProxy(Server):
    scheme = "http"

    def start(self) -> None:
        (self.home / "config").write_text(f"Listen {LOOPBACK}\nPort {self.port}\nBasicAuth {USER} {PROXY_PASSWORD}\n")
        self.spawn(program("tinyproxy"), "-d", "-c", self.home / "config")
        self.wait_until_ready()


class SocksProxy(Server):
    scheme = "socks5"

    def start(self) -> None:
        self.spawn(program("microsocks"), "-i", LOOPBACK, "-p", str(self.port), "-u", USER, "-P", PROXY_PASSWORD)
        self.wait_until_ready()
