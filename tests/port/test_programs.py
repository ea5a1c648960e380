"""The programs, joined into one to save compiles, against what a real NVIDIA GPU printed."""

import json
import runpy
import shutil
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
BENCH = runpy.run_path(str(Path(__file__).parents[2] / "bench/port/programs.py"))
NVIDIA = BENCH["read_outputs"]((PROGRAMS / "nvidia-output.txt").read_text())
HANG_ON_AMD = {"spin_lock", "hand_over"}
NOT_IN_HIP = {"lane_register", "hardware_reduce", "tile_reduce"}


def verify_joined(gpuguard, folder, left_out, *flags, pattern="in/*/*.cu"):
    shutil.copytree(PROGRAMS, folder / "in")
    programs = [path for path in sorted(folder.glob(pattern)) if path.stem not in left_out]
    for path in programs:  # so that only the joined file is a program
        path.write_text(path.read_text().replace("int main()", "int start()"))
    BENCH["join"](programs, folder / "in/all.cu")
    (folder / "in/all.cu").write_text(
        (folder / "in/all.cu").read_text().replace("::main", "::start")
    )
    done = gpuguard("port", "in/all.cu", "--verify", "--no-optimize", "--format", "json", *flags)
    entry = json.loads(done.stdout)["summary"]["files"][0]
    return entry, BENCH["read_outputs"](entry["stdout"] or "")


@pytest.mark.skipif(not shutil.which("hipcc"), reason="hipcc is not installed")
def test_each_port_compiles_and_prints_what_nvidia_did(gpuguard, tmp_path):
    entry, outputs = verify_joined(gpuguard, tmp_path, HANG_ON_AMD)
    assert outputs == {name: text for name, text in NVIDIA.items() if name not in HANG_ON_AMD}
    assert entry["compiled"] and entry["verified"], entry["reason"]
    assert len({run["checksum"] for run in entry["runs"]}) == 1


@pytest.mark.skipif(not shutil.which("hipcc"), reason="hipcc is not installed")
def test_each_port_of_the_second_set_prints_what_it_states(gpuguard, tmp_path):
    entry, outputs = verify_joined(gpuguard, tmp_path, set(), pattern="in/second/*/*.cu")
    programs = PROGRAMS.glob("second/*/*.cu")
    assert outputs == {path.stem: BENCH["stated_output"](path) for path in programs}
    assert entry["compiled"] and entry["verified"], entry["reason"]


@pytest.mark.skipif(not shutil.which("hipcc"), reason="hipcc is not installed")
def test_the_timer_for_a_real_gpu_builds_and_sees_copies(port, tmp_path):
    source = """#include <cstdio>
__global__ void k(int *p) { if (!p) printf("no memory"); }
int main() {
  int from = 7, to = 0, *p = nullptr;
  cudaMalloc(&p, 4);
  k<<<1, 1>>>(p);
  cudaMemcpy(&to, &from, 4, cudaMemcpyHostToHost);
  printf("%d\\n", from);
}"""
    flags = ["--verify", "--no-optimize", "--arch", "gfx90a"]
    entry = port(source, *flags, env={"GPUGUARD_AMD_DEVICE": "/dev/null"})["files"]["a.cu"]
    assert (entry["runs"][-1]["origin"], entry["runs"][-1]["ran"]) == ("amd-gpu", True), entry[
        "reason"
    ]
    assert entry["performance"]["copy_gb_per_s"] > 0
    assert [figures["kernel"] for figures in entry["resources"]] == ["k"]


def test_the_emulator_catches_renaming_alone(gpuguard, tmp_path):
    left_out = HANG_ON_AMD | NOT_IN_HIP
    entry, outputs = verify_joined(gpuguard, tmp_path, left_out, "--rename-only", "--hipcc", "")
    wrong = {path.stem for path in PROGRAMS.glob("wrong/*.cu")} - left_out
    assert {name for name, text in outputs.items() if text != NVIDIA[name]} == wrong
    assert entry["status"] == "mismatch"


@pytest.mark.parametrize("name", sorted(HANG_ON_AMD))
def test_a_wait_within_a_wavefront_hangs_only_in_the_port(gpuguard, name):
    flags = ["--verify", "--hipcc", "", "--timeout", "2", "--format", "json"]
    entry = json.loads(gpuguard("port", PROGRAMS / f"wrong/{name}.cu", *flags).stdout)["summary"][
        "files"
    ][1]
    assert (entry["status"], entry["runs"][0]["ran"], entry["verified"]) == ("hung", True, False)
