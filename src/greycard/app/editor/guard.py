"""Who may talk to the editor: its own page, on this machine, and nothing else."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",  # Private photos stay out of the browser's files.
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Passes on the requests whose path starts with the token, and whose Host and Origin are the server's own.

    The token is no cookie, since every other server on this machine would be sent that. A browser is started with
    the `ticket`, which leads to the token once, since other users can read a command line.
    """

    def __init__(self, app: ASGIApp, port: int, token: str) -> None:
        self.ticket: str | None = secrets.token_urlsafe(24)
        self._app, self._token = app, token
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._own_answer(scope) or self._app)(scope, receive, send_with_headers)

    def _own_answer(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host")
        if host not in self._hosts or headers.get("origin") not in (None, f"http://{host}"):
            return PlainTextResponse("The editor answers only its own page.", 403)
        first = scope["path"].removeprefix("/").partition("/")[0].encode()
        if self.ticket and secrets.compare_digest(first, self.ticket.encode()):
            self.ticket = None
            return RedirectResponse(f"/{self._token}/")
        if not secrets.compare_digest(first, self._token.encode()):
            return PlainTextResponse("Open the address that `greycard edit` printed.", 403)
        return None
