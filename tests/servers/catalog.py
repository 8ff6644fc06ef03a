"""The servers that every storage test runs against, by the name that the tests carry."""

from servers.ftp import ImplicitVsftpd, ProFtpd
from servers.hdfs import Hadoop
from servers.s3 import MinIo
from servers.server import LocalFolder, Server
from servers.smb import Samba
from servers.ssh import OpenSsh, Rclone

SERVERS: dict[str, type[Server]] = {
    "local": LocalFolder,
    "sftp-openssh": OpenSsh,
    "sftp-rclone": Rclone,
    "smb-samba": Samba,
    "ftp-proftpd": ProFtpd,
    "ftps-vsftpd": ImplicitVsftpd,
    "s3-minio": MinIo,
    "hdfs-hadoop": Hadoop,
}
