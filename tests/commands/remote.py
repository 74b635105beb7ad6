"""A daemon that is reached over TLS, and a relay that counts bytes and breaks connections."""

import contextlib
import os
import re
import socket
import threading

from node import Node


class RemoteNode(Node):
    """Its clients use its first token, as user 60001. That is set in this process's environment."""

    def __init__(self, *flags, host="127.0.0.1", launcher=(), **options):
        self.host, self.port, self._launcher = host, 0, launcher
        super().__init__(*flags, **options)

    def launch(self):
        if self.port == 0:
            self.admin(f"init --user 60001 --host {self.host} -o {self.folder / 'token'}")
            self.argv = [*self._launcher, *self.argv, "--listen", f"{self.host}:0"]
            os.environ["HETD_CA_FILE"] = str(self.folder / "state/tls/certificate.pem")
            os.environ["HETD_TOKEN_FILE"] = str(self.folder / "token")
            os.environ["no_grpc_proxy"] = self.host
        super().launch()
        self.port = int(re.search(r"listening.* port=(\d+)", self.log())[1])
        self.address = self.argv[-1] = f"{self.host}:{self.port}"


class Relay:
    """On loopback. With `budget`, it resets each connection once that has carried so many bytes.

    With `stall_after`, it then holds the connection up until `flows` is set.
    """

    def __init__(self, port, budget=None, stall_after=float("inf")):
        self.flows, self._stall_after = threading.Event(), stall_after
        self.up = self.down = self.connections = 0
        self._port, self._budget, self._sockets = port, budget, []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._sockets.append(self._listener)
        self.cut()
        for end in self._sockets:
            end.close()

    def cut(self, ends=None):
        for end in ends or list(self._sockets):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                server = socket.create_connection(("127.0.0.1", self._port))
                self._sockets += [client, server]
                self.connections += 1
                for way in ((client, server, "up"), (server, client, "down")):
                    way[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._carry, args=way, daemon=True).start()

    def _carry(self, source, sink, counter):
        carried = 0
        with contextlib.suppress(OSError):
            while (self._budget is None or carried < self._budget) and (
                data := source.recv(1 << 16)
            ):
                carried += len(data)
                setattr(self, counter, getattr(self, counter) + len(data))
                sink.sendall(data)
                if carried >= self._stall_after:
                    self.flows.wait()
        self.cut([source, sink])
