"""A Python client, through ctypes. Usage: client.py SCENARIO. The marks are as in client.h."""

import ctypes
import sys
import threading
from ctypes import byref, c_size_t, c_void_p

import gpuguard

STEPS = 20
cuda = ctypes.CDLL("libcuda.so.1")
device = c_void_p()
host = ctypes.create_string_buffer(8)
FOUR = c_size_t(4)
cuda.cuInit(0)
cuda.cuMemAlloc_v2(byref(device), FOUR)


def work():
    cuda.cuMemsetD8Async(device, 0, FOUR, None)


def lines():  # scenario
    def values():
        while True:
            yield cuda.cuMemcpyDtoH_v2(host, device, FOUR)  # expect: readback

    stream = values()
    for _ in range(STEPS):
        work()
        next(stream)
        größe = [cuda.cuCtxSynchronize() for _ in range(2)]  # expect: sync
        cuda.cuMemcpyHtoD_v2(  # expect: blocking-upload
            device,
            host,
            c_size_t(len(größe)),
        )


def library_frames():  # scenario
    import trainer_library

    for _ in range(STEPS):
        work()
        trainer_library.step(cuda)  # expect: sync


def loop_in_a_library():  # scenario
    import trainer_library

    trainer_library.fit(cuda, work)  # expect: sync


def threads():  # scenario
    def loop():
        for _ in range(STEPS):
            work()
            cuda.cuCtxSynchronize()  # expect: sync

    workers = [threading.Thread(target=loop) for _ in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def autograd_thread():  # scenario
    import trainer_library

    for _ in range(STEPS):
        work()
        trainer_library.backward(cuda.cuCtxSynchronize)  # expect: sync


def library_thread_that_waits():  # scenario
    import trainer_library

    for _ in range(STEPS):
        work()
        trainer_library.watchdog(cuda.cuCtxSynchronize)


def regions():  # scenario
    @gpuguard.hot("update")
    def update():
        cuda.cuCtxSynchronize()  # expect: sync
        raise ValueError

    for _ in range(STEPS):
        try:
            with gpuguard.hot("step"):
                work()
                update()
        except ValueError:
            cuda.cuCtxSynchronize()


def generated_code():  # scenario
    for step in range(STEPS):
        work()
        exec("\n" * step + "cuda.cuCtxSynchronize()")  # expect: sync


def deep_recursion():  # scenario
    def descend(depth):
        return descend(depth - 1) if depth else cuda.cuCtxSynchronize()  # expect: sync

    for _ in range(STEPS):
        work()
        descend(500)


globals()[sys.argv[1]]()
