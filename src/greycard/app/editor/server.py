"""Serving a session on loopback."""

import secrets
import socket
import threading
import webbrowser

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount

from greycard.app.editor.guard import Guard
from greycard.app.editor.routes import Routes
from greycard.errors import GreycardError
from greycard.files.text import printable
from greycard.workflows.editing.session import Session

_LOOPBACK = "127.0.0.1"


class Server:
    """The editor of one session. It listens from the start, at `url`, and answers once it is run."""

    def __init__(self, session: Session, port: int = 0) -> None:
        try:
            self._socket = socket.create_server((_LOOPBACK, port))
        except OSError as error:
            raise GreycardError(f"port {port} cannot be used: {error.strerror}") from error
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port, token = self._socket.getsockname()[1], secrets.token_urlsafe(24)
        app = Starlette(
            routes=[Mount(f"/{token}", routes=Routes(session).all())], exception_handlers={GreycardError: _refusal}
        )
        guard = Guard(app, port, token)
        self.url, self.launch_url = (f"http://{_LOOPBACK}:{port}/{secret}/" for secret in (token, guard.ticket))
        config = uvicorn.Config(
            guard, lifespan="off", ws="none", proxy_headers=False, log_config=None, timeout_graceful_shutdown=1
        )
        self._server = uvicorn.Server(config)

    def run(self, *, open_browser: bool = False) -> None:
        """Answer until `stop` is called."""
        if open_browser:  # A browser that runs in the terminal would never return.
            threading.Thread(target=webbrowser.open, args=[self.launch_url], daemon=True).start()
        self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True


def _refusal(_: Request, error: Exception) -> Response:
    return PlainTextResponse(printable(str(error)), 400)
