import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from cloudidsd.daemon import lists
from cloudidsd.daemon.config import load_config
from cloudidsd.daemon.lists import ListKeeper
from cloudidsd.daemon.settings import ListSettings
from cloudidsd.errors import InputError
from cloudidsd.storage.layout import StateDirectory


@pytest.fixture
def publisher():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body, size = server.answers.pop(0)
            self.send_response(status)
            self.send_header("Content-Length", str(size or len(body)))
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def sizes(keeper):
    return [len(each) for each in keeper.lists]


def test_a_file_is_read_again_when_it_changes_and_kept_when_it_breaks(tmp_path):
    (path := tmp_path / "own").write_text("192.0.2.1\n")
    keeper = ListKeeper({"own": ListSettings(path=str(path))}, StateDirectory(tmp_path))
    first = keeper.lists
    keeper.refresh()
    assert keeper.lists == first
    path.unlink()
    keeper.refresh()
    assert keeper.lists == first and "No such file" in keeper.problems["own"]
    path.write_text("192.0.2.1\n192.0.2.2\n")
    keeper.refresh()
    assert (sizes(keeper), keeper.problems) == ([2], {})
    keeper.reconfigure({})
    keeper.refresh()
    assert keeper.lists == ()


def test_a_download_outlives_failures_and_restarts(tmp_path, publisher, monkeypatch, caplog):
    settings = ListSettings(url=f"http://127.0.0.1:{publisher.server_port}/?key=hunter2")
    failures = [(429, b"", 0), (200, b"<html>Slow down</html>", 0), (200, b"192.0.2.1", 99)]
    publisher.answers = [(200, b"192.0.2.1\n192.0.2.2\n", 0), *failures]
    monkeypatch.setattr(lists, "RETRY_SECONDS", 0)
    keeper = ListKeeper({"feed": settings}, state := StateDirectory(tmp_path))
    assert keeper.lists == ()
    keeper.refresh()
    keeper.refresh()
    assert (sizes(keeper), publisher.answers) == ([2], failures)
    os.utime(lists.path_of("feed", settings, state), (0, 0))
    for cause in ("HTTP status 429", "no known format", "cut off"):
        keeper.refresh()
        assert sizes(keeper) == [2] and cause in keeper.problems["feed"]
    assert sizes(ListKeeper({"feed": settings}, state)) == [2]
    assert "hunter2" not in caplog.text


@pytest.mark.parametrize("table", [{}, {"path": "a", "url": "https://example.org/"}, {"url": "file:///a"}])
def test_a_list_needs_one_good_source(table):
    with pytest.raises(InputError, match="lists"):
        load_config(None, {"lists": {"own": table}})
