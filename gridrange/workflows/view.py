"""Show a run in a browser, live if it is still going."""

import json
import threading
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from capture.errors import UserError
from capture.paths import File
from capture.runs import MANIFEST
from gridrange import pages
from gridrange.pages.story import Follower, Story, stored_story
from testbed.results.spool import Spool

_LOOPBACK = "127.0.0.1"


class View(ThreadingHTTPServer):
    """A server on loopback. Call `serve_forever`, and open `url`."""

    def __init__(self, folder: Path, port: int) -> None:
        self._folder, self._lock = folder, threading.Lock()
        plan = Spool(folder).plan()
        self._follower = Follower(folder, plan) if plan else None
        self._finished: Story | None = None
        self.story()
        try:
            super().__init__((_LOOPBACK, port), _Handler)
        except (OSError, OverflowError) as error:
            raise UserError(f"cannot listen on port {port}: {error}") from error
        self.url = f"http://{_LOOPBACK}:{self.server_address[1]}/"

    def story(self) -> Story:
        """The run as it stands."""
        with self._lock:
            if self._follower and not (self._folder / MANIFEST).exists():
                # The spool comes and goes, and its last line may be half written.
                with suppress(FileNotFoundError, UserError):
                    self._follower.catch_up()
                return self._follower.story
            self._finished = self._finished or stored_story(self._folder)
            return self._finished


class _Handler(BaseHTTPRequestHandler):
    server: View

    def do_GET(self) -> None:
        # Another site's name, pointed at loopback, must not be able to read the run.
        if urlsplit(f"//{self.headers['Host']}").hostname not in (_LOOPBACK, "localhost"):
            self.send_error(HTTPStatus.FORBIDDEN)
        elif self.path == "/":
            self._reply("text/html", pages.page(self.server.story()))
        elif self.path == "/content.json":
            self._reply("application/json", json.dumps(pages.content(self.server.story())))
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def _reply(self, kind: str, text: str) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(text.encode())

    def log_message(self, format: str, *args: Any) -> None:
        """A request a second is not news."""


def view(run: File, *, port: int = 0) -> View:
    """Make a server for a run's page, by default on any free port."""
    return View(Path(run), port)
