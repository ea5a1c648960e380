"""What the ledger makes of small costs that add up, and how it names a library's code."""

import pytest
from made_up import BLOCKED, DEVICE, OPTIMIZER, PAGEABLE
from pytest import approx


@pytest.mark.parametrize(
    ("library", "left_us"), [("jax_plugins/xla_cuda_plugin.so", 400), ("other/hooks.so", 20400)]
)
def test_jax_host_functions_go_with_its_operations(program, analyse, library, left_us):
    for _ in range(20):
        for _ in range(200):
            program.launch(11, 2, gap=90)
            program.host(11, 90)
            program.host_function(11, 100, by=library)
    ledger = analyse(program, "--step", "train.py:10")
    assert ledger["predicted_step_us"] * ledger["steps"] / 20 == approx(left_us, rel=0.05)


def test_a_small_blocking_copy_hardly_keeps_the_gpu_busy(program, analyse):
    """Its 14 µs are the way to the device and back, which a pair of events can't tell."""
    for _ in range(500):
        program.launch(4, 12, gap=2)
        waited = program.blocked_us(0) + 14
        site = program.call("cuMemcpyDtoH", 7, waited, copy=(PAGEABLE, DEVICE, 64, 4096, 4))
        program.timed_once(site, 4, 17.5, 17.5)
    ledger = analyse(program)
    assert ledger["step_us"] - ledger["gpu_idle_us"] == approx(13.2, abs=0.5)
    assert ledger["rows"]["readback", 7] == approx(ledger["gpu_idle_us"], abs=0.5)
    by_line = {t["line"]: t["us"] for t in ledger["gpu_time"] if "line" in t}
    assert by_line == approx({4: 12, 7: 1.2}, abs=0.5)


def test_a_package_is_named_by_its_folder(program, analyse):
    for _ in range(20):
        program.host("9 images/__init__.py:load", 9000)
        program.launch(4, 5000)
        program.read_back("7 scores/__init__.py:show")
    text = analyse(program, text=True).stderr
    assert "computes on the host, in images/__init__.py:1" in text
    assert "scores/__init__.py:1 drains the queue" in text
    assert "in scores/__init__.py:1, the host waits" in text and " __init__" not in text


@pytest.mark.parametrize(
    ("mangled", "name"),
    [
        ("_ZN7cutlass7Kernel2I16cutlass_80_sgemmEEvNT_6ParamsE", "cutlass_80_sgemm"),
        ("_ZN5gemvx6kernelIifEEvT_", "gemvx::kernel"),
        ("_Z6kernelI13getrf_params_IfLi0EEEvi", "kernel<getrf_params_>"),
        ("_Z6kernelPf", "kernel"),
    ],
)
def test_a_kernel_gets_a_name_that_says_something(program, analyse, mangled, name):
    for _ in range(20):
        program.launch(4, 100, mangled)
    assert [t["kernel"] for t in analyse(program)["gpu_time"] if "kernel" in t] == [name]


@pytest.mark.parametrize(("inner", "fused"), [("adam.py:adam", True), ("loop.py:closure", False)])
def test_launches_in_a_closure_are_not_the_optimizers(program, analyse, inner, fused):
    for _ in range(20):
        program.launch(f"6 {OPTIMIZER} {inner}", 2, gap=90)
    assert ("fused=True" in analyse(program)["findings"][0]["hint"]) == fused


def test_a_place_without_a_line_has_its_offset(program, analyse, tmp_path):
    for _ in range(20):
        program.now += 80
        program.call("cuMemsetD8Async", "", 2, copy=(DEVICE, 0, 64, 0, 4), by="solver.so")
    text = analyse(program, "--html", "page.html", text=True).stderr
    assert "launch-bound  solver.so+0xfff" in text and "solver.so+0xfff: note:" in text
    assert "solver.so is not there any more" in text and "build with -g" not in text
    page = (tmp_path / "page.html").read_text()
    assert "solver.so+0xfff</code><span" in page and "solver.so+0x0" not in page


def test_warm_up_is_not_in_the_counts_of_a_step(program, analyse):
    for step in range(20):
        for _ in range(2 * (step == 0)):
            program.call("cuMemAlloc", 4, 500, copy=(DEVICE, 0, 4096, 0, 64))
        program.launch(4, 100)
        program.read_back(7)
    counts = analyse(program)["per_step"]
    assert (counts["launches"], counts["downloads"], counts["allocations"]) == (1, 1, 0)


def test_a_small_cost_is_not_shown_as_zero(program, analyse):
    for _ in range(20):
        program.launch(4, 200_000)
        program.read_back(7)
        program.host(9, 50_000, BLOCKED)
    text = analyse(program, text=True).stderr
    assert "the GPU is idle for under 1 ms and the host blocked for 200 ms (4 bytes)" in text


def test_queued_work_does_not_hide_behind_a_checkpoint(program, analyse):
    for step in range(1000):
        if step == 700:
            program.host("14 torch/serialization.py:save", 3e6, BLOCKED)
        program.host(9, 400)
        program.launch(4, 1800)
        program.read_back(7)
    assert analyse(program)["predicted_step_us"] == approx(1800, rel=0.02)


def test_the_slower_gpu_sets_the_pace_of_a_host_that_runs_ahead(program, analyse):
    for _ in range(40):
        program.launch(4, 20000, "long", device=0)
        program.launch(5, 2000, "short", device=1)
    ledger = analyse(program)
    assert [ledger[f"step{of}_us"] for of in ("", "_p50", "_p99")] == approx([20000] * 3, rel=0.03)
    assert [d["idle_us"] for d in ledger["devices"]] == approx([0, 18000], abs=600)
    assert "No findings" not in analyse(program, text=True).stderr


def test_work_that_is_held_back_is_idle_in_its_own_step(program, analyse):
    for _ in range(40):
        program.launch(4, 1000)
        program.host_function(5, 4000, "libfeeder.so")
    program.wait(7)
    ledger = analyse(program)
    assert ledger["step_p50_us"] == approx(5000, rel=0.02)
    assert ledger["step_p99_us"] < 11000


@pytest.mark.parametrize(
    ("code", "frames"),
    [
        ("pickle.dump(state, file)", ""),
        ("np.savez(path, **state)", "numpy/lib/_npyio_impl.py:savez zipfile.py:write"),
        ("dump(state, file)", ""),
        ("store(state, file)", ""),
        ("path.write_bytes(pk.dumps(state))", ""),
        ("json.dump(state, file)", "json/__init__.py:dump"),
        ("dump(state, path)", "joblib/numpy_pickle.py:dump"),
    ],
)
@pytest.mark.parametrize(("period", "us"), [(20, 30_000), (1, 3000), (1, 200)])
def test_a_write_is_saving_if_few_steps_make_it(program, analyse, code, frames, period, us):
    program.script.write_text(
        f"for x in data:\n  y = f(x)\n  y.item()\n  if due:\n    {code}\n"
        "from pickle import dump, dump as store\n"
    )
    for step in range(200):
        program.launch(2, 1000)
        program.read_back(3)
        if step % period == period // 2:
            program.host(f"5 {frames}", us)
    ledger = analyse(program)
    phases = {phase["name"]: phase["us"] for phase in ledger["phases"]}
    if period == 1:
        assert "saving" not in phases and ledger["step_us"] == approx(1015 + us, rel=0.02)
    else:
        assert phases["saving"] == approx(10 * us, rel=0.03)
        assert ledger["step_us"] == approx(1015, rel=0.05)


def test_a_collection_that_starts_in_a_write_is_no_saving(program, analyse):
    program.script.write_text("for x in data:\n  f(x).item()\n  send(json.dumps(x))\n")
    for step in range(200):
        program.launch(2, 1000)
        program.read_back(2)
        program.host(3, 30_000 * (step % 20 == 10), collecting=True)
    assert analyse(program)["rows"]["gc-pause", 3] == approx(1500, rel=0.03)


def test_a_sample_that_lost_its_callers_is_left_out(program, analyse):
    for _ in range(50):
        program.host("2 json/encoder.py:encode", 6000)
        program.host("json/encoder.py:_iterencode", 2000)
        program.launch(4, 10)
    rows = analyse(program)["rows"]
    assert rows["host-work", 2] == approx(8000, rel=0.03) and ("host-work", 1) not in rows
