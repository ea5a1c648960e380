"""Servers under a slow client, and loops that only look like one. Usage: servers.py SCENARIO.

The mark is on the wait inside a request or a step. Each prints how long its own clock saw it busy.
"""

import asyncio
import contextlib
import ctypes
import http.server
import os
import queue
import socket
import sys
import threading
import time
from pathlib import Path

REQUESTS, INSIDE, BETWEEN = 8, 0.04, 0.08
HERE = ("127.0.0.1", 0)
REQUEST = b"GET / HTTP/1.1\r\nHost: test\r\n\r\n"
cuda = ctypes.PyDLL("libcuda.so.1")
device = ctypes.c_void_p()


def work():
    cuda.cuMemsetD8Async(device, 0, ctypes.c_size_t(8), None)


@contextlib.contextmanager
def timed():
    start = time.monotonic()
    yield
    print(time.monotonic() - start, flush=True)


def await_rest(pid):
    """A free-threaded build yields its core many times before it sleeps on a lock. On a loaded
    machine that outlasts the next request, and a thread that runs hides one that waits."""
    while Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("R"):
        time.sleep(0.005)


def ask(server, address, keep_alive, requests):
    connection = None
    for _ in range(requests):
        await_rest(server)
        connection = connection if keep_alive and connection else socket.create_connection(address)
        connection.sendall(REQUEST)
        reply = b""
        while not reply.endswith(b"done") and (more := connection.recv(1000)):
            reply += more
        if not keep_alive:
            connection.close()
        time.sleep(BETWEEN)


def listener_with_client(keep_alive=False, requests=REQUESTS):
    """The client is a process of its own, and each of the two ends when the other does."""
    listener, server = socket.create_server(HERE), os.getpid()
    if client := os.fork():
        threading.Thread(target=lambda: (os.waitpid(client, 0), os._exit(0))).start()
        cuda.cuMemAlloc_v2(ctypes.byref(device), 8)
        return listener
    address = listener.getsockname()
    listener.close()
    with contextlib.suppress(ConnectionError, FileNotFoundError, ProcessLookupError):
        ask(server, address, keep_alive, requests)
    os._exit(0)


def serve_http(answer, listener, kind=http.server.ThreadingHTTPServer):
    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            answer()
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\ndone")

    server = kind(HERE, Handler, bind_and_activate=False)
    server.socket = listener
    server.serve_forever()


def thread_for_each_request():  # scenario
    def answer():
        with timed():
            time.sleep(INSIDE)  # note: input-wait
            work()

    serve_http(answer, listener_with_client())


def connection_kept_alive():  # scenario
    def answer():
        with timed():
            work()
            time.sleep(INSIDE)  # note: input-wait
            work()

    serve_http(answer, listener_with_client(keep_alive=True), http.server.HTTPServer)


def worker_behind_a_queue():  # scenario
    jobs = queue.Queue()

    def worker():
        while True:
            done = jobs.get()
            work()
            done.set()

    def answer():
        with timed():
            time.sleep(INSIDE)  # note: input-wait
            jobs.put(done := threading.Event())
            done.wait()

    listener = listener_with_client()
    threading.Thread(target=serve_http, args=(answer, listener)).start()
    worker()


def bare_socket():  # scenario
    listener = listener_with_client()
    while True:
        with listener.accept()[0] as connection, timed():
            connection.recv(1000)
            time.sleep(INSIDE)  # note: input-wait
            work()
            connection.sendall(b"done")


def bare_socket_kept_alive():  # scenario
    connection = listener_with_client(keep_alive=True).accept()[0]
    while connection.recv(1000):
        with timed():
            time.sleep(INSIDE)  # note: input-wait
            work()
            connection.sendall(b"done")


def bare_socket_with_a_timeout():  # scenario
    with listener_with_client(keep_alive=True) as listener:
        connection = listener.accept()[0]
    connection.settimeout(60)
    while connection.recv(1000):
        with timed():
            time.sleep(INSIDE)  # note: input-wait
            work()
            os.write(connection.fileno(), b"done")


def bare_event_loop():  # scenario
    async def answer(reader, writer):
        while await reader.read(1000):
            with timed():
                await asyncio.sleep(INSIDE)  # note: input-wait
                work()
                writer.write(b"done")

    async def main(listener):
        await (await asyncio.start_server(answer, sock=listener)).serve_forever()

    asyncio.run(main(listener_with_client(keep_alive=True)))


def bare_threads_and_a_worker():  # scenario
    def answer(connection):
        with connection, timed():
            connection.recv(1000)
            time.sleep(INSIDE)  # note: input-wait
            jobs.put(done := threading.Event())
            done.wait()
            connection.sendall(b"done")

    def accept():
        while True:
            threading.Thread(target=answer, args=[listener.accept()[0]]).start()

    jobs, listener = queue.Queue(), listener_with_client()
    threading.Thread(target=accept).start()
    while done := jobs.get():
        work()
        time.sleep(0.005)
        done.set()


def bare_event_loop_and_an_engine():  # scenario
    async def engine(jobs):
        while done := await jobs.get():
            work()
            await asyncio.sleep(0.005)
            done.set()

    async def main(listener):
        async def answer(reader, writer):
            with timed():
                await reader.read(1000)
                await asyncio.sleep(INSIDE)  # note: input-wait
                jobs.put_nowait(done := asyncio.Event())
                await done.wait()
                writer.write(b"done")

        jobs = asyncio.Queue()
        await asyncio.start_server(answer, sock=listener)
        await engine(jobs)

    asyncio.run(main(listener_with_client()))


def with_werkzeug():  # scenario
    from werkzeug.serving import make_server

    def application(_, start_response):
        with timed():
            time.sleep(INSIDE)  # note: input-wait
            work()
        start_response("200 OK", [("Content-Length", "4")])
        return [b"done"]

    listener = listener_with_client()
    make_server(*HERE, application, threaded=True, fd=listener.fileno()).serve_forever()


def with_aiohttp():  # scenario
    from aiohttp import web

    async def features():
        await asyncio.sleep(INSIDE)  # note: input-wait

    async def answer(_):
        with timed():
            await features()
            await asyncio.get_running_loop().run_in_executor(None, work)
        return web.Response(text="done")

    application = web.Application()
    application.router.add_get("/", answer)
    web.run_app(application, sock=listener_with_client(), print=None)


def training_beside_a_status_page():  # scenario
    batches = queue.Queue()
    listener = listener_with_client(requests=1000)
    threading.Thread(target=serve_http, args=(int, listener), daemon=True).start()
    for _ in range(REQUESTS):
        with timed():
            threading.Timer(INSIDE * 1.3, batches.put, [0]).start()
            batches.get()  # note: input-wait
            work()
    os._exit(0)


def training_beside_a_page_that_nobody_reads():  # scenario
    def load():
        while True:
            time.sleep(INSIDE)
            batches.put(0)

    batches = queue.Queue()
    threading.Thread(target=serve_http, args=(int, socket.create_server(HERE))).start()
    threading.Thread(target=load).start()
    cuda.cuMemAlloc_v2(ctypes.byref(device), 8)
    for _ in range(REQUESTS):
        batches.get()  # note: input-wait
        work()
    os._exit(0)


def training_from_a_socket():  # scenario
    listener = socket.create_server(HERE)
    producer = socket.create_connection(listener.getsockname())
    batches = listener.accept()[0]
    batches.settimeout(60)
    cuda.cuMemAlloc_v2(ctypes.byref(device), 8)
    for _ in range(REQUESTS):
        with timed():
            threading.Timer(INSIDE, producer.send, [b"x"]).start()
            batches.recv(1)  # note: input-wait
            work()


def training_that_asks_for_its_batches():  # scenario
    listener = socket.create_server(HERE)
    batches = socket.create_connection(listener.getsockname())
    store = listener.accept()[0]
    cuda.cuMemAlloc_v2(ctypes.byref(device), 8)
    for _ in range(REQUESTS):
        batches.send(b"?")
        threading.Timer(INSIDE, store.send, [b"x"]).start()
        batches.recv(1)  # note: input-wait
        work()


def training_from_a_store_in_its_own_process():  # scenario
    listener = socket.create_server(HERE)

    def answer():
        while True:
            with listener.accept()[0] as connection:
                time.sleep(INSIDE)
                connection.send(b"x")

    threading.Thread(target=answer, daemon=True).start()
    cuda.cuMemAlloc_v2(ctypes.byref(device), 8)
    for _ in range(REQUESTS):
        socket.create_connection(listener.getsockname()).recv(1)  # note: input-wait
        work()


def training_in_an_event_loop():  # scenario
    async def train():
        for _ in range(REQUESTS):
            with timed():
                await asyncio.sleep(INSIDE)  # note: input-wait
                work()

    cuda.cuMemAlloc_v2(ctypes.byref(device), 8)
    asyncio.run(train())


globals()[sys.argv[1]]()
