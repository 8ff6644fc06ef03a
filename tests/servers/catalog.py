"""The servers that every storage test runs against, by the name that the tests carry."""

from servers.server import LocalFolder, Server
from servers.smb import Samba
from servers.ssh import OpenSsh, Rclone

SERVERS: dict[str, type[Server]] = {
    "local": LocalFolder,
    "sftp-openssh": OpenSsh,
    "sftp-rclone": Rclone,
    "smb-samba": Samba,
}
