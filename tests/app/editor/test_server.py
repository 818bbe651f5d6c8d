import json
import socket
import subprocess
import sys
import threading
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from greycard.app.editor import views
from greycard.app.editor.server import Server
from greycard.errors import GreycardError
from tests.shoot import opened


@pytest.fixture
def session(shoot, here):
    (shoot / "d.jpg").write_text("no photo")
    return opened(shoot, **here)


@pytest.fixture
def server(session):
    server = Server(session)
    thread = threading.Thread(target=server.run)
    thread.start()
    yield server
    server.stop()
    thread.join()


def ask(server, path, body=None, root=None, **headers):
    address = urlsplit(server.url)
    connection = HTTPConnection(address.netloc, timeout=60)
    connection.request("GET" if body is None else "POST", (root or address.path) + path, body, headers)
    response = connection.getresponse()
    response.content = response.read()
    connection.close()
    return response


def test_it_needs_its_token_host_and_origin(server, session):
    address, accept = urlsplit(server.url), '{"photo": 0}'
    assert server._socket.getsockname() == ("127.0.0.1", address.port) and len(address.path) > 30
    for path, body in (("", None), ("state", None), ("photos/0/before", None), ("do/accept", accept)):
        for wrong in (
            {"root": "/"},
            {"root": address.path[:-2] + "/"},
            {"root": "/%C3%A9/"},
            {"Host": f"other.invalid:{address.port}"},
            {"Host": "127.0.0.1"},
            {"Origin": "http://other.invalid"},
            {"Origin": "http://127.0.0.1"},
            {"Origin": "null"},
        ):
            assert ask(server, path, body, **wrong).status == 403
    assert session.steps == (0, 0)
    assert ask(server, "do/accept", accept, Origin=f"http://{address.netloc}").status == 200
    assert "default-src 'none'" in ask(server, "").getheader("Content-Security-Policy")


def test_the_address_that_the_browser_is_started_with_works_once(server):
    root = urlsplit(server.launch_url).path
    assert ask(server, "", root=root).getheader("Location") == urlsplit(server.url).path != root
    assert ask(server, "", root=root).status == 403


def test_it_serves_only_its_photos_and_says_why_one_is_unreadable(server):
    assert ask(server, "photos/5/after?kelvin=4000&side=64").content.startswith(b"\xff\xd8")
    for path in ("photos/7/before", "photos/-1/before", "photos/0/a0.dng", "../c.jpg", "%2e%2e/routes.py", "c.jpg"):
        assert ask(server, path).status in (400, 404)
    assert b"is not an image" in ask(server, "photos/6/before").content
    assert [index for index, _ in json.loads(ask(server, "state").content)["failed"]] == [6]


def test_a_wrong_request_is_refused_and_decides_nothing(server, session):
    for action, body in (
        ("accept", "not JSON"),
        ("accept", "[1]"),
        ("accept", '{"photo": "0"}'),
        ("unknown", '{"photo": 0}'),
        ("adjust", '{"photo": 0, "kelvin": NaN}'),
        ("adjust", '{"photo": 0, "tint": []}'),
        ("click", '{"photo": 0, "kind": "grey", "x": 2, "y": 0}'),
        ("click", '{"photo": -1, "kind": "grey", "x": 0, "y": 0}'),
        ("split", '{"photo": 0, "photos": [{}]}'),
        ("copies", '{"folder": ""}'),
        ("sidecars", '{"editor": "unknown"}'),
    ):
        assert ask(server, f"do/{action}", body).status == 400, (action, body)
    assert session.steps == (0, 0)


def test_a_port_that_is_taken_is_named(session):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(GreycardError, match="cannot be used"):
        Server(session, taken.getsockname()[1])


def test_the_doubtful_groups_come_first_and_of_those_the_largest(shoot, here):
    content = json.loads(opened(shoot, **here).file.read_text())
    content["groups"][0]["photos"], content["groups"][1]["photos"] = (
        content["groups"][0]["photos"][:1],
        content["groups"][0]["photos"][1:],
    )
    for group, doubt in zip(content["groups"], ("unsure", "unsure", None), strict=True):
        group["doubt"] = doubt
    (shoot / "greycard-decisions.json").write_text(json.dumps(content))
    session = opened([shoot / name for name in ("c.jpg", "a0.dng", "a1.dng", "a2.dng")], **here)
    assert [group["photos"] for group in views.state(session)["groups"]] == [[2, 3], [1], [0]]


def test_only_edit_loads_the_server(samples):
    code = (
        "import sys; from greycard.cli.main import main\n"
        "for arguments in ['--help'], ['estimate', sys.argv[1]]:\n"
        "    try: main(arguments)\n"
        "    except SystemExit as stop: assert not stop.code\n"
        "assert not {'starlette', 'uvicorn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, samples[".png"]], check=True, capture_output=True)
