"""Starts a bot, where Linux allows, in a network of its own that holds nothing but the gateway.

It is run as a script: `launcher.py isolated|shared CHANNEL`. It opens the gateway's port, hands that to
Foresay over the channel, is told the command and its environment, and becomes the bot.
"""

import ctypes
import fcntl
import json
import os
import signal
import socket
import struct
import sys

_NEW_USER_AND_NETWORK, _ON_PARENT_DEATH = 0x10000000 | 0x40000000, 1
_SET_FLAGS, _LOOPBACK_UP = 0x8914, struct.pack("16sH22x", b"lo", 0x49)


def _isolate() -> None:
    user, group = os.getuid(), os.getgid()
    if ctypes.CDLL(None).unshare(_NEW_USER_AND_NETWORK):
        raise PermissionError("this system allows no private network")
    for name, text in (
        ("setgroups", "deny"),
        ("uid_map", f"{user} {user} 1"),
        ("gid_map", f"{group} {group} 1"),
    ):
        with open(f"/proc/self/{name}", "w") as file:  # noqa: PTH123 - pathlib is slow to import
            file.write(text)
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_FLAGS, _LOOPBACK_UP)


def _launch(channel: socket.socket, isolate: bool) -> None:
    if isolate:
        _isolate()
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_ON_PARENT_DEATH, signal.SIGKILL)
    with channel, socket.create_server(("127.0.0.1", 0), backlog=256) as port:
        socket.send_fds(channel, [b"port"], [port.fileno()])
        with channel.makefile("rb") as told:
            command, environment = json.load(told)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, environment)
    except OSError as error:
        sys.exit(f"{command[0]} cannot be run: {error.strerror}")


if __name__ == "__main__":
    if sys.argv[1] == "try":
        _isolate()
    else:
        _launch(socket.socket(fileno=int(sys.argv[2])), sys.argv[1] == "isolated")
