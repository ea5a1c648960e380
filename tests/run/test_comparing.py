"""`--max-slowdown` and `gpuguard diff`, on made-up logs whose true times are known."""

import json
import random
import shutil
import subprocess
from pathlib import Path

import pytest
from made_up import BLOCKED, Program
from pytest import approx

RELEASED = Path(__file__).parent / "samples/version-1-report.json"
SOURCE = """\
for batch in loader:
    x = prepare(batch)
    y = model(x)
    z = head(y)
    print(z.item())
"""


def train(folder, waits=(2000,) * 40, model_us=8000, heads=1, shift=0, source=SOURCE):
    """A step of 11 ms, as given."""
    (folder / "train.py").write_text("# a comment\n" * shift + source)
    program = Program(folder / "train.py")
    for wait in waits:
        program.host(shift + 2, wait, BLOCKED)
        program.launch(shift + 3, model_us, "gemm")
        for _ in range(heads):
            program.launch(shift + 4, 1000, "softmax")
        program.read_back(shift + 5)
    return program


@pytest.fixture
def run(gpuguard, tmp_path):
    def analyse(*options, **program):
        train(tmp_path, **program).save(tmp_path / "logs")
        return gpuguard("run", "--from-log", "logs", *options)

    return analyse


@pytest.fixture
def save(run, tmp_path):
    def write(name, *options, **program):
        run("--format", "json", "-o", name, *options, **program)
        return json.loads((tmp_path / name).read_text())

    return write


@pytest.fixture
def diff(gpuguard):
    return lambda old="old.json", new="new.json": json.loads(
        gpuguard("diff", old, new, "--format", "json").stdout
    )


def gate(limit):
    return "--baseline", "old.json", "--max-slowdown", limit


def noisy(seed, mean=20000, steps=60):
    generator = random.Random(seed)
    return [generator.uniform(0.2 * mean, 1.8 * mean) for _ in range(steps)]


def test_a_slower_step_fails_though_no_finding_is_new(run, save):
    save("old.json")
    assert run("--baseline", "old.json", model_us=38000).returncode == 0
    done = run(*gate("10%"), model_us=38000)
    assert done.returncode == 1
    assert "Slowdown limit exceeded: a step changed by +272." in done.stderr
    assert "+30.0 ms     8.0 →   38.0  gemm" in done.stderr
    assert run(*gate(10), "--fail-on", "never", model_us=38000).returncode == 0


@pytest.mark.parametrize(("model_us", "status"), [(4000, 0), (8000, 0), (9000, 0), (9200, 1)])
def test_steady_steps_are_held_to_the_limit_itself(run, save, model_us, status):
    save("old.json")
    done = run(*gate(10), "--format", "json", model_us=model_us)
    result = json.loads(done.stdout)["summary"]["max_slowdown"]
    assert (done.returncode, result["met"], "exceeded" in done.stderr) == (
        status,
        not status,
        bool(status),
    )
    assert result["percent"] == approx((model_us - 8000) / 110.2, abs=0.2)


def test_noise_is_allowed_for_and_a_change_beyond_it_is_not(run, save):
    save("old.json", waits=noisy(0))
    alike = [run(*gate(0), waits=noisy(seed)) for seed in range(1, 13)]
    assert [done.returncode for done in alike] == [0] * 12
    assert any("met only within the spread" in done.stderr for done in alike)
    assert all(run(*gate(10), waits=noisy(seed, 40000)).returncode for seed in range(1, 5))


@pytest.mark.parametrize("steps", [100, 1500])
def test_the_margin_is_that_of_independent_steps(save, steps):
    margin = save("old.json", waits=noisy(1, 2000, steps))["summary"]["step_margin_us"]
    assert margin == approx(2.26 * 3200 / (12 * steps) ** 0.5, rel=0.5)


def test_one_long_pause_neither_fails_a_run_nor_hides_a_slowdown(run, save):
    save("old.json")
    waits = [2000] * 20 + [900000] + [2000] * 19
    assert run(*gate(10), waits=waits).returncode == 0
    assert run(*gate(10), waits=waits, model_us=12000).returncode == 1


@pytest.mark.parametrize(("steps", "pauses"), [(5, 1), (8, 1), (10, 1), (12, 2), (20, 2), (26, 3)])
def test_a_short_run_s_p90_may_be_a_pause(run, save, steps, pauses):
    save("old.json", waits=[2000] * steps)
    waits = [2000] * (steps - pauses - 1) + [60000] * pauses + [2000]
    done = run(*gate(5), waits=waits)
    assert done.returncode == 0 and "only within the spread" in done.stderr
    assert run(*gate(20), waits=waits, model_us=12000).returncode == 1


def test_a_pause_that_keeps_coming_fails_though_the_median_is_the_same(run, save):
    save("old.json")
    assert run(*gate(10), waits=([2000] * 9 + [50000]) * 10).returncode == 1


@pytest.mark.parametrize(
    ("before", "slow", "after"), [(70, 30, 0), (10, 30, 60), (750, 250, 0), (20, 10, 0)]
)
def test_a_slow_part_of_the_run_fails_it(run, save, before, slow, after):
    save("old.json")
    waits = [2000] * before + [24000] * slow + [2000] * after
    done = run(*gate(20), waits=waits)
    assert done.returncode == 1 and "limit exceeded" in done.stderr
    save("old.json", waits=waits)
    assert run(*gate(5), waits=waits).returncode == 0


def test_a_gate_that_cannot_work_is_refused_before_the_program_runs(gpuguard, run, save, tmp_path):
    save("old.json")
    save("stalls.json", "--stalls-only")
    run("--write-baseline", "list.json")
    for options, cause in [
        (["--max-slowdown", 5], "needs --baseline"),
        (gate("-1"), "takes a percentage"),
        ([*gate(5), "--stalls-only"], "leaves out"),
        (["--baseline", "list.json", "--max-slowdown", 5], "list.json lists findings, but no"),
        (["--baseline", "stalls.json", "--max-slowdown", 5], "stalls.json has no step time"),
    ]:
        done = gpuguard("run", *options, "--", "touch", "ran")
        assert done.returncode == 2 and cause in done.stderr
        assert not (tmp_path / "ran").exists()


def test_the_limit_is_never_met_without_steps_or_on_a_part(gpuguard, run, save, tmp_path):
    report = save("old.json")
    done = run(*gate(10), waits=[2000])
    assert done.returncode == 2 and "no steady state" in done.stderr
    report["summary"]["partial"] = True
    (tmp_path / "new.json").write_text(json.dumps(report))
    done = gpuguard("diff", "old.json", "new.json", "--max-slowdown", 10)
    assert done.returncode == 2 and "not judged" in done.stdout


def test_a_report_that_was_held_to_a_baseline_can_be_the_next(run, save):
    save("0.json")
    for number in range(3):
        report = save(f"{number + 1}.json", "--baseline", f"{number}.json", shift=number)
        assert (report["findings"], report["summary"]["baseline"]["new"]) == ([], 0)
    assert run("--baseline", "3.json", "--max-slowdown", 5).returncode == 0
    done = run("--baseline", "3.json", source=SOURCE.replace("z.item()", "float(z)"))
    assert done.returncode == 1 and "1 new, 1 gone" in done.stderr


@pytest.mark.parametrize(
    "commands",
    [
        (b"python train.py [arguments %08x]", b"python other.py [arguments %08x]"),
        (b"python /%d/run.py [arguments 00000001]", b"python /%d/run.py [arguments 00000002]"),
    ],
    ids=["other arguments", "namesakes"],
)
@pytest.mark.parametrize(
    ("first_us", "second_us", "percent"),
    [
        (2000, 27000, 0),
        (12000, 27000, 200),
        (22000, 27000, 400),
        (2000, 42000, 50),
        (2000, 1000, 0),
    ],
)
def test_each_program_of_a_command_is_held_to_its_own_time(
    gpuguard, tmp_path, commands, first_us, second_us, percent
):
    """A step takes 3 ms more than its model. At 22 ms, the first program becomes the longer one."""
    for run, times in enumerate([(2000, 27000), (first_us, second_us)]):
        for pid, steps, us, command in zip((1, 2), (80, 40), times, commands, strict=True):
            train(tmp_path, [2000] * steps, us).save(tmp_path / f"logs{run}", pid, command % run)
        gpuguard("report", "--format=json", "-o", f"{run}.json", f"logs{run}")
    for command in ["diff", "0.json", "1.json"], ["report", "--baseline=0.json", "logs1"]:
        done = gpuguard(*command, "--max-slowdown=10", "--format=json")
        found = json.loads(done.stdout)
        verdict = found.get("summary", found)["max_slowdown"]
        assert (verdict["percent"], verdict["met"]) == (approx(percent, abs=2), not percent)
        assert done.returncode == bool(percent)
        assert verdict["program"].encode() in commands[second_us == 42000] or not percent


def test_diff_holds_no_program_to_another_s_time(gpuguard, save, tmp_path):
    save("old.json")
    other = save("new.json", model_us=100, source="for _ in x:\n" + "    other()\n" * 4)
    other["summary"]["processes"][0]["command"] = "python other.py"
    (tmp_path / "new.json").write_text(json.dumps(other))
    assert gpuguard("diff", "old.json", "new.json").returncode == 0
    done = gpuguard("diff", "old.json", "new.json", "--max-slowdown", 5)
    assert done.returncode == 2 and "another program: train.py, not other.py" in done.stderr


def test_diff_names_the_cause_line_and_kernel_after_lines_move(gpuguard, save, diff):
    save("old.json")
    save("new.json", "--baseline", "old.json", waits=[7000] * 40, heads=4, shift=1)
    result = diff()
    assert result["step"]["change_us"] == approx(8000, abs=20)
    cause, line, kernel = (result[name][0] for name in ("causes", "lines", "kernels"))
    assert (cause["rule"], cause["old_line"], cause["line"]) == ("input-wait", 2, 3)
    assert (line["old_line"], line["line"], line["old_calls"], line["new_calls"]) == (4, 5, 1, 4)
    assert kernel["kernel"] == "softmax"
    assert [row["change_us"] for row in (cause, line, kernel)] == approx([5000, 3000, 3000], abs=30)
    for total, rows in [("idle", "causes"), ("busy", "lines"), ("busy", "kernels")]:
        assert sum(row["change_us"] for row in result[rows]) == approx(
            result[total]["change_us"], abs=15
        )
    done = gpuguard("diff", "old.json", "new.json")
    assert done.returncode == 0
    assert done.stdout.splitlines()[1:] == [
        "     +5.0 ms     2.0 →    7.0  GPU idle",
        "     +3.0 ms     9.0 →   12.0  GPU busy",
        "Idle time, by cause:",
        "     +5.0 ms     2.0 →    7.0  input-wait  train.py:3 (was line 2)",
        "GPU time, by line (estimated from samples):",
        "     +3.0 ms     1.0 →    4.0  train.py:5 (was line 4) (calls: 1 → 4)",
        "GPU time, by kernel (estimated from samples):",
        "     +3.0 ms     1.0 →    4.0  softmax (calls: 1 → 4)",
    ]
    assert gpuguard("diff", "old.json", "new.json", "--max-slowdown", 50).returncode == 1
    assert gpuguard("diff", "new.json", "old.json", "--max-slowdown", 0).returncode == 0


def test_an_edited_line_is_itself_and_a_removed_one_is_gone(gpuguard, save, diff):
    save("old.json")
    save("new.json", model_us=5000, heads=0, source=SOURCE.replace("model(x)", "fast(x)"))
    assert [(row.get("old_line"), row.get("line")) for row in diff()["lines"][:2]] == [
        (3, 3),
        (4, None),
    ]
    assert "softmax (gone)" in gpuguard("diff", "old.json", "new.json").stdout
    assert "softmax (new)" in gpuguard("diff", "new.json", "old.json").stdout


def test_a_run_against_itself_has_no_rows(gpuguard, save):
    save("old.json", waits=noisy(0))
    lines = gpuguard("diff", "old.json", "old.json").stdout.splitlines()
    assert len(lines) == 3 and "within the spread" in lines[0]


def test_a_report_of_the_first_release_serves(gpuguard, run, save, diff, tmp_path):
    """The sample is what 0.1.0 made of train()."""
    shutil.copy(RELEASED, tmp_path / "old.json")
    done = run(*gate(10))
    assert done.returncode == 0 and "may count warm-up" in done.stderr
    assert run(*gate(10), model_us=12000).returncode == 1
    save("new.json", model_us=12000)
    result = diff()
    assert result["step"]["change_us"] == approx(4000, rel=0.05)
    assert not {"causes", "idle", "busy"} & set(result)
    assert result["stalls"][0]["change_us"] == approx(4000, rel=0.05)
    text = gpuguard("diff", "old.json", "new.json").stdout
    assert "readback  train.py:5" in text and "old.json has no ledger" in text
    assert "margin" not in diff("old.json", "old.json")["step"]


def test_a_report_that_took_another_loop_as_its_step_is_no_measure(run, tmp_path):
    report = json.loads(RELEASED.read_text())
    report["summary"]["steps"] *= 4
    report["summary"]["step_us"] /= 4
    (tmp_path / "old.json").write_text(json.dumps(report))
    done = run(*gate(10))
    assert done.returncode == 2 and "different loops" in done.stderr


def test_steps_of_different_loops_are_not_compared(gpuguard, program, tmp_path):
    for _ in range(20):
        for _ in range(10):
            program.launch(4, 1000)
        program.read_back(7)
    program.save(tmp_path / "logs")
    for name, line in ("outer", 2), ("inner", 3):
        gpuguard("run", "--from-log=logs", f"--step=train.py:{line}", "--format=json", "-o", name)
    for pair in ("outer", "inner"), ("inner", "outer"):
        done = gpuguard("diff", *pair, "--max-slowdown=10")
        assert done.returncode == 2 and "different loops" in done.stderr


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:300], "new.json"),
        (lambda text: text.replace('"run"', '"check"'), "not by `gpuguard run`"),
        (lambda text: text.replace('"step_us": ', '"step_us": -'), '"step_us"'),
        (lambda text: text.replace('"causes": ', '"causes": 1, "x": '), '"causes"'),
    ],
)
def test_a_damaged_report_is_named(gpuguard, save, tmp_path, damage, cause):
    save("old.json")
    (tmp_path / "new.json").write_text(damage((tmp_path / "old.json").read_text()))
    done = gpuguard("diff", "old.json", "new.json")
    assert (done.returncode, done.stdout) == (2, "")
    assert "new.json" in done.stderr and cause in done.stderr


def test_names_stay_text_and_a_resaved_report_is_the_same(gpuguard, save, tmp_path):
    text = json.dumps(save("old.json"), indent=2).replace("gemm", "\\u001b[2J\\n::error::x")
    (tmp_path / "new.json").write_text(text, "utf-8-sig", newline="\r\n")
    done = gpuguard("diff", "old.json", "new.json")
    assert "[2J" in done.stdout and "\x1b" not in done.stdout and "\n::" not in done.stdout


@pytest.mark.parametrize("old", [".", "project", "elsewhere"])
@pytest.mark.parametrize("new", [".", "project", "elsewhere"])
def test_a_report_is_a_baseline_from_any_folder(build, tmp_path, old, new):
    def run(folder, *options):
        command = [build / "gpuguard", "run", "--from-log", tmp_path / "logs", "--format=json"]
        return subprocess.run([*command, *options], cwd=tmp_path / folder, capture_output=True)

    for folder in ("project", "elsewhere"):
        (tmp_path / folder).mkdir()
    train(tmp_path / "project").save(tmp_path / "logs")
    assert run(old, "-o", tmp_path / "old.json").returncode == 1
    done = run(new, "--baseline", tmp_path / "old.json")
    compared = json.loads(done.stdout)["summary"]["baseline"]
    assert (done.returncode, compared["new"], compared["gone"]) == (0, 0, [])
    train(tmp_path / "project", source=SOURCE.replace("z.item()", "y.item()")).save(
        tmp_path / "logs"
    )
    assert run(new, "--baseline", tmp_path / "old.json").returncode == 1
