"""The logs of a made-up job, whose ranks wait for each other. Each host has a clock of its own."""

import struct
from collections import deque

import made_up
from made_up import ARGUMENTS, DEVICE_CLOCK_US, FINISH, KERNEL, LATENCY_US, LAUNCH_US, OVERHEAD
from made_up import Program as Process

RANK, COLLECTIVE_LAUNCH, TORCHRUN = 104, 106, 2
HOSTS_APART_US = 86_400e6
MAIN, SIDE = 0, "side"  # streams
made_up.OPS |= {"cuStreamWaitEvent": 13, "cuEventRecord": 19}


class Rank(Process):
    def __init__(self, script, number, size, host, world, queue):
        super().__init__(script)
        self.number, self.epoch = number, host * HOSTS_APART_US
        self.now = self.next_sample = self.returned = self.now + self.epoch
        place = number, size, 0, 0, TORCHRUN, 1, world, int(self.now * 1e3), 1_700_000_000 * 10**9
        self.record(RANK, struct.pack("iiiiIxxxxQQQQ16s72s", *place, b"", b"node%d" % host))
        self.queued = deque(maxlen=queue)
        self.intern(made_up.STREAM, MAIN, lambda n: struct.pack("QQiBBxx", n, 1, 0, 0, 1))

    def call(self, name, stack, us, *more, **options):
        """A launch waits while the driver's queue is full."""
        if name == "cuLaunchKernel" and self.queued and len(self.queued) == self.queued.maxlen:
            us = max(us, self.queued[0] - self.now)
        return super().call(name, stack, us, *more, **options)

    def launch(self, *arguments, **options):
        super().launch(*arguments, **options)
        self.queued.append(self.device_end[MAIN])

    def order(self, stack, first, then):
        self.intern(made_up.STREAM, SIDE, lambda n: struct.pack("QQiBBxx", n, 1, 0, 0, 1))
        self.call("cuEventRecord", stack, 1, first, 77)
        self.call("cuStreamWaitEvent", stack, 1, then, 77)
        self.device_end[then] = max(self.device_end[then], self.device_end[first])

    def start_collective(self, stack, communicator, size, stream):
        """Returns when its kernel starts, by the job's clock."""
        self.host(stack, 6)
        if stream == SIDE:
            self.order(stack, MAIN, SIDE)
        name = self.string("ncclDevKernel_AllReduce")
        handle = self.intern(KERNEL, "nccl", lambda n: struct.pack("IIII", n, name, 0, 0))
        self.record(ARGUMENTS, struct.pack("II", handle, 1))
        self.record(OVERHEAD, bytes(8))
        if communicator:
            self.record(COLLECTIVE_LAUNCH, struct.pack("QQQQ", communicator, 1, 0, size))
        self.called = self.now
        self.call("cuLaunchKernel", stack, LAUNCH_US, stream, handle)
        return max(self.device_end[stream], self.now + LATENCY_US) - self.epoch

    def end_collective(self, end, stream):
        marked = max(self.device_end[stream], self.called)
        end = self.device_end[stream] = end + self.epoch
        times = self.called, self.called, marked + DEVICE_CLOCK_US, end + 2 - marked
        self.record(FINISH, struct.pack("QQqQQ", *(int(t * 1e3) for t in times), 0))


class Job:
    def __init__(self, script, size, per_host=1, world=0x1234, queue=0):
        """`queue` is how many launches a host can be ahead; 0 for any number."""
        self.world = world
        self.ranks = [Rank(script, n, size, n // per_host, world, queue) for n in range(size)]

    def all_reduce(self, stack, us, size=4096, among=None, wrapped=True, stream=MAIN):
        """Unless `wrapped`, the probe saw only the kernel."""
        ranks = [self.ranks[n] for n in among] if among else self.ranks
        communicator = wrapped and self.world + (1 + among[0] if among else 0)
        end = us + max(rank.start_collective(stack, communicator, size, stream) for rank in ranks)
        for rank in ranks:
            rank.end_collective(end, stream)

    def broadcast(self, stack, us):
        """From rank 0, which is done at once. Each of the others hands it on to the next."""
        starts = [rank.start_collective(stack, self.world, 64, MAIN) for rank in self.ranks]
        for rank in self.ranks:
            rank.end_collective(max(starts[: rank.number + 1]) + (us if rank.number else 20), MAIN)

    def end_us(self):
        return max(max(rank.device_end[0], rank.now) - rank.epoch for rank in self.ranks)

    def save(self, folder):
        """A folder for each rank; returns them."""
        folder.mkdir(exist_ok=True)
        for rank in self.ranks:
            rank.save(folder / f"rank{rank.number}", pid=1 + rank.number)
        return [folder / f"rank{rank.number}" for rank in self.ranks]
