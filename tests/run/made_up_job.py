"""The logs of a made-up job, whose ranks wait for each other. Each host has a clock of its own."""

import struct

from made_up import ARGUMENTS, DEVICE_CLOCK_US, FINISH, KERNEL, LATENCY_US, LAUNCH_US, OVERHEAD
from made_up import Program as Process

RANK, COLLECTIVE_LAUNCH, TORCHRUN = 104, 106, 2
HOSTS_APART_US = 86_400e6


class Rank(Process):
    def __init__(self, script, number, size, host, world):
        super().__init__(script)
        self.number, self.epoch = number, host * HOSTS_APART_US
        self.now = self.next_sample = self.returned = self.now + self.epoch
        place = number, size, 0, 0, TORCHRUN, 1, world, int(self.now * 1e3), 1_700_000_000 * 10**9
        self.record(RANK, struct.pack("iiiiIxxxxQQQQ16s72s", *place, b"", b"node%d" % host))

    def start_collective(self, stack, communicator, size):
        """Returns when its kernel starts, by the job's clock."""
        self.host(stack, 6)
        name = self.string("ncclDevKernel_AllReduce")
        handle = self.intern(KERNEL, "nccl", lambda n: struct.pack("IIII", n, name, 0, 0))
        self.record(ARGUMENTS, struct.pack("II", handle, 1))
        self.record(OVERHEAD, bytes(8))
        if communicator:
            self.record(COLLECTIVE_LAUNCH, struct.pack("QQQQ", communicator, 1, 0, size))
        self.called = self.now
        self.call("cuLaunchKernel", stack, LAUNCH_US, 0, handle)
        return max(self.device_end[0], self.now + LATENCY_US) - self.epoch

    def end_collective(self, end):
        marked = max(self.device_end[0], self.called)
        self.device_end[0] = end + self.epoch
        times = self.called, self.called, marked + DEVICE_CLOCK_US, self.device_end[0] + 2 - marked
        self.record(FINISH, struct.pack("QQqQQ", *(int(t * 1e3) for t in times), 0))


class Job:
    def __init__(self, script, size, per_host=1, world=0x1234):
        self.world = world
        self.ranks = [Rank(script, n, size, n // per_host, world) for n in range(size)]

    def all_reduce(self, stack, us, size=4096, among=None, wrapped=True):
        """Unless `wrapped`, the probe saw only the kernel."""
        ranks = [self.ranks[n] for n in among] if among else self.ranks
        communicator = wrapped and self.world + (1 + among[0] if among else 0)
        end = us + max(rank.start_collective(stack, communicator, size) for rank in ranks)
        for rank in ranks:
            rank.end_collective(end)

    def end_us(self):
        return max(max(rank.device_end[0], rank.now) - rank.epoch for rank in self.ranks)

    def save(self, folder):
        """A folder for each rank; returns them."""
        folder.mkdir(exist_ok=True)
        for rank in self.ranks:
            rank.save(folder / f"rank{rank.number}", pid=1 + rank.number)
        return [folder / f"rank{rank.number}" for rank in self.ranks]
