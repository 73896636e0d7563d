"""Runs a real coding agent against a scripted server, and prints what came of it as JSON.

The test starts this in a network of its own, with an empty home and a made-up key.
"""

import json
import math
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from treequest.calls.usage import CallMeter, running_call
from treequest.code import Agent, Project

INPUT_TOKENS = 10_000
OUTPUT_TOKENS = 10_000


def anthropic_events(model, command):
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 1}
    message = {"id": f"msg_{len(requests)}", "type": "message", "role": "assistant", "content": []}
    yield {"type": "message_start", "message": message | {"model": model, "usage": usage}}
    block = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": "Done."}
    if command:
        block = {"type": "tool_use", "id": f"toolu_{len(requests)}", "name": "Bash", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": command})}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    ending = {"stop_reason": "tool_use" if command else "end_turn"}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": OUTPUT_TOKENS}}
    yield {"type": "message_stop"}


def openai_events(model, command):
    text = [{"type": "output_text", "text": "Done."}]
    item = {"type": "message", "role": "assistant", "content": text}
    if command:
        item = {"type": "function_call", "name": "exec_command", "call_id": f"c{len(requests)}"}
        item["arguments"] = json.dumps({"cmd": command})
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = INPUT_TOKENS + OUTPUT_TOKENS
    yield {"type": "response.created", "response": {"id": "r"}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": "r", "usage": usage}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        command = commands.pop(0) if commands else None
        if command == "hang":
            threading.Event().wait()
        requests.append({"headers": str(self.headers), "body": json.dumps(body)})
        events = anthropic_events if "/messages" in self.path else openai_events
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events(body["model"], command):
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

    def log_message(self, *arguments):
        pass


requests = []
commands = json.loads(sys.argv[2])
server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
url = f"http://127.0.0.1:{server.server_port}"
os.environ["ANTHROPIC_BASE_URL"] = url
os.environ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
(Path.home() / ".codex").mkdir(exist_ok=True)
(Path.home() / ".codex/config.toml").write_text(
    f"""
    model_provider = "scripted"
    check_for_update_on_startup = false
    analytics.enabled = false
    [model_providers.scripted]
    name = "scripted"
    base_url = "{url}/v1"
    requires_openai_auth = true
    """
)
options = json.loads(sys.argv[3])
call = CallMeter()
call.allowance = options.pop("allowance", math.inf)
running_call.set(call)
project = Project(".", editable=["src"])
outcome = Agent(sys.argv[1], **options).edit(project, "Make it quick.")
result = {"changes": outcome.state, "cost": outcome.cost, "requests": requests}
print(json.dumps(result, default=bytes.decode))
