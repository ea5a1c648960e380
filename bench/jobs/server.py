"""An HTTP server around GPT-2 with random weights, under a client's load on loopback.

    python server.py threads|werkzeug|aiohttp|queue CLIENTS SECONDS

It prints when it had each request, by its own clock. servers.py sets that beside the report.
"""

import asyncio
import contextlib
import http.server
import json
import os
import queue
import random
import socket
import sys
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any

KIND, CLIENTS, SECONDS = sys.argv[1], int(sys.argv[2]), float(sys.argv[3])
TOKENS, LOOKUP_S, REST_S = 8, 0.01, 0.06
listener = socket.create_server(("127.0.0.1", 0))
spans: list[tuple[float, float]] = []
lookups: list[float] = []


def load(go: int) -> None:
    def ask(seed: int) -> None:
        rests = random.Random(seed)
        while time.monotonic() < end:
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).read()
            time.sleep(rests.expovariate(1 / (REST_S * CLIENTS)))

    url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
    listener.close()
    if os.read(go, 1):
        end = time.monotonic() + SECONDS
        threads = [threading.Thread(target=ask, args=(n,)) for n in range(CLIENTS)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    os._exit(0)


go, start = os.pipe()
if not (client := os.fork()):
    os.close(start)
    load(go)

import torch  # noqa: E402
import transformers  # noqa: E402

model = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=4)).cuda().eval()


def generate() -> bytes:
    prompt = torch.randint(0, 50000, (1, 16)).cuda()
    lengths = {"max_new_tokens": TOKENS, "min_new_tokens": TOKENS}
    tokens = model.generate(prompt, **lengths, do_sample=False, pad_token_id=0)
    return json.dumps(tokens.tolist()).encode()


@contextlib.contextmanager
def timed(record: Callable[[float, float], None]) -> Iterator[None]:
    begin = time.monotonic()
    yield
    record(begin, time.monotonic())


def request() -> contextlib.AbstractContextManager[None]:
    return timed(lambda begin, end: spans.append((begin, end)))


def lookup() -> contextlib.AbstractContextManager[None]:
    return timed(lambda begin, end: lookups.append(end - begin))


def answer(run: Callable[[], bytes]) -> bytes:
    with request():
        with lookup():
            time.sleep(LOOKUP_S)  # expect: input-wait
        return run()


def serve_threads(run: Callable[[], bytes] = generate) -> None:
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = answer(run)
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + body)

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False)
    server.socket = listener
    server.serve_forever()


def serve_queue() -> None:
    jobs: queue.Queue[Future[bytes]] = queue.Queue()

    def work() -> None:
        while True:
            job = jobs.get()
            job.set_result(generate())

    def hand_over() -> bytes:
        job: Future[bytes] = Future()
        jobs.put(job)
        return job.result()

    threading.Thread(target=work).start()
    serve_threads(hand_over)


def serve_werkzeug() -> None:
    from werkzeug.serving import make_server

    def application(_: Any, start_response: Any) -> list[bytes]:
        body = answer(generate)
        start_response("200 OK", [("Content-Length", str(len(body)))])
        return [body]

    make_server("127.0.0.1", 0, application, threaded=True, fd=listener.fileno()).serve_forever()


def serve_aiohttp() -> None:
    from aiohttp import web

    async def handle(_: Any) -> Any:
        with request():
            with lookup():
                await asyncio.sleep(LOOKUP_S)  # expect: input-wait
            return web.Response(body=generate())

    application = web.Application()
    application.router.add_get("/", handle)
    web.run_app(application, sock=listener, print=None)


def finish() -> None:
    os.waitpid(client, 0)
    print("result", json.dumps({"spans": sorted(spans), "lookups": lookups}), flush=True)
    os._exit(0)


generate()
os.write(start, b"go")
threading.Thread(target=finish).start()
globals()[f"serve_{KIND}"]()
