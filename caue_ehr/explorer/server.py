"""The explorer's process: a socket on loopback and a new token."""

import secrets
import socket
from contextlib import suppress

import uvicorn

from caue_ehr.errors import CaueError
from caue_ehr.explorer.app import create_app
from caue_ehr.search.index import Index

HOST = "127.0.0.1"


class Server:
    """The explorer's web server. It listens from the start, so its address works as soon as it is known."""

    def __init__(self, index: Index, port: int) -> None:
        try:
            self.socket = socket.create_server((HOST, port))
        except OSError as error:
            raise CaueError(f"Port {port}: {error.strerror}. Choose another with --port.") from None
        token = secrets.token_urlsafe(32)
        self.url = f"http://{HOST}:{self.socket.getsockname()[1]}/?token={token}"
        # An access log would hold the token.
        self.uvicorn = uvicorn.Server(
            uvicorn.Config(create_app(index, token), log_level="warning", access_log=False, ws="none")
        )

    def run(self) -> None:
        with self.socket, suppress(KeyboardInterrupt):
            self.uvicorn.run([self.socket])
