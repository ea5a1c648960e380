"""`gpuguard run` leaks no argument, loses no baseline, and is never clean about the unseen."""

import json
import os
import re
import signal

import pytest

SECRET = "hf_0123456789abcdef"
LOOP = """import ctypes
cuda = ctypes.CDLL('libcuda.so.1')
address = ctypes.c_uint64()
cuda.cuMemAlloc_v2(ctypes.byref(address), 8)
for _ in range(20):
    cuda.cuMemsetD8Async(address, 0, 8, None)
    cuda.cuCtxSynchronize()
"""


def command_of(watched):
    return watched.summary["processes"][0]["command"]


@pytest.mark.parametrize(
    ("words", "kept"),
    [
        (["train.py", "--hf-token", SECRET], " train.py"),
        (["-u", "-W", "ignore", "-Xutf8", "train.py", f"--token={SECRET}"], " train.py"),
        (["-um", "train", SECRET], " -m train"),
        (["-c", f"import train  # {SECRET}"], ""),
    ],
)
def test_arguments_are_written_nowhere(watch, tmp_path, words, kept):
    (tmp_path / "train.py").write_text(LOOP)
    options = ["--html", "page.html", "--trace", "trace.json", "--keep-log", "kept"]
    watched = watch("/usr/bin/python3", *words, options=options)
    assert re.fullmatch(rf"/usr/bin/python3{kept} \[arguments [0-9a-f]{{8}}\]", command_of(watched))
    files = [path for path in tmp_path.rglob("*") if path.is_file() and not path.is_symlink()]
    assert len(files) >= 5
    assert [path for path in files if SECRET.encode() in path.read_bytes()] == []
    assert SECRET not in watched.stderr


def test_the_hash_tells_runs_apart(watch):
    words = ["/usr/bin/python3", "-c", LOOP, "x" * 2000]
    first, again, other = (command_of(watch(*words, end)) for end in "aab")
    assert first == again != other


def test_a_title_is_concealed_too(watch, client):
    watched = watch("bash", "-c", f"exec -a 'serve --key {SECRET}' {client} waits")
    assert command_of(watched).startswith("serve [arguments ")


@pytest.mark.parametrize(("ending", "status"), [("; exit 3", 3), ("", 2)])
def test_part_of_a_run_keeps_the_baseline(watch, client, tmp_path, ending, status):
    options = ["--write-baseline", "accepted.json"]
    assert watch(client, "waits", options=options).status == 0
    before = (tmp_path / "accepted.json").read_text()
    watched = watch("sh", "-c", f"{client} no_loop_at_all{ending}", options=options)
    assert (watched.status, (tmp_path / "accepted.json").read_text()) == (status, before)
    assert "accepted.json is left as it was" in watched.stderr


@pytest.mark.parametrize(("ending", "status"), [("exit 3", 2), ("exit 0", 0)])
def test_kept_logs_remember_a_failure(watch, gpuguard, client, tmp_path, ending, status):
    watch(client, "waits", options=["--write-baseline", "accepted.json"])
    before = (tmp_path / "accepted.json").read_text()
    script = f"{client} layers_within_a_step; {ending}"
    watch("sh", "-c", script, options=["--keep-log", "logs"])
    done = gpuguard("run", "--from-log", "logs", "--write-baseline", "accepted.json")
    kept = (tmp_path / "accepted.json").read_text() == before
    assert (done.returncode, kept) == (status, status == 2)


def test_a_mistyped_command_leaves_the_folder_for_logs_usable(watch, client):
    assert watch("no-such-program", options=["--keep-log", "logs"]).status == 2
    assert watch(client, "waits", options=["--keep-log", "logs"]).status == 1


def test_a_child_that_outlives_the_program_is_watched(watch, client):
    watched = watch("sh", "-c", f"{client} no_loop_at_all; (sleep 1; setsid {client} waits) &")
    assert (watched.status, len(watched.findings), watched.summary["partial"]) == (1, 3, False)


@pytest.mark.parametrize(("options", "status"), [([], 2), (["--no-wait"], 0)])
def test_a_child_that_stays_is_not_clean(watch, client, options, status):
    script = f"{client} no_loop_at_all; sleep 600 >/dev/null 2>&1 & echo $!"
    watched = watch("sh", "-c", script, options=["--fail-on", "never", *options])
    os.kill(int(watched.stdout), signal.SIGKILL)
    assert (watched.status, watched.summary["partial"]) == (status, bool(status))


SAVES_ON_A_SIGNAL = """import os, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [number := int(sys.argv[1])])
os.kill(os.getppid(), number)
print(signal.sigwait([number]))
"""
FATAL = "HUP QUIT ABRT USR2 PIPE ALRM XCPU XFSZ VTALRM PROF IO PWR RTMIN RTMAX".split()


@pytest.mark.parametrize("name", FATAL)
def test_a_warning_signal_is_passed_on_and_kills_nothing(watch, name):
    number = int(getattr(signal, f"SIG{name}"))
    watched = watch("/usr/bin/python3", "-c", LOOP + SAVES_ON_A_SIGNAL, number)
    assert (watched.stdout, watched.summary["exit_status"]) == (f"{number}\n", 0)


@pytest.mark.parametrize(
    ("options", "meanwhile", "cause"),
    [
        (["--baseline", "old.json"], "rm old.json", "cannot read old.json"),
        (["--baseline", "old.json", "--max-slowdown=5"], ": > old.json", "old.json"),
        (["--write-baseline", "out/new.json"], "rmdir out", "out/new.json"),
        (["--hot", "mistyped", "--write-baseline", "old.json"], ":", "no NVTX range"),
    ],
)
def test_no_trouble_at_the_end_costs_the_report(watch, client, tmp_path, options, meanwhile, cause):
    (tmp_path / "out").mkdir()
    watch(client, "waits")
    before = (tmp_path / "report.json").rename(tmp_path / "old.json").read_text()
    watched = watch("sh", "-c", f"{client} waits; {meanwhile}", options=options)
    assert (watched.status, len(watched.findings)) == (2, 3) and cause in watched.stderr
    assert "max_slowdown" not in watched.summary
    assert "old" in meanwhile or (tmp_path / "old.json").read_text() == before


def test_a_report_that_cannot_be_saved_after_all_is_printed(gpuguard, driver_env, client, tmp_path):
    (tmp_path / "out").mkdir()
    command = ["sh", "-c", f"{client} waits; rmdir out"]
    done = gpuguard("run", "--format=json", "-o", "out/report.json", "--", *command, env=driver_env)
    assert done.returncode == 2 and "cannot write out/report.json" in done.stderr
    assert [f["rule"] for f in json.loads(done.stdout)["findings"]].count("sync") == 3
