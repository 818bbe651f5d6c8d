"""What the page may ask for. A photo is named by its number in the session, never by a path."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from greycard.app.editor import views
from greycard.errors import GreycardError
from greycard.files.decisions import decisions_text
from greycard.workflows.editing.export import Export
from greycard.workflows.editing.groups import adjusted
from greycard.workflows.editing.pictures import Pictures
from greycard.workflows.editing.session import DEFAULT_NAME, Session
from greycard.workflows.options import choice

_STATIC = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}  # Windows' own table is often wrong.
_SLIDERS = ("kelvin", "tint", "strength")


class Routes:
    def __init__(self, session: Session) -> None:
        self._session, self._pictures = session, Pictures(session)
        self._export: Export | None = None

    def all(self) -> list[BaseRoute]:
        return [
            *(_static(path) for path in _STATIC.iterdir() if path.suffix in _TYPES),
            Route("/shoot", lambda _: JSONResponse(views.shoot(self._session))),
            Route("/state", self._state),
            Route("/decisions", self._download),
            Route("/photos/{photo:int}", lambda request: JSONResponse(views.photo(self._session, _photo(request)))),
            Route("/photos/{photo:int}/{picture}", self._picture),
            Route("/do/{action}", self._do, methods=["POST"]),
        ]

    def _state(self, request: Request) -> Response:
        """Answer with the progress of writing, and with the groups unless the page has seen this revision."""
        is_seen = request.query_params.get("seen") == str(self._session.layout().revision)
        return JSONResponse({"export": views.export(self._export), **({} if is_seen else views.state(self._session))})

    def _download(self, _: Request) -> Response:
        headers = {"Content-Disposition": f'attachment; filename="{DEFAULT_NAME}"'}
        return Response(decisions_text(self._session.decisions()), headers=headers, media_type="application/json")

    def _picture(self, request: Request) -> Response:
        """Answer with a JPEG. The values of a slider that is still held are shown, but not decided."""
        photo, query = _photo(request), request.query_params
        which = choice("picture", request.path_params["picture"], ("before", "after", "map", "thumbnail"))
        group, member = self._session.home(photo)
        if held := _numbers(query, *_SLIDERS):
            group = adjusted(group, member.key, **held)
        if which == "thumbnail":
            jpeg = self._pictures.thumbnail(photo, group, member)
        elif which == "map":
            jpeg = self._pictures.map(photo, group, member, **_numbers(query, "side"))
        else:
            jpeg = self._pictures.preview(photo, group if which == "after" else None, member, **_numbers(query, "side"))
        return Response(jpeg, media_type="image/jpeg")

    async def _do(self, request: Request) -> Response:
        return await run_in_threadpool(self._done, request.path_params["action"], await request.body())

    def _done(self, action: str, body: bytes) -> Response:
        try:
            asked = dict(json.loads(body))
        except (ValueError, TypeError):
            raise GreycardError("a request must be a JSON object") from None
        session, photo = self._session, _typed(asked, "photo", int, -1)
        actions: dict[str, Callable[[], object]] = {
            "accept": lambda: session.judge(photo, "accepted"),
            "original": lambda: session.judge(photo, "original"),
            "adjust": lambda: session.adjust(photo, **_numbers(asked, *_SLIDERS)),
            "intent": lambda: session.set_intent(photo, choice("intent", asked.get("intent"), ("natural", "neutral"))),
            "mixed": lambda: session.set_mixed(photo, _typed(asked, "mixed", bool)),
            "click": lambda: self._click(photo, asked),
            "reset": lambda: session.reset(photo),
            "split": lambda: session.split(
                photo, [each for each in _typed(asked, "photos", list) if type(each) is int]
            ),
            "join": lambda: session.join(photo, _typed(asked, "other", int)),
            "undo": session.undo,
            "redo": session.redo,
            "save": session.save,
            "copies": lambda: self._write(asked),
            "sidecars": lambda: self._write(asked, _typed(asked, "editor", str)),
            "stop": (self._export or Export()).stop,
        }
        answer = actions[choice("action", action, actions)]()
        return JSONResponse({"answer": answer, "export": views.export(self._export), **views.state(session)})

    def _click(self, photo: int, asked: Mapping[str, Any]) -> object:
        kind, point = choice("click", asked.get("kind"), ("grey", "skin")), _numbers(asked, "x", "y")
        self._session.home(photo)
        x, y = (point.get(axis, -1) for axis in "xy")
        return self._session.click(photo, self._pictures.photo(photo), kind, x, y, _typed(asked, "add", bool, False))

    def _write(self, asked: Mapping[str, Any], editor: str | None = None) -> None:
        if self._export and not self._export.finished.is_set():
            raise GreycardError("files are being written already")
        folder = os.path.expanduser(_typed(asked, "folder", str, "").strip())
        if "\0" in folder or not (folder or editor):
            raise GreycardError("say in which folder to write the copies")
        export, replace = Export(), _typed(asked, "replace", bool, False)
        if editor is None:
            export.copies(self._session, os.path.join(folder, ""), _typed(asked, "format", str, "") or None, replace)
        else:
            export.sidecars(self._session, editor, folder or None, replace)
        self._export = export


def _static(path: Path) -> Route:
    name = "" if path.name == "index.html" else path.name
    return Route(f"/{name}", lambda _: Response(path.read_bytes(), media_type=_TYPES[path.suffix]))


def _photo(request: Request) -> int:
    return request.path_params["photo"]


def _typed(asked: Mapping[str, Any], name: str, kind: type, default: object = None) -> Any:
    value = asked.get(name, default)
    if type(value) is not kind:
        raise GreycardError(f"{name} must be of type {kind.__name__}")
    return value


def _numbers(asked: Mapping[str, Any], *names: str) -> dict[str, float]:
    """Return those of the named numbers that are there."""
    try:
        numbers = {name: float(asked[name]) for name in names if name in asked}
        if all(abs(value) < 1e9 for value in numbers.values()):
            return numbers
    except (ValueError, TypeError, OverflowError):
        pass
    raise GreycardError(f"each of {', '.join(names)} must be a number")
