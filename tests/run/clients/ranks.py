"""A job on the test NCCL in which rank 1 is late. Usage: ranks.py STEPS [FILE]

With FILE, each rank makes FILE.RANK after its steps, and then waits to be ended.
"""

import signal
import sys
import time
from pathlib import Path

from job_library import Rank

DELAY_S = 0.06
own = Rank()
for _ in range(int(sys.argv[1])):
    if own.rank == 1:
        time.sleep(DELAY_S)  # note: straggler
    own.compute(1000)
    own.all_reduce()
    own.synchronize()
if sys.argv[2:]:
    Path(f"{sys.argv[2]}.{own.rank}").touch()
    signal.pause()
