"""Times `ChatModel` beside the bare `openai` SDK, both streaming, and prints a Markdown table.

The server is on loopback in a process of its own, and answers at once unless told to wait, so the
table shows the clients' own work. The two clients take turns, and each figure is a median.
"""

import argparse
import asyncio
import json
import multiprocessing
import re
import socket
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from statistics import median

import openai

from oracle import print_row
from treequest.llm import ChatModel

PROMPT = "Improve this answer. " * 100
MESSAGES = [{"role": "user", "content": PROMPT}]
# A reply of 200 tokens, one in each chunk.
CHOICES = [{"delta": {"content": " Better"}}] * 200 + [{"delta": {}, "finish_reason": "stop"}]
USAGE = {"prompt_tokens": 400, "completion_tokens": 200, "total_tokens": 600}
CHUNKS = [*({"choices": [choice]} for choice in CHOICES), {"choices": [], "usage": USAGE}]
BODY = "".join(f"data: {data}\n\n" for data in [*map(json.dumps, CHUNKS), "[DONE]"]).encode()
HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nContent-Length: %d\r\n\r\n"
CALLS = {1: 50, 256: 512}

# Processor time and elapsed time per call, in seconds.
Times = tuple[float, float]


def serve(listener: socket.socket, delay: float) -> None:
    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                await reader.readexactly(int(re.findall(rb"(?i)content-length: (\d+)", head)[0]))
                await asyncio.sleep(delay)
                writer.write(HEAD % len(BODY) + BODY)
        writer.close()

    async def forever() -> None:
        await (await asyncio.start_server(answer, sock=listener, backlog=1024)).serve_forever()

    asyncio.run(forever())


def timed(run: Callable[[], object], calls: int) -> Times:
    processor, elapsed = time.process_time(), time.perf_counter()
    run()
    return (time.process_time() - processor) / calls, (time.perf_counter() - elapsed) / calls


def in_threads(ask: Callable[[], object], in_flight: int) -> None:
    def work(worker: int) -> None:
        for _ in range(CALLS[in_flight] // in_flight):
            ask()

    with ThreadPoolExecutor(in_flight) as pool:
        list(pool.map(work, range(in_flight)))


async def in_tasks(ask: Callable[[], Awaitable[object]], in_flight: int) -> None:
    async def work() -> None:
        for _ in range(CALLS[in_flight] // in_flight):
            await ask()

    await asyncio.gather(*(work() for _ in range(in_flight)))


def compare(kind: str, in_flight: int, runs: list[Callable[[], object]], rounds: int) -> None:
    for warm_up in runs:
        warm_up()
    pairs = [[timed(run, CALLS[in_flight]) for run in runs] for _ in range(rounds)]
    cells = [f"{median(pair[client][0] for pair in pairs) * 1e3:.2f} ms" for client in (0, 1)]
    cells += [f"{median(ours[it] / bare[it] for bare, ours in pairs):.2f}" for it in (0, 1)]
    print_row(kind, str(in_flight), *cells)


def main(rounds: int, delay: float) -> None:
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    multiprocessing.Process(target=serve, args=[listener, delay], daemon=True).start()
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
    model = ChatModel("m", url, "a-key-for-no-server", input_price=1, output_price=4)
    bare = openai.OpenAI(base_url=url, api_key="a-key-for-no-server")
    awaited = openai.AsyncOpenAI(base_url=url, api_key="a-key-for-no-server")
    request = {"model": "m", "messages": MESSAGES, "stream": True}

    async def read_stream() -> list[object]:
        return [chunk async for chunk in await awaited.chat.completions.create(**request)]

    plain_asks = [lambda: list(bare.chat.completions.create(**request)), lambda: model.text(PROMPT)]
    async_asks = [read_stream, lambda: model.atext(PROMPT)]
    columns = ["SDK, CPU per call", "`ChatModel`, CPU per call", "CPU ratio", "Elapsed time ratio"]
    print_row("Calls", "In flight", *columns, header=True)
    with asyncio.Runner() as loop:
        for count in CALLS:
            runs = [lambda ask=ask, count=count: in_threads(ask, count) for ask in plain_asks]
            compare("Threads", count, runs, rounds)
            runs = [lambda ask=ask, n=count: loop.run(in_tasks(ask, n)) for ask in async_asks]
            compare("Async", count, runs, rounds)
        loop.run(awaited.close())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--delay", type=float, default=0.0, help="the server's seconds per reply")
    arguments = parser.parse_args()
    main(arguments.rounds, arguments.delay)
