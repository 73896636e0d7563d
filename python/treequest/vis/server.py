"""Serves the viewer for a checkpoint that is still being written.

A page asks several times a second for what it lacks, and the file is read only then. The page holds
prompts and answers, so the server listens on loopback alone. Other users of the machine lack the
token in its address, and another site that points its name at loopback fails the check of `Host`.
"""

import io
import json
import re
import secrets
import sys
import threading
import time
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import parse_qs

from treequest import _core
from treequest.errors import CheckpointError
from treequest.store.database import PathLike
from treequest.store.following import FollowedSearch, Follower
from treequest.vis.overview import Overview
from treequest.vis.renderers.data import write_data
from treequest.vis.renderers.page import page_settings, write_page
from treequest.vis.stored import page_update, status_text

# The curves read every call of every search, so they may take only this share of the time.
_CHARTS_SHARE = 0.1
_LOOPBACK = "127.0.0.1"
# Any port, since a tunnel may forward another one to this.
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "frame-ancestors 'none'",
}


class Updates:
    """Answers a page's question "what is new?". Its cursor says what it has, so none is kept."""

    def __init__(self, path: PathLike) -> None:
        self.file = Follower(path)
        self._turn = threading.Lock()
        self._overview = Overview(self.file)
        self._charts_due = 0.0

    def reply(self, number: int | None, cursor: dict[str, Any]) -> dict[str, Any]:
        with self._turn:
            file = self.file
            file.refresh()
            self._overview.update()
            if len(file.searches) == 1:
                [number] = file.searches
            search = file.searches.get(number or 0)
            news = self._of_search(search, cursor) if search else self._of_overview(cursor)
            status = status_text(file.alive, self._overview.total.last_result_at)
            return {**news, "alive": file.alive, "status": status, "searches": len(file.searches)}

    def _of_search(self, search: FollowedSearch, cursor: dict[str, Any]) -> dict[str, Any]:
        identity, alive = [search.number, search.about.get("id")], self.file.alive
        size = len(search.tree)
        origin = [search.origin, _core.scores_version(search.tree)]
        now = {"search": identity, "origin": origin, "at": search.position, "alive": alive}
        if now.items() <= cursor.items():
            return {"cursor": cursor}
        has = [cursor.get("rows"), cursor.get("ends")]
        is_usable = (
            all(type(count) is int and 0 <= count < 2**32 for count in has)
            and cursor["rows"] <= size
        )
        continues = is_usable and cursor.get("origin") == origin
        update = page_update(
            search, alive, *((cursor["rows"], cursor["ends"]) if continues else ())
        )
        return {
            "cursor": {**now, "rows": update["rows"], "ends": update["ends"]},
            "update": update,
            "isSameSearch": cursor.get("search") == identity,
        }

    def _of_overview(self, cursor: dict[str, Any]) -> dict[str, Any]:
        file = self.file
        opening = [file.opening, file.alive]
        seen = cursor.get("position") if cursor.get("overview") == opening else None
        seen = seen if type(seen) is int else 0
        reply: dict[str, Any] = {}
        if seen != file.position:
            reply["overview"] = {**self._overview.listing(seen), "whole": not seen}
        charted = cursor.get("charted") if seen else None
        began = time.monotonic()
        if charted is None or (charted != file.position and began >= self._charts_due):
            reply["charts"] = self._overview.charts()
            charted = file.position
            self._charts_due = began + (time.monotonic() - began) / _CHARTS_SHARE
        reply["cursor"] = {"overview": opening, "position": file.position, "charted": charted}
        return reply


class WatchServer(ThreadingTCPServer):
    daemon_threads = True
    block_on_close = False
    # Otherwise a port stays taken for a minute after a page was open on it. Windows has no such
    # wait, and there this option would let a second program take a port that is in use.
    allow_reuse_address = sys.platform != "win32"

    def __init__(self, updates: Updates, port: int = 0, theme: str = "auto") -> None:
        self.updates, self.token = updates, secrets.token_urlsafe(24)
        page = io.BytesIO()
        write_page(page, page_settings(theme, name=updates.file.path.name, live=True), [])
        self.page = page.getvalue()
        super().__init__((_LOOPBACK, port), _Handler)

    @property
    def url(self) -> str:
        return f"http://{_LOOPBACK}:{self.server_address[1]}/{self.token}/"


class _Handler(BaseHTTPRequestHandler):
    server: WatchServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 120

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        token, slash, name = path.removeprefix("/").partition("/")
        if not _LOOPBACK_HOST.fullmatch(self.headers.get("Host", "")):
            self.send_error(HTTPStatus.FORBIDDEN, "This server answers only to a loopback name")
        elif not (slash and secrets.compare_digest(token.encode(), self.server.token.encode())):
            self.send_error(HTTPStatus.FORBIDDEN, "Open the whole address that the command printed")
        elif name == "":
            self._send(self.server.page, "text/html; charset=utf-8")
        elif name == "updates":
            self._send_updates(parse_qs(query))
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def _send_updates(self, query: dict[str, list[str]]) -> None:
        try:
            number = int(query["search"][0]) if "search" in query else None
            cursor = dict(json.loads(query.get("cursor", ["{}"])[0]))
        except (ValueError, TypeError, RecursionError):
            return self.send_error(HTTPStatus.BAD_REQUEST)
        try:
            reply = self.server.updates.reply(number, cursor)
        except (CheckpointError, OSError) as error:
            reply = {"error": str(error)}
        body = io.BytesIO()
        write_data(body, reply, "json")
        self._send(body.getvalue(), "application/json")

    def _send(self, body: bytes, kind: str) -> None:
        self.send_response(HTTPStatus.OK)
        for name, value in {**_HEADERS, "Content-Type": kind, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Silent, since every request's path holds the token."""
