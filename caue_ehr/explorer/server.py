"""The explorer's process: a socket on loopback and a new token."""

import secrets
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import uvicorn

from caue_ehr.cohorts.population import Population
from caue_ehr.errors import CaueError
from caue_ehr.explorer.app import create_app
from caue_ehr.explorer.workbench import Workbench
from caue_ehr.search.index import Index
from caue_ehr.storage.overlap import refuse_overlap

HOST = "127.0.0.1"


class Server:
    """The explorer's web server. It listens from the start, so its address works as soon as it is known."""

    def __init__(
        self, patients: Index | Population, port: int, reviews: Path | None = None, athena: Path | None = None
    ) -> None:
        """Reviews lie beside the corpus by default, so that they outlive a new build and never meet another's ids."""
        index, self.bench = patients if isinstance(patients, Index) else None, None
        if corpus := patients.corpus:
            reviews = reviews or corpus.folder.with_name(f"{corpus.folder.name}-reviews")
            refuse_overlap(reviews, [corpus.folder])
            population = patients if isinstance(patients, Population) else Population(patients.questions, patients)
            self.bench = Workbench(population, reviews, athena)
        try:
            self.socket = socket.create_server((HOST, port))
        except OSError as error:
            raise CaueError(f"Port {port}: {error.strerror}. Choose another with --port.") from None
        token = secrets.token_urlsafe(32)
        self.url = f"http://{HOST}:{self.socket.getsockname()[1]}/?token={token}"
        self.app = create_app(token, index, self.bench)
        # An access log would hold the token.
        self.uvicorn = uvicorn.Server(uvicorn.Config(self.app, log_level="warning", access_log=False, ws="none"))

    def run(self) -> None:
        with self.socket, suppress(KeyboardInterrupt), ThreadPoolExecutor(1) as background:
            if self.bench:
                background.submit(self.bench.warm)
            self.uvicorn.run([self.socket])
