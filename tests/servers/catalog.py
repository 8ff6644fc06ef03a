"""The servers that every storage test runs against, by the name that the tests carry."""

from servers.server import LocalFolder, Server

SERVERS: dict[str, type[Server]] = {
    "local": LocalFolder,
}
