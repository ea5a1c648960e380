"""Writes the log of a made-up Python program, on a clock of its own, and knows its true times.

Code is given as stacks: "41" is line 41 of the script, and "41 torch/optim/optimizer.py:wrapper" a
library function that it calls; "41:step" names the script's function. Times are in microseconds.
"""

import random
import struct
from collections import Counter, defaultdict

RUNS, BLOCKED, LOCKED, WANTS_GIL = 1, 2, 3, 4
OPS = {"cuLaunchKernel": 2, "cuGraphLaunch": 3, "cuLaunchHostFunc": 4, "cuMemcpyDtoH": 5}
OPS |= {
    "cuMemcpyHtoD": 5,
    "cuMemsetD8Async": 6,
    "cuMemAlloc": 9,
    "cuStreamSynchronize": 14,
    "cuEventSynchronize": 20,
    "cuModuleLoad": 26,
    "cuCtxSynchronize": 16,
    "wake": 30,
}
CALL, STRING, MODULE, SITE, STREAM = 1, 2, 3, 4, 5
KERNEL, ARGUMENTS, DURATION, OVERHEAD, SAMPLE, NODE, FINISH = 32, 33, 34, 35, 42, 43, 44
PAGEABLE, DEVICE = 1, 3
LAUNCH_US, LATENCY_US, WAKE_US, EVENTS_US = 4, 2, 3, 3.5
STAGING_OFFSET, RECORDS_OFFSET = 4096, 4096 + 256 * 1024
DEVICE_CLOCK_US, DISPATCH_US = 123_456_789, 60

LOADER = "torch/utils/data/dataloader.py:_get_data queue.py:get"
MODEL = "torch/nn/modules/module.py:_call_impl"
OPTIMIZER = "torch/optim/optimizer.py:wrapper"
SOURCE = """\
for epoch in range(epochs):
    for batch in loader:
        for part in batch:
            loss = model(part)
            loss.backward()
        optimizer.step()
        print(loss.item())
        if loss > limit:
            clip(model)
        for weight in weights:
            average(weight)
    for batch in validation:
        score(model(batch))
    torch.save(model)
"""


def mix(first, second):
    product = (first ^ second) * 0x9E3779B97F4A7C15
    return (product ^ product >> 64) & (1 << 64) - 1


class Program:
    def __init__(self, script, sampled=True, error=1.0):
        """`error` scales the sampled device times, as a shared card would."""
        self.script, self.sampled, self.error = script, sampled, error
        self.records = bytearray()
        self.ids = defaultdict(dict)
        self.now = self.next_sample = self.returned = 1e6
        self.device_end, self.busy = defaultdict(float), Counter()
        self.launches, self.thread = Counter(), 1
        self.random = random.Random(1)

    def record(self, kind, payload, op=0, value=None):
        words = 1 + (len(payload) + 7) // 8
        head = struct.pack("HBBI", words, kind, op, len(payload) if value is None else value)
        self.records += (head + payload).ljust(8 * words, b"\0")

    def intern(self, kind, key, payload):
        known = self.ids[kind]
        if key not in known:
            self.record(kind, payload(len(known) + 1))
            known[key] = len(known) + 1
        return known[key]

    def string(self, text):
        return self.intern(STRING, text, lambda _: text.encode() + b"\0")

    def frames(self, stack):
        """Outermost first."""
        for word in str(stack).split():
            path, _, function = word.partition(":")
            line = int(path) if path.isdigit() else 1
            path = str(self.script) if path.isdigit() else f"/env/site-packages/{path}"
            names = self.string(path), self.string(function or "main")
            yield struct.pack("IIIIHH", *names, line, line, 0, 0)

    def call(self, name, stack, us, device=0, handle=0, copy=None, thread=0, flags=0, by=None):
        """`by` is the native library that makes the call."""
        frames, call = list(self.frames(stack))[::-1], self.string(name)
        thread = thread or self.thread
        borrowed = len(frames) * (thread != self.thread)
        head = struct.pack("IHHHH", call, bool(by), len(frames), borrowed, 0)
        if by:
            module = struct.pack("II32x", self.string(f"/env/site-packages/{by}"), 0)
            head += struct.pack("II", self.intern(MODULE, by, lambda _: module), 4096)
        site = self.intern(SITE, (name, stack), lambda _: head + b"".join(frames))
        stream = self.intern(STREAM, device, lambda n: struct.pack("QQiBBxx", n, n, device, 0, 1))
        fields = (
            int(self.now * 1e3),
            int(us * 1e3) | thread << 48,
            stream,
            flags,
            *(copy or (0, 0))[:2],
        )
        rest = struct.pack("QQQ", *copy[2:]) if copy else b""
        self.record(CALL, struct.pack("QQIHBBQ", *fields, handle) + rest, OPS[name], site)
        self.now = self.returned = self.now + us
        return site

    def host(self, stack, us, state=RUNS, collecting=False, wants_core=False):
        end = self.now + us
        while self.next_sample < min(self.returned + DISPATCH_US, end):
            self.next_sample += self.random.uniform(500, 1500)
        while self.sampled and self.next_sample < end:
            node = 0
            for frame in self.frames(stack):
                fields = struct.pack("IIII", node, 1, 0, 0) + frame
                node = self.intern(NODE, fields, lambda _, fields=fields: fields)
            self.record(
                SAMPLE,
                struct.pack(
                    "QIHBB",
                    int(self.next_sample * 1e3),
                    node,
                    self.thread,
                    state,
                    collecting | wants_core << 1,
                ),
            )
            self.next_sample += self.random.uniform(500, 1500)
        self.now = end

    def launch(self, stack, us, kernel="work", device=0, gap=6, call="cuLaunchKernel"):
        """Kernels that differ only after a "#" have one name."""
        self.host(stack, gap)
        name = self.string(kernel.partition("#")[0])
        handle = self.intern(KERNEL, kernel, lambda n: struct.pack("IIII", n, name, 0, 0))
        self.record(ARGUMENTS, struct.pack("II", handle, 1))
        self.launches[stack, kernel] += 1
        timed = self.launches[stack, kernel] % 8 == 2
        if timed:
            self.record(OVERHEAD, bytes(8))
        called = self.now
        site = self.call(call, stack, LAUNCH_US, device, handle)
        start = max(self.device_end[device], self.now + LATENCY_US)
        marked = max(self.device_end[device], called)
        self.device_end[device] = start + us
        self.busy[device] += us
        if timed:
            key = mix(mix(site, handle << 16), call == "cuLaunchKernel") | 1
            self.record(
                DURATION,
                struct.pack("QQQII", key, handle, int((us * self.error + EVENTS_US) * 1e3), 0, 8),
            )
        if timed and self.sampled:
            times = called, called, marked + DEVICE_CLOCK_US, start + us + 2 - marked
            self.record(FINISH, struct.pack("QQqQQ", *(int(t * 1e3) for t in times), device))

    def host_function(self, stack, us, by):
        """It holds the stream for `us`, and the GPU is idle meanwhile."""
        site = self.call("cuLaunchHostFunc", stack, 2, by=by)
        self.device_end[0] = max(self.device_end[0], self.now + LATENCY_US) + us
        self.timed_once(site, 0, us + EVENTS_US, 0)

    def timed_once(self, site, size, device_us, host_us):
        key = mix(mix(site, 0), size) | 1
        fields = key, 0, int(device_us * 1e3), int(host_us * 1e3), 1
        self.intern(DURATION, key, lambda _: struct.pack("QQQII", *fields))

    def blocked_us(self, device):
        return max(self.device_end[device] + WAKE_US - self.now, 2)

    def wait(self, stack, device=0, call="cuStreamSynchronize"):
        self.host(stack, 2)
        self.call(call, stack, self.blocked_us(device), device)

    def read_back(self, stack):
        self.host(stack, 2)
        self.call(
            "cuMemcpyDtoH", stack, self.blocked_us(0) + 4, copy=(PAGEABLE, DEVICE, 64, 4096, 4)
        )

    def save(self, folder, pid=1, command=b"python train.py"):
        folder.mkdir(exist_ok=True)
        size = len(self.records)
        header = struct.pack("8sIIiiQQ", b"gpuguard", 1, 0, 0, pid, size, size) + command
        (folder / f"{pid}.gglog").write_bytes(header.ljust(RECORDS_OFFSET, b"\0") + self.records)
