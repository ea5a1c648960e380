"""--abort-on, default streams, budgets and NVTX ranges. These run on both drivers."""

import shutil
import signal
import subprocess
from pathlib import Path

import pytest

ABORTED = 128 + signal.SIGABRT
ABORT = ["--abort-on", "default-stream"]


@pytest.mark.scenarios("default_streams.c")
def test_default_stream(watch, client, scenario, marks):
    assert watch(client, scenario).marks == set()
    assert watch(client, scenario, options=["--all-default-streams"]).marks == marks
    stopped = watch(client, scenario, options=ABORT)
    ((file, line, _, _),) = marks
    assert (stopped.status, stopped.marks) == (ABORTED, marks)
    assert f"{scenario} at " in stopped.stderr
    assert f"{file}:{line}\n" in stopped.stderr
    assert ("per-thread" in stopped.stderr) == scenario.startswith("per_thread")


def test_abort_on_lets_a_clean_program_pass(watch, client):
    assert watch(client, "all_asynchronous", options=ABORT).status == 0


def test_only_one_stream(watch, client):
    watched = watch(client, "one_allowed_stream", options=ABORT)
    assert (watched.status, watched.stdout) == (ABORTED, "allowed\n")
    assert "other than the allowed one" in watched.stderr


def test_abort_in_a_child_fails_the_run(watch, client):
    assert watch("sh", "-c", f"{client} null_launch; true", options=ABORT).status == 1


def test_abort_on_a_stall_holds_inside_regions(watch, client):
    watched = watch(client, "marked_loop", options=["--abort-on", "readback"])
    assert watched.status == ABORTED
    assert watched.summary["calls_by_name"]["cuMemcpyDtoH"] == 100
    assert watch(client, "marked_loop", options=["--abort-on", "sync"]).summary["exit_status"] == 0
    unmarked = watch(client, "waits", options=["--abort-on", "sync"])
    assert unmarked.status == 2
    assert "marked none" in unmarked.stderr


@pytest.mark.parametrize(
    ("scenario", "budget", "status"),
    [
        ("waits", "sync=3", 0),
        ("waits", "sync=2.9", 1),
        ("waits", "all=0, Sync = 3", 0),
        ("waits", "readback=5", 1),
        ("all_asynchronous", "all=0", 0),
        ("logging_now_and_then", "readback=0", 1),
        ("logging_now_and_then", "readback=0.5", 0),
        ("accepted_by_a_comment", "all=0", 0),
        ("marked_steps", "step:sync=1,readback=0.025", 0),
        ("marked_steps", "step:sync=1,readback=0.02", 1),
        ("marked_loop", "hot:readback=1", 0),
        ("marked_steps", "missing:all=0", 2),
        ("no_loop_at_all", "all=0", 2),
    ],
)
def test_budget(watch, client, scenario, budget, status):
    assert watch(client, scenario, options=["--stalls-only", "--budget", budget]).status == status


def test_budgets_from_the_configuration(watch, client, tmp_path):
    (tmp_path / ".gpuguard.yaml").write_text('budgets: ["update:all=0"]\n')
    budgets = watch(client, "marked_steps").summary["budgets"]
    assert [(b["rule"], b["per_step"]) for b in budgets if not b["met"]] == [("sync", 1)]


NVTX_PROGRAM = """
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
int cuInit(unsigned), cuCtxSynchronize(void), cuDevicePrimaryCtxRetain(void **, int),
    cuCtxSetCurrent(void *);
int main(void) {
  void *context;
  cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
  nvtxEventAttributes_t named = {.messageType = NVTX_MESSAGE_TYPE_REGISTERED};
  named.message.registered = nvtxDomainRegisterStringA(NULL, "decode");
  for (int step = 0; step < 9; step++) {
    char name[32];
    sprintf(name, "Step %d", step);
    nvtxRangePushA(name);
    nvtxRangePushA("a library's");
    nvtxRangePop();
    cuCtxSynchronize();
    printf("%d", nvtxRangePop());
    nvtxRangeId_t range = nvtxDomainRangeStartEx(NULL, &named);
    cuCtxSynchronize(), cuCtxSynchronize();
    nvtxDomainRangeEnd(NULL, range);
  }
}
"""


def test_nvtx_ranges(watch, build, tmp_path):
    nvcc = shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc"
    include = Path(nvcc).parent.parent / "include"
    if not (include / "nvtx3").exists():
        pytest.skip("NVTX's headers come with the CUDA toolkit")
    (tmp_path / "ranges.c").write_text(NVTX_PROGRAM)
    driver = build / "tests/run/driver/libcuda.so.1"
    subprocess.run(["cc", "-g", f"-I{include}", "ranges.c", driver], cwd=tmp_path, check=True)
    for options, region, count in [([], "Step", 9), (["--hot", "dec*"], "decode", 18)]:
        watched = watch("./a.out", options=options)
        assert (watched.summary["region"], watched.summary["steps"]) == (region, 9)
        assert [f["count"] for f in watched.findings] == [count]
        assert watched.stdout == "-2" * 9
    assert watch("./a.out", options=["--hot", "absent"]).status == 2
