"""A chat-completions server on loopback."""

import json
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from llm.strict_rules import broken_rules

TOKENS_IN, TOKENS_OUT = 100, 20


@dataclass
class Raw:
    """A response, exactly as it is to be sent."""

    body: Any
    status: int = 200
    headers: dict = field(default_factory=dict)
    keep_alive_lines: int = 0
    """How many blank lines come before the body, one every 20 ms."""
    breaks_off: bool = False
    hangs_up: bool = False
    """The server reads the request, and closes the connection without a word."""


def reply(content, finish_reason="stop", **message):
    if isinstance(content, dict):
        content = json.dumps(content)
    message = {"role": "assistant", "content": content, **message}
    return Raw(
        {
            "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
            "usage": {"prompt_tokens": TOKENS_IN, "completion_tokens": TOKENS_OUT},
        }
    )


def events(*chunks, done=True):
    """A stream. A chunk that has a `type` is sent as an event of that name."""
    names = [f"event: {chunk['type']}\n" if "type" in chunk else "" for chunk in chunks]
    lines = [
        f"{name}data: {json.dumps(chunk)}\n\n" for name, chunk in zip(names, chunks, strict=True)
    ]
    return Raw(
        "".join(lines) + "data: [DONE]\n\n" * done, headers={"Content-Type": "text/event-stream"}
    )


def chunk(content=None, finish_reason=None, **delta):
    choice = {"index": 0, "delta": {"content": content, **delta}, "finish_reason": finish_reason}
    return {"choices": [choice], "usage": None}


def streamed(response):
    """What `reply` gives as a stream, and anything else as it is."""
    match response:
        case Raw({"choices": [{"message": message, **choice}], "usage": usage}, 200, _, 0, False):
            content = message["content"]
            pieces = [content[:3], content[3:]] if isinstance(content, str) else [content]
            chunks = [chunk(**{**message, "content": None}), *map(chunk, pieces)]
            return events(*chunks, {"choices": [choice]}, {"choices": [], "usage": usage})
    return response


def failure(status, message="it broke"):
    return Raw({"error": {"message": message}}, status)


def example_of(schema, root=None, index=0, label="text"):
    """Something that fits a schema. A list of integers counts up, so it is a ranking too."""
    root = root or schema
    if "$ref" in schema:
        return example_of(root["$defs"][schema["$ref"].split("/")[-1]], root, index, label)
    if "anyOf" in schema:
        return example_of(schema["anyOf"][-1], root, index, label)
    if "enum" in schema:
        return schema["enum"][0]
    if schema["type"] == "object":
        return {name: example_of(it, root, 0, name) for name, it in schema["properties"].items()}
    if schema["type"] == "array":
        count = schema.get("minItems", 2)
        return [example_of(schema["items"], root, index, label) for index in range(count)]
    number = schema.get("minimum", 1) + index
    return {"string": f"{label} {index}", "boolean": True, "null": None}.get(schema["type"], number)


class ChatServer(ThreadingHTTPServer):
    """Sends what `script` holds, and after that what `answer(request)` gives."""

    request_queue_size = 2048
    streams = False

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script = deque()
        self.requests = []
        self.headers = []
        self.paths = []
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def will_send(self, *replies):
        self.script.extend(replies)

    @property
    def prompts(self):
        return [request["messages"][-1]["content"] for request in self.requests]

    def answer(self, request):
        if form := request.get("response_format"):
            return example_of(form["json_schema"]["schema"])
        return "an answer"

    def respond(self, request):
        form = request.get("response_format", {}).get("json_schema", {})
        if form.get("strict") and (broken := broken_rules(form)):
            return failure(400, f"invalid schema: {broken}")
        response = self.script.popleft() if self.script else self.answer(request)
        response = response if isinstance(response, Raw) else reply(response)
        return streamed(response) if self.streams and request.get("stream") else response

    def handle_error(self, request, client_address):
        """A client that hangs up early is part of some tests."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.headers.append(self.headers)
        self.server.paths.append(self.path)
        response = self.server.respond(request)
        if response.hangs_up:
            self.close_connection = True
            return
        body = response.body if isinstance(response.body, str) else json.dumps(response.body)
        self.send_response(response.status)
        self.send_header("Content-Length", str(len(body.encode()) + response.keep_alive_lines))
        usual = {"Content-Type": "application/json", "Retry-After-Ms": "1"}
        for name, value in (usual | response.headers).items():
            self.send_header(name, value)
        self.end_headers()
        for _ in range(response.keep_alive_lines):
            self.wfile.write(b"\n")
            time.sleep(0.02)
        if response.breaks_off:
            self.close_connection, body = True, body[:10]
        self.wfile.write(body.encode())

    def log_message(self, *arguments):
        """Quiet."""
