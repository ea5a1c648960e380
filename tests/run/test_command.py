"""`gpuguard run` as a command: its report, the program's status, and things going wrong."""

import json
import os
import pty
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

# gpuguard is stopped while the program runs, so it drops no segment.
UNFOLDED = "kill -STOP $PPID; {} long_run; kill -CONT $PPID"


def test_costs(watch, client):
    watched = watch(client, "copy_then_wait")
    first = min(watched.findings, key=lambda finding: finding["line"])
    assert (first["count"], first["bytes"], first["per_step"]) == (40, 160, 1)
    assert first["blocked_us"] > 0
    assert first["trace"][-1]["line"] == first["line"] + 1
    assert (watched.status, watched.summary["steps"]) == (1, 40)
    assert watched.summary["per_step"]["downloads"] == 2


@pytest.mark.parametrize(
    ("scenario", "sizes"),
    [
        ("shaped_copies", {480, 192}),
        ("functions_by_version", {32, 0}),
        ("allocations", {5120, 4096, 0}),
    ],
)
def test_bytes(watch, client, scenario, sizes):
    assert {f["bytes"] // 40 for f in watch(client, scenario).findings} == sizes


@pytest.mark.parametrize(
    ("scenario", "steps"),
    [
        ("loading_warm_up_and_saving", 40),
        ("logging_now_and_then", 300),
        ("layers_within_a_step", 40),
        ("many_launches_then_a_wait", 60),
        ("epochs_with_evaluation", 800),
        ("marked_loop", 40),
        ("no_loop_at_all", 0),
    ],
)
def test_steps(watch, client, scenario, steps):
    assert watch(client, scenario).summary["steps"] == steps


def test_each_stack_keeps_its_own_calls(watch, client):
    findings = watch(client, "stacks_that_look_alike").findings
    assert {f["bytes"] // f["count"] for f in findings} == {1, 1000}


def test_inlined_frames_have_demangled_names(watch, client):
    (finding,) = watch(client, "inlined_member_of_a_template").findings
    assert finding["scope"].endswith("wait")
    assert [step["note"] for step in finding["trace"]] == ["main", "inlined_member_of_a_template"]


def test_a_poll_loop_is_counted_but_not_logged(watch, client, tmp_path):
    watched = watch(client, "polling", options=["--keep-log", "kept"])
    assert watched.summary["calls_by_name"]["cuEventQuery"] > 80
    (log,) = (tmp_path / "kept").glob("*.gglog")
    assert log.stat().st_size < 300_000


def test_stripped_program(watch, client, tmp_path):
    subprocess.run(["strip", "-o", tmp_path / "app", client], check=True)
    findings = watch("./app", "waits").findings
    assert [(f["path"], f["line"]) for f in findings] == [("app", 0)] * 3
    offsets = [hex(f["offset"]) for f in findings]
    lines = subprocess.check_output(["addr2line", "-se", client, *offsets], text=True)
    expected = {f"stalls.c:{f['line']}" for f in watch(client, "waits").findings}
    assert {line.split()[0] for line in lines.splitlines()} == expected


def test_a_rebuilt_program_gives_no_wrong_lines(gpuguard, watch, build, client, tmp_path):
    shutil.copy(client, tmp_path / "app")
    before = watch("./app", "waits", options=["--keep-log", "kept"]).findings
    again = ["run", "--from-log", "kept", "--format", "json"]
    assert json.loads(gpuguard(*again).stdout)["findings"] == before
    shutil.copy(build / "tests/run/stand_in_test", tmp_path / "app")
    assert {f["line"] for f in json.loads(gpuguard(*again).stdout)["findings"]} == {0}


def test_streams_pass_through(gpuguard, driver_env, client):
    script = f"cat; echo oops >&2; exec {client} waits"
    done = gpuguard("run", "sh", "-c", script, input="no newline", env=driver_env)
    assert (done.returncode, done.stdout) == (1, "no newline")
    assert done.stderr.startswith("oops\n")
    assert "[sync]" in done.stderr
    done = gpuguard("run", "--format", "json", "--", client, "waits", env=driver_env)
    assert json.loads(done.stdout)["tool"] == "run"


def test_baseline(watch, client):
    assert watch(client, "waits", options=["--write-baseline", "accepted.json"]).status == 0
    assert watch(client, "waits", options=["--baseline", "accepted.json"]).status == 0
    assert watch(client, "polling", options=["--baseline", "accepted.json"]).status == 1


@pytest.mark.parametrize(
    ("scenario", "number", "count"),
    [("crashes", signal.SIGSEGV, 40), ("is_killed", signal.SIGKILL, 10000)],
)
def test_a_dead_program_still_has_its_report(watch, client, scenario, number, count):
    watched = watch(client, scenario)
    assert (watched.status, [f["count"] for f in watched.findings]) == (128 + number, [count])


def test_the_programs_status_wins(watch, client):
    watched = watch("sh", "-c", f"{client} waits; exit 9")
    assert (watched.status, len(watched.findings)) == (9, 3)


@pytest.mark.parametrize("how", ["SIGTERM", "SIGINT", "SIGUSR1", "keyboard"])
def test_signals_reach_the_program(build, client, driver_env, tmp_path, how):
    keyboard, terminal = pty.openpty()

    def take_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.close(os.open(os.ttyname(terminal), os.O_RDWR))

    with subprocess.Popen(
        [build / "gpuguard", "run", "--", client, "waits_for_a_signal"],
        env={**os.environ, **driver_env, "TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=take_terminal,
    ) as process:
        assert process.stdout.readline() == b"ready\n"
        number = getattr(signal, how, signal.SIGINT)
        os.write(keyboard, b"\x03") if how == "keyboard" else process.send_signal(number)
        assert b"[sync]" in process.communicate(timeout=60)[1]
    os.close(keyboard)
    os.close(terminal)
    assert process.returncode == 128 + number
    assert list(tmp_path.iterdir()) == []


def test_ignored_signals_stay_ignored(watch, client):
    script = f"kill -HUP $$; exec {client} waits"
    ignore = lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)  # noqa: E731
    assert watch("sh", "-c", script, preexec_fn=ignore).summary["exit_status"] == 0


@pytest.mark.parametrize("scenario", ["cold_errno", "closes_every_descriptor"])
def test_the_probe_is_invisible(watch, client, scenario):
    summary = watch(client, scenario).summary
    assert (summary["exit_status"], summary["partial"]) == (0, False)


def test_newer_driver(watch, client):
    summary = watch(client, "newer_driver").summary
    assert (summary["exit_status"], summary["unwatched"]) == (0, ["cuStreamSynchronize"])


def test_a_driver_that_calls_its_own_exports(watch, client, build):
    """WSL's does, and reaches the probe's. Those are not the program's calls."""
    env = {"LD_LIBRARY_PATH": str(build / "tests/run/reentrant_driver")}
    expected = watch(client, "functions_by_version")
    watched = watch(client, "functions_by_version", env=env)
    assert watched.summary["calls_by_name"] == expected.summary["calls_by_name"]


@pytest.mark.parametrize("variable", ["LD_PRELOAD", "LD_LIBRARY_PATH"])
def test_either_loader_variable_is_enough(watch, client, variable):
    assert len(watch("env", "-u", variable, client, "waits").findings) == 3


def test_one_run_inside_another(watch, client, build):
    inner = watch(build / "gpuguard", "run", "--", client, "waits")
    assert inner.stderr.count("[sync]") == 3


def test_stalls_only(watch, client):
    assert watch(client, "waits", options=["--stalls-only"]).marks == watch(client, "waits").marks


def test_cap(watch, client):
    watched = watch("sh", "-c", UNFOLDED.format(client), options=["--max-log", "1"])
    assert (watched.status, watched.stdout, watched.summary["partial"]) == (1, "finished\n", True)
    assert 1000 < watched.findings[0]["count"] < 50000


def test_a_limit_on_file_size_is_not_clean(gpuguard, driver_env, client):
    done = gpuguard("run", "--", client, "runs_out_of_room", env=driver_env)
    assert (done.returncode, done.stdout) == (2, "finished\n")
    assert "partial" in done.stderr
    assert "File too large" in done.stderr


def test_full_disk(gpuguard, driver_env, client, tmp_path):
    (tmp_path / "full.c").write_text(
        "#include <errno.h>\nlong pwrite(void) { errno = ENOSPC; return -1; }"
    )
    subprocess.run(["cc", "-shared", "-fPIC", "-o", "full.so", "full.c"], cwd=tmp_path, check=True)
    script = f"LD_PRELOAD=$LD_PRELOAD:./full.so {client} long_run"
    done = gpuguard("run", "--", "sh", "-c", script, env=driver_env)
    assert (done.returncode, done.stdout) == (1, "finished\n")
    assert "partial" in done.stderr
    assert "No space left" in done.stderr


def test_no_driver(gpuguard, driver_env):
    done = gpuguard("run", "--", "echo", "ran", env={**driver_env, "TEST_DRIVER_IS_STUB": "1"})
    if "ran" in done.stdout:
        pytest.skip("this machine has a real driver behind the stub")
    assert done.returncode == 2
    assert "no CUDA driver" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--", "true"], "made no CUDA call"),
        (["--", "./absent"], "absent"),
        ([], "name the program"),
        (["--abort-on", "nonsense", "true"], "--abort-on takes one of"),
        (["--budget", "readback", "true"], "is not a budget"),
        (["--budget", "readback=nan", "true"], "is not a budget"),
        (["--budget", "copies=1", "true"], "not 'copies'"),
        (["--max-log", "0", "true"], "--max-log"),
        (["--keep-log", str(Path(__file__).parent), "true"], "not empty"),
        (["--from-log", "."], "holds no logs"),
    ],
)
def test_trouble(gpuguard, driver_env, arguments, message):
    done = gpuguard("run", *arguments, env=driver_env)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


@pytest.mark.parametrize("name", ["my logs", "2030-01-01T12:00:00", "a;$ORIGIN"])
def test_logs_are_kept_under_any_name(watch, gpuguard, client, tmp_path, name):
    (tmp_path / "tmp").mkdir()
    env = {"TMPDIR": str(tmp_path / "tmp")}
    run = watch(client, "host_and_device_take_turns", options=["--keep-log", name], env=env)
    kept = json.loads(gpuguard("report", "--format=json", name).stdout)
    assert run.findings and kept["findings"] == run.report["findings"]
    assert not list((tmp_path / "tmp").iterdir())
    run = watch("true", env={"TMPDIR": str(tmp_path / name)})
    assert run.status == 2 and "choose a TMPDIR without a space" in run.stderr


def test_a_budget_is_never_met_on_a_part(watch, client):
    options = ["--max-log", "1", "--budget", "all=1000"]
    watched = watch("sh", "-c", UNFOLDED.format(client), options=options)
    assert watched.status == 2 and not any(b["met"] for b in watched.summary["budgets"])
