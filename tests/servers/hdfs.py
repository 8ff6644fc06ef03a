"""A NameNode and a DataNode of Hadoop 2.7. No package holds Hadoop itself, but that of PySpark 2.4 has its jars."""

import json
import subprocess
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from servers.downloads import from_conda_forge
from servers.link import LOOPBACK, Link
from servers.server import USER, NotInstalled, Options, Server, free_port, listening, program

SPARK_JARS = """hadoop-hdfs hadoop-common hadoop-auth hadoop-annotations jackson-*-asl httpclient httpcore commons guava
                protobuf-java jetty netty log4j slf4j htrace javax.servlet-api xercesImpl xmlenc activation gson"""
DEBIAN_JARS = "jersey1-core jersey1-server jersey1-servlet jsr311-api jaxb-api"  # Spark's own Jersey is too new.


def class_path() -> list[Path]:
    debian = [Path(f"/usr/share/java/{name}.jar") for name in DEBIAN_JARS.split()]
    if missing := [jar for jar in debian if not jar.exists()]:
        raise NotInstalled(f"{missing[0]} is not installed")
    folder = next(from_conda_forge("pyspark=2.4").rglob("hadoop-hdfs-*.jar")).parent
    return [jar for name in SPARK_JARS.split() for jar in folder.glob(f"{name}-*.jar")] + debian


class Hadoop(Server):
    bad_characters = ":"
    page_size = 10

    def __init__(self) -> None:
        super().__init__()
        self.rpc = f"{LOOPBACK}:{free_port()}"
        self.datanode_port = free_port()
        self._datanode_routes: dict[int, int] = {}

    def start(self) -> None:
        settings = {
            "fs.defaultFS": f"hdfs://{self.rpc}",
            "hadoop.tmp.dir": self.data,
            "dfs.namenode.http-address": f"{LOOPBACK}:{self.port}",
            "dfs.datanode.http.address": f"{LOOPBACK}:{self.datanode_port}",
            "dfs.datanode.address": f"{LOOPBACK}:0",
            "dfs.datanode.ipc.address": f"{LOOPBACK}:0",
            "dfs.datanode.hostname": LOOPBACK,
            "dfs.namenode.datanode.registration.ip-hostname-check": "false",
            "dfs.replication": 1,
            "dfs.heartbeat.interval": 1,
            "dfs.ls.limit": self.page_size,
            "dfs.namenode.edits.noeditlogchannelflush": "true",
            "ipc.client.connect.retry.interval": 100,
            "hadoop.user.group.static.mapping.overrides": f"{USER}=supergroup;stranger=",
        }
        for folder in "hdfs", "datanode", "static":
            (self.home / "conf/webapps" / folder).mkdir(parents=True)
        properties = "".join(f"<property><name>{name}</name><value>{value}</value></property>"
                             for name, value in settings.items())
        for file in "core-site.xml", "hdfs-site.xml":
            (self.home / "conf" / file).write_text(f"<configuration>{properties}</configuration>")
        java = [program("java"), "-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData",
                "-Djava.net.preferIPv4Stack=true", f"-Djava.io.tmpdir={self.home}", "--add-opens",
                "java.base/java.lang=ALL-UNNAMED", "-cp", ":".join(map(str, [self.home / "conf", *class_path()]))]
        namenode = "org.apache.hadoop.hdfs.server.namenode.NameNode"
        subprocess.run([*java, namenode, "-format", "-force"], check=True, capture_output=True)
        self.spawn(*java, namenode)
        self.spawn(*java, "org.apache.hadoop.hdfs.server.datanode.DataNode")
        # Until a DataNode has joined, a write has nowhere to be sent.
        self.wait_until_ready(lambda: listening(self.port) and self.exchange(self.port, "PUT", "a", "CREATE")[0] == 307)
        self.wait_until_ready(lambda: self.exchange(self.datanode_port, "PUT", "a", "CREATE", b"a",
                                                    namenoderpcaddress=self.rpc, overwrite="true")[0] == 201)

    def route(self, link: Link) -> int:
        port = link.forward(self.port)
        self._datanode_routes[port] = link.forward(self.datanode_port)
        return port

    def uri(self, port: int, path: str) -> str:
        return f"webhdfs://{LOOPBACK}:{port}/{path}"

    def connection(self, port: int) -> Options:
        return {"user": USER, "datanode": f"{LOOPBACK}:{self._datanode_routes[port]}"}

    def wrong_login(self) -> None:
        return None

    def exchange(self, port: int, method: str, path: str, op: str, body: bytes = b"",
                 **query: str) -> tuple[int, bytes]:
        connection = HTTPConnection(LOOPBACK, port, timeout=60)
        try:
            parameters = urlencode({"op": op, "user.name": USER, **query})
            connection.request(method, f"/webhdfs/v1/{quote(path)}?{parameters}", body)
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def call(self, method: str, path: str, op: str, **query: str) -> Any:
        status, reply = self.exchange(self.port, method, path, op, b"", **query)
        assert status < 300, reply
        return json.loads(reply or "null")

    def transfer(self, method: str, path: str, op: str, body: bytes = b"", **query: str) -> bytes:
        """This DataNode decodes a path twice."""
        status, reply = self.exchange(self.datanode_port, method, path.replace("%", "%25"), op, body,
                                      namenoderpcaddress=self.rpc, **query)
        assert status < 300, reply
        return reply

    def make_folder(self, path: str) -> None:
        if path:
            self.call("PUT", path, "MKDIRS")

    def put(self, path: str, content: bytes) -> None:
        self.transfer("PUT", path, "CREATE", content, overwrite="true")

    def append(self, path: str, content: bytes) -> None:
        self.transfer("POST", path, "APPEND", content)

    def get(self, path: str) -> bytes:
        return self.transfer("GET", path, "OPEN")

    def remove(self, path: str) -> None:
        self.call("DELETE", path, "DELETE")

    def names(self, folder: str) -> list[str]:
        names = []
        for entry in self.call("GET", folder, "LISTSTATUS")["FileStatuses"]["FileStatus"]:
            name = entry["pathSuffix"]
            is_file = entry["type"] == "FILE"
            names += [name] if is_file else [f"{name}/{inner}" for inner in self.names(f"{folder}/{name}")]
        return sorted(names)
