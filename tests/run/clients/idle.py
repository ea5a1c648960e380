"""Loops that leave the device idle. Usage: idle.py SCENARIO. The mark is on the largest cause."""

import ctypes
import gc
import queue
import sys
import threading
import time

STEPS = 10
cuda = ctypes.PyDLL("libcuda.so.1")
device = ctypes.c_void_p()
cuda.cuMemAlloc_v2(ctypes.byref(device), 8)


def work():
    cuda.cuMemsetD8Async(device, 0, ctypes.c_size_t(8), None)


def sleeps():  # scenario
    for _ in range(STEPS):
        time.sleep(0.02)  # note: input-wait
        work()


def computes():  # scenario
    def tokens():
        return sum(range(1_000_000))  # note: host-work

    for _ in range(STEPS):
        tokens()
        work()


def collects():  # scenario
    kept = [[] for _ in range(300_000)]
    for _ in range(STEPS):
        gc.collect()  # note: gc-pause
        work()
    return kept


def waits_for_a_queue():  # scenario
    batches = queue.Queue()
    for _ in range(STEPS):
        threading.Timer(0.05, batches.put, [0]).start()
        batches.get()  # note: input-wait
        work()


def wants_the_gil():  # scenario
    def hog():
        while True:
            pass

    sys.setswitchinterval(0.03)
    threading.Thread(target=hog, daemon=True).start()
    for _ in range(STEPS):
        time.sleep(0.001)  # note: host-work
        work()


globals()[sys.argv[1]]()
