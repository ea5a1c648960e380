"""Programs that hang, and that only pause. Usage: hangs.py SCENARIO.

One that hangs waits until the file `seen` exists. A scenario's name ends in its number of ranks.
"""

import asyncio
import ctypes
import functools
import http.server
import multiprocessing
import multiprocessing.connection
import multiprocessing.resource_sharer
import os
import queue
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

STEPS, PAUSE = 12, 2.5
cuda = ctypes.CDLL("libcuda.so.1")
device = ctypes.c_void_p()


def work():
    if not device:
        cuda.cuMemAlloc_v2(ctypes.byref(device), 8)
    cuda.cuMemsetD8Async(device, 0, ctypes.c_size_t(8), None)
    time.sleep(0.002)


def end_when_seen():
    while not os.path.exists("seen"):
        time.sleep(0.1)
    os._exit(0)


def start_together(size):
    """Else the wait for a rank that is slow to start would be a hang of its own."""
    Path(f"started.{os.environ['RANK']}").touch()
    while len(list(Path().glob("started.*"))) < size:
        time.sleep(0.02)


def compute():
    end = time.monotonic() + PAUSE
    while time.monotonic() < end:
        pass


def join(linked=True):
    from job_library import Rank

    return Rank(linked=linked)


def serve():
    server = http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()


def deadlock():  # scenario
    lock = threading.Lock()
    for step in range(STEPS):
        work()
        if step > 9:
            lock.acquire()  # expect: hang


def stuck_at_an_await():  # scenario
    async def fetch(step):
        await asyncio.sleep(600 * (step > 9))  # expect: hang

    async def train():
        for step in range(STEPS):
            work()
            await fetch(step)

    async def main():
        bystander = asyncio.create_task(asyncio.Event().wait())
        await asyncio.gather(train(), bystander)

    asyncio.run(main())


def at_an_accepted_wait():  # scenario
    for step in range(STEPS):
        work()
        # gpu-ok: the host needs a rest
        time.sleep(600 * (step > 9))  # expect: hang


def accepted():  # scenario
    for step in range(STEPS):
        work()
        time.sleep(PAUSE * (step == 9))  # gpu-ok: [run] hang, as the host needs a long rest


def endless_loop():  # scenario
    for step in range(STEPS):
        work()
        if step > 9:
            all(iter(lambda: 1, 0))  # expect: hang


def polling_for_a_flag():  # scenario
    flag = ctypes.byref(ctypes.c_int())
    read = functools.partial(cuda.cuMemcpyDtoH_v2, flag, device, 4)
    for step in range(STEPS):
        work()
        while step > 9:
            read() or time.sleep(0.1)  # expect: hang


def starved_beside_a_status_page():  # scenario
    serve()
    batches = queue.Queue()
    for step in range(STEPS):
        batches.put(step)
    while True:
        batches.get()  # expect: hang
        work()


def starved_beside_a_sharer_of_files():  # scenario
    """Its thread listens, as in any process that has sent a tensor to another."""
    tempfile.tempdir = "/proc/self/cwd"  # a socket's path must be short
    multiprocessing.resource_sharer.DupFd(2)
    for _ in range(STEPS):
        work()
    queue.Queue().get()  # expect: hang


def absent_of_3():  # scenario
    rank = join()
    for step in range(STEPS):
        if rank.rank == 1 and step == 9:
            time.sleep(600)  # expect: hang
        rank.all_reduce()
        rank.synchronize()


def absent_from_an_unseen_nccl_of_2():  # scenario
    rank = join(linked=False)
    for step in range(STEPS):
        if rank.rank == 1 and step == 9:
            time.sleep(600)  # expect: hang
        rank.all_reduce()
        rank.synchronize()


def absent_behind_another_of_4():  # scenario
    rank = join()
    pair = rank.split(rank.rank // 2)
    for step in range(STEPS):
        if rank.rank == 3 and step == 9:
            threading.Event().wait()  # expect: hang
        rank.all_reduce(among=pair)
        rank.synchronize()
        rank.all_reduce()
        rank.synchronize()


def never_receives_of_2():  # scenario
    rank = join()
    for step in range(STEPS):
        work()
        if rank.rank == 1 and step == 9:
            time.sleep(600)  # expect: hang
        (rank.receive if rank.rank else rank.send)(1 - rank.rank)
    time.sleep(600)


def never_joins_of_2():  # scenario
    cuda.cuInit(0)
    if os.environ["RANK"] == "1":
        time.sleep(600)  # expect: hang
    rank = join()
    rank.all_reduce()
    rank.synchronize()


def never_calls_of_2():  # scenario
    if os.environ["RANK"] == "1":
        time.sleep(600)
    rank = join()
    rank.all_reduce()
    rank.synchronize()  # expect: hang


def different_call_of_2():  # scenario
    rank = join()
    for step in range(STEPS):
        if rank.rank == 0 and step == 9:
            rank.broadcast()  # expect: hang
        rank.all_reduce()
        while rank.cuda.cuStreamQuery(rank.stream):
            time.sleep(0.001)


def left_early_of_2():  # scenario
    rank = join()
    for _ in range(STEPS - rank.rank):
        rank.all_reduce()  # expect: hang
        rank.synchronize()
    if rank.rank:
        os._exit(0)


def starts_and_ends_on_the_host():  # scenario
    work()
    compute()
    for _ in range(STEPS):
        work()
    compute()


def library(path, name, body):
    """A function of that name in a framework's file."""
    names = {"body": body}
    exec(compile(f"def {name}(): body()", f"/lib/{path}", "exec"), names)
    return names[name]


def pause_in_the_loop(pause):
    for step in range(STEPS):
        work()
        if step == 9:
            pause()


def slow_workers():  # scenario
    def wait():
        worker = multiprocessing.get_context("fork").Process(target=compute)
        worker.start()
        worker.join()

    pause_in_the_loop(library("torch/utils/data/dataloader.py", "_get_data", wait))


def slow_dataset():  # scenario
    pause_in_the_loop(library("torch/utils/data/_utils/fetch.py", "fetch", compute))


def saves_to_a_slow_store():  # scenario
    pause_in_the_loop(library("torch/serialization.py", "save", lambda: time.sleep(PAUSE)))


def saves_in_its_own_way():  # scenario
    def save():
        end = time.monotonic() + PAUSE
        with open(os.devnull, "wb") as file:
            while time.monotonic() < end:
                file.write(bytes(8 << 20))
                time.sleep(0.01)

    pause_in_the_loop(save)


def becomes_another_program():  # scenario
    pause_in_the_loop(lambda: os.execlp("sleep", "sleep", str(PAUSE)))


def one_ends_well_before_the_other_of_2():  # scenario
    rank = join()
    for _ in range(STEPS):
        rank.all_reduce()
        rank.synchronize()
    if rank.rank == 0:
        compute()


def store_that_never_answers():
    pause_in_the_loop(library("torch/serialization.py", "save", lambda: time.sleep(600)))


def idle_server():  # scenario
    for _ in range(STEPS):
        work()
    serve()
    time.sleep(PAUSE)


def idle_server_on_a_listener():  # scenario
    with multiprocessing.connection.Listener(("127.0.0.1", 0)) as listener:
        threading.Timer(PAUSE, socket.create_connection, [listener.address]).start()
        pause_in_the_loop(listener.accept)


def connected_pair():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return socket.create_connection(listener.getsockname()), listener.accept()[0]


def idle_server_on_a_connection():  # scenario
    client, server = connected_pair()
    for step in range(STEPS):
        threading.Timer(PAUSE * (step == 9), client.send, [b"?"]).start()
        server.recv(1)
        work()
        server.send(b"x")


def absent_while_a_peer_reads_of_2():  # scenario
    """NCCL's ranks meet on connections like a server's."""
    work()
    if os.environ["RANK"] == "1":
        time.sleep(600)  # expect: hang
    _, accepted = connected_pair()
    accepted.send(b"x")
    library("torch/distributed/distributed_c10d.py", "barrier", lambda: accepted.recv(1))()


def starved_by_its_store():  # scenario
    batches, store = connected_pair()
    store.send(b"x" * STEPS)
    while True:
        batches.send(b"?")
        batches.recv(1)  # expect: hang
        work()


def idle_worker_of_a_server():  # scenario
    def worker():
        while True:
            work()
            jobs.get()

    context = multiprocessing.get_context("fork")
    jobs = context.Queue()
    context.Process(target=worker, daemon=True).start()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PAUSE)
        try:
            listener.accept()
        except TimeoutError:
            pass


def long_queue():  # scenario
    spin, ns = ctypes.c_void_p(), ctypes.c_uint64(int(PAUSE * 1e9 / 50))
    cuda.cuModuleGetFunction(ctypes.byref(spin), None, b"spin")
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(ns))
    for _ in range(50):
        cuda.cuLaunchKernel(spin, 1, 1, 1, 1, 1, 1, 0, None, arguments, None)
    cuda.cuCtxSynchronize()


def parent_of_a_worker():  # scenario
    work()
    if not os.fork():
        end = time.monotonic() + PAUSE
        while time.monotonic() < end:
            work()
        os._exit(0)
    os.wait()
    time.sleep(0.3)


def one_starts_alone_of_2():  # scenario
    rank = join()
    if rank.rank == 1:
        compute()
    for _ in range(STEPS):
        rank.all_reduce()
        rank.synchronize()


def one_compiles_alone_of_2():  # scenario
    compiler = {"compute": compute}
    exec(compile("def compile(): compute()", "/lib/triton/compiler/compiler.py", "exec"), compiler)
    rank = join()
    for step in range(STEPS):
        if rank.rank == 1 and step == 9:
            compiler["compile"]()
        rank.all_reduce()
        rank.synchronize()


def one_evaluates_alone_of_2():  # scenario
    rank = join()
    for step in range(STEPS):
        end = time.monotonic() + PAUSE * (rank.rank == 1 and step == 9)
        while time.monotonic() < end:
            work()
        rank.all_reduce()
        rank.synchronize()


scenario = sys.argv[1]
size = scenario.rpartition("_of_")[2]
if size.isdigit() and "RANK" not in os.environ:
    cuda.cuInit(0)
    places = [{**os.environ, "RANK": str(n), "WORLD_SIZE": size} for n in range(int(size))]
    ranks = [subprocess.Popen([sys.executable, *sys.argv], env=place) for place in places]
    sys.exit(max(rank.wait() for rank in ranks))
if size.isdigit():
    start_together(int(size))
threading.Thread(target=end_when_seen, daemon=True).start()
globals()[scenario]()
