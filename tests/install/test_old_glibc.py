"""What `make packages` builds needs no more than glibc 2.28, as on RHEL 8, and works with it."""

import json
import re
import sys

import pytest

PROGRAM = """int cuMemAlloc_v2(void *, long), cuCtxSynchronize(void);
int cuMemsetD8Async(long, char, long, void *);
int main(void) {
  long address;
  cuMemAlloc_v2(&address, 8);
  for (int step = 0; step < 20; step++) {
    cuMemsetD8Async(address, 0, 8, 0);
    cuCtxSynchronize();
  }
}
"""


@pytest.fixture(scope="module")
def sysroot(source):
    path = source / ".deps/sysroot/x86_64-conda-linux-gnu/sysroot"
    if not path.is_dir():
        pytest.skip("glibc 2.28 is not installed; `make setup` does that, given micromamba")
    return path.resolve()


@pytest.fixture(scope="module")
def portable(sysroot, source, build, shell):
    folder = build / "old-glibc"
    options = "DIST_OPTIONS=-DGG_CUDA_ARCHITECTURES=90"
    shell("make", "-C", source, "dist", f"BUILD={folder}", options)
    return folder / "dist"


def test_no_symbol_is_newer(portable, shell, source, tmp_path):
    binaries = [portable / "bin/gpuguard", *(portable / "lib").rglob("*.so")]
    assert len(binaries) >= 6
    for binary in binaries:
        needs = re.findall(r"Name: (GLIBC\S+)", shell("readelf", "-V", binary))
        assert needs and all(re.fullmatch(r"GLIBC_2\.(\d|1\d|2[0-8])(\.\d)?", n) for n in needs)
    shell(sys.executable, source / "packaging/make_packages.py", portable, tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    assert int(re.search(r"manylinux_2_(\d+)", wheel.name)[1]) <= 28


def test_the_command_and_libraries_load_with_it(portable, sysroot, shell, work):
    loader = [sysroot / "lib64/ld-2.28.so", "--library-path", sysroot / "lib64"]
    libraries = ":".join(map(str, portable.glob("lib/libgpuguard_*.so")))
    command = ["env", "LD_BIND_NOW=1", f"LD_PRELOAD={libraries}", *loader]
    shown = shell(*command, portable / "bin/gpuguard", "check", status=1, cwd=work)
    assert "train.py:3:" in shown


@pytest.mark.parametrize("glibc", ["old", "this machine's"])
def test_the_probe_names_a_line(portable, sysroot, source, shell, tmp_path, glibc):
    folder = sysroot / "usr/lib64"
    cc = ["cc", "-g", "-w", "-pthread", f"--sysroot={sysroot}", f"-B{folder}", f"-L{folder}"]
    driver = [*(source / "tests/run/driver").glob("*.c"), f"-I{source}/src", "-D_GNU_SOURCE"]
    driver += [f"-I{source}/include", "-Wl,-Bsymbolic,-soname,libcuda.so.1"]
    shell(*cc, "-shared", "-fPIC", *driver, "-o", tmp_path / "libcuda.so.1")
    (tmp_path / "main.c").write_text(PROGRAM)
    if glibc == "old":
        cc += [f"-Wl,-I,{sysroot}/lib64/ld-2.28.so,--disable-new-dtags,-rpath,{sysroot}/lib64"]
    shell(*cc, "main.c", "-Wl,--no-as-needed", "-ldl", "libcuda.so.1", "-o", "main", cwd=tmp_path)
    command = [portable / "bin/gpuguard", "run", "--format", "json", "--", "./main"]
    report = json.loads(shell(*command, status=1, cwd=tmp_path, LD_LIBRARY_PATH=tmp_path))
    assert ("sync", "main.c", 8) in [(f["rule"], f["path"], f["line"]) for f in report["findings"]]
