"""MinIO."""

import hashlib
import hmac
import ssl
import time
from http.client import HTTPConnection, HTTPSConnection
from urllib.parse import quote, unquote_plus, urlencode
from xml.etree import ElementTree

from servers.downloads import from_conda_forge
from servers.link import LOOPBACK
from servers.server import PASSWORD, USER, Options, Server, listening, make_certificate

BUCKET = "bucket"


class MinIo(Server):
    has_folders = False
    files_grow = False
    sets_times = False

    def start(self) -> None:
        self.spawn(from_conda_forge("minio-server") / "bin/minio", "server", "--quiet", "--address",
                   f"{LOOPBACK}:{self.port}", "--certs-dir", self.home / "certs", self.data,
                   env={"HOME": str(self.home), "MINIO_UPDATE": "off", "MINIO_BROWSER": "off",
                        "MINIO_CALLHOME_ENABLE": "off", "MINIO_ROOT_USER": USER, "MINIO_ROOT_PASSWORD": PASSWORD})
        self.wait_until_ready(lambda: listening(self.port) and self.exchange("PUT", f"/{BUCKET}")[0] == 200)

    def uri(self, port: int, path: str) -> str:
        return f"s3://{BUCKET}/{path}"

    def connection(self, port: int) -> Options:
        return {"endpoint": f"http://{LOOPBACK}:{port}", "access_key": USER, "secret_key": PASSWORD,
                "region": "us-east-1"}

    def wrong_login(self) -> Options:
        return {"secret_key": "not the password"}

    def connect(self) -> HTTPConnection:
        return HTTPConnection(LOOPBACK, self.port, timeout=60)

    def exchange(self, method: str, path: str, body: bytes = b"", **query: str) -> tuple[int, bytes]:
        path, parameters = quote(path), urlencode(sorted(query.items()), quote_via=quote)
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        headers = {"host": f"{LOOPBACK}:{self.port}", "x-amz-content-sha256": "UNSIGNED-PAYLOAD", "x-amz-date": now}
        names, scope = ";".join(headers), f"{now[:8]}/us-east-1/s3/aws4_request"
        canonical = "\n".join([method, path, parameters, *map(":".join, headers.items()), "", names,
                               "UNSIGNED-PAYLOAD"])
        signed = "\n".join(["AWS4-HMAC-SHA256", now, scope, hashlib.sha256(canonical.encode()).hexdigest()])
        key = f"AWS4{PASSWORD}".encode()
        for part in *scope.split("/"), signed:
            key = hmac.digest(key, part.encode(), "sha256")
        login = f"AWS4-HMAC-SHA256 Credential={USER}/{scope},SignedHeaders={names},Signature={key.hex()}"
        connection = self.connect()
        try:
            connection.request(method, f"{path}?{parameters}", body, {**headers, "authorization": login})
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def call(self, method: str, key: str, body: bytes = b"", **query: str) -> bytes:
        status, reply = self.exchange(method, f"/{BUCKET}/{key}", body, **query)
        assert status < 300, reply
        return reply

    def make_folder(self, path: str) -> None:
        self.data.mkdir(exist_ok=True)

    def put(self, path: str, content: bytes) -> None:
        self.call("PUT", path, content)

    def get(self, path: str) -> bytes:
        return self.call("GET", path)

    def remove(self, path: str) -> None:
        self.call("DELETE", path)

    def names(self, folder: str) -> list[str]:
        query = {"list-type": "2", "prefix": folder + "/", "encoding-type": "url"}
        listing = ElementTree.fromstring(self.call("GET", "", b"", **query))
        assert listing.findtext("{*}IsTruncated") == "false"
        keys = (unquote_plus(key.text or "") for key in listing.iterfind("{*}Contents/{*}Key"))
        return sorted(key.removeprefix(folder + "/") for key in keys)


class SecureMinIo(MinIo):
    def start(self) -> None:
        (self.home / "certs").mkdir()
        self.certificate = make_certificate(self.home)
        (self.home / "certs/public.crt").symlink_to(self.certificate)
        (self.home / "certs/private.key").symlink_to(self.certificate.with_suffix(".key"))
        super().start()

    def connection(self, port: int) -> Options:
        return super().connection(port) | {"endpoint": f"https://{LOOPBACK}:{port}", "ca_file": str(self.certificate)}

    def connect(self) -> HTTPConnection:
        context = ssl.create_default_context(cafile=self.certificate)
        return HTTPSConnection(LOOPBACK, self.port, timeout=60, context=context)
