"""An SFTP server on paramiko, for what OpenSSH does only with system accounts, and for what no sound server does."""

import logging
import os
import socket
import stat
import threading
from contextlib import suppress

import paramiko

from servers.link import LOOPBACK, shut
from servers.server import PASSWORD
from servers.ssh import SshServer

# The methods that each user must pass, in order. Any other user needs just the password.
STEPS = {
    "prompted": ["keyboard-interactive"],
    "asked-for-a-code": ["keyboard-interactive"],
    "key-then-password": ["publickey", "password"],
    "password-then-key": ["password", "publickey"],
}
ESCAPING_NAMES = ["../outside.csv", "/outside.csv", "sub/../../outside.csv", "nul\0.csv", ""]


class Login(paramiko.ServerInterface):
    def __init__(self, server):
        self.server, self.user, self.passed = server, None, 0

    def get_allowed_auths(self, user):
        self.user = user
        return STEPS.get(user, ["password"])[self.passed]

    def verdict(self, user, method, correct):
        if not correct or method != self.get_allowed_auths(user):
            return paramiko.AUTH_FAILED
        if self.passed + 1 == len(STEPS.get(user, ["password"])):
            return paramiko.AUTH_SUCCESSFUL
        self.passed += 1
        return paramiko.AUTH_PARTIALLY_SUCCESSFUL

    def check_auth_password(self, user, password):
        return self.verdict(user, "password", password == PASSWORD)

    def check_auth_publickey(self, user, key):
        return self.verdict(user, "publickey", key.get_base64() in self.server.public_key("id"))

    def check_auth_interactive(self, user, submethods):
        return paramiko.InteractiveQuery("", "Welcome", ("Password: ", False))

    def check_auth_interactive_response(self, responses):
        if self.user == "asked-for-a-code":
            return paramiko.InteractiveQuery("", "", ("Verification code: ", False))
        return self.verdict(self.user, "keyboard-interactive", responses == [PASSWORD])

    def check_channel_request(self, kind, channel):
        return paramiko.OPEN_SUCCEEDED


class File(paramiko.SFTPHandle):
    def __init__(self, user, path, flags):
        super().__init__(flags)
        self.user = user
        self.readfile = self.writefile = os.fdopen(os.open(path, flags), "wb" if flags & os.O_WRONLY else "rb", 0)

    def read(self, offset, length):
        if self.user == "ends-early" and offset >= 100_000:
            return b""
        return super().read(offset, min(length, 9_999) if self.user == "reads-short" else length)


class Files(paramiko.SFTPServerInterface):
    """Misbehaves as the user's name says. It has no extensions, and so cannot sync."""

    def __init__(self, login):
        super().__init__(login)
        self.user, self.top = login.user, str(login.server.data)

    def attributes(self, path, name=None):
        found = paramiko.SFTPAttributes.from_stat(os.stat(self.top + path), name)
        if self.user == "gives-no-sizes":
            found.st_size = None
        return found

    def stat(self, path):
        return self.attributes(path) if os.path.exists(self.top + path) else paramiko.SFTP_NO_SUCH_FILE

    def list_folder(self, path):
        entries = [self.attributes(f"{path}/{name}", name) for name in os.listdir(self.top + path)]
        for name in ESCAPING_NAMES if self.user == "lists-paths" else []:
            entries.append(paramiko.SFTPAttributes())
            entries[-1].filename, entries[-1].st_size, entries[-1].st_mode = name, 4, stat.S_IFREG
        return entries

    def open(self, path, flags, attributes):
        return File(self.user, self.top + path, flags)

    def remove(self, path):
        os.remove(self.top + path)
        return paramiko.SFTP_OK


class ScriptedSftp(SshServer):
    def start(self):
        logging.getLogger("paramiko").disabled = True
        self.make_key("id")
        self.host_key = paramiko.Ed25519Key(filename=str(self.make_key("host")))
        self.listener = socket.create_server((LOOPBACK, self.port))
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self):
        with suppress(OSError), self.listener:
            while True:
                transport = paramiko.Transport(self.listener.accept()[0])
                transport.add_server_key(self.host_key)
                transport.set_subsystem_handler("sftp", paramiko.SFTPServer, Files)
                transport.start_server(threading.Event(), Login(self))

    def __exit__(self, *_):
        shut(self.listener)
        super().__exit__()
