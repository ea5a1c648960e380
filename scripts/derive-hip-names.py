#!/usr/bin/env python3
"""Derives data/hip-names.tsv from CUDA's and HIP's installed headers.

Every name that CUDA's headers declare gets a row. Its HIP name comes from the first rule that
gives one which HIP's headers declare, with a parameter count that fits:

  manual      data/hip-names-manual.tsv
  prefix      cudaMalloc -> hipMalloc
  wrapper     HIP's NVIDIA back end (nvidia_detail) pairs the two
  spelling    the same but for case, underscores, _t and _v2

A name that no rule places is kept, with "-": HIP lacks it. So is a device function that HIP's and
Clang's headers never mention.
"""

import argparse
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

DATA = Path(__file__).resolve().parent.parent / "data"
CUDA_HEADERS = {
    "runtime": "cuda_runtime*.h cuda_device_runtime_api.h driver_*.h *_types.h cuComplex.h "
    "channel_descriptor.h cuda_profiler_api.h cuda_*_interop.h math_constants.h",
    "driver": "cuda.h cudaGL.h cudaEGL.h",
    "nvrtc": "nvrtc.h",
    "cublas": "cublas_v2.h cublas_api.h",
    "cublasLt": "cublasLt.h",
    "fp8": "cuda_fp8.h",
    "cufft": "cufft.h cufftXt.h cudalibxt.h",
    "curand": "curand.h curand_kernel.h curand_uniform.h curand_normal.h curand_lognormal.h "
    "curand_poisson.h curand_discrete*.h curand_mtgp32*.h curand_philox4x32_x.h",
    "cusparse": "cusparse.h",
    "cusolver": "cusolverDn.h cusolverSp.h cusolver_common.h",
}
DEVICE_HEADERS = (
    "crt/device_functions.h crt/device_double_functions.h crt/sm_*_rt.h "
    "sm_*_intrinsics.h cuda_fp16.h cuda_bf16.h"
)
DEVICE_NAME = re.compile(
    r"__(?!nv_|cuda|builtin|internal|syncwarp|\w+_sync$)[a-z]\w*[a-z0-9]$|h2?tanh"
)
HIP_FOLDERS = "hip hipblas hipblas-common hipblaslt hipfft hiprand hipsparse hipsolver".split()
CUDA_NAME = re.compile(
    r"(make_)?(cuda|CUDA|cu[A-Z]|CU|cu(blas|fft|rand|sparse|solver)|nvrtc|NVRTC|__nv_(fp8|cvt|sat)|__NV_)"
)
HIP_NAME = re.compile(r"(make_)?(__)?(hip|HIP)")
PREFIXES = [
    ("cudaDevAttr", "hipDeviceAttribute"),
    ("cudaDevP2PAttr", "hipDevP2PAttr"),
    ("CU_DEVICE_ATTRIBUTE_", "HIP_DEVICE_ATTRIBUTE_"),
    ("CU_TR_", "HIP_TR_"),
    ("CU_JIT_INPUT_", "HIPRTC_JIT_INPUT_"),
    ("CU_JIT_", "HIPRTC_JIT_"),
    ("CUDART_", "HIP_"),
    ("make_cu", "make_hip"),
    ("__nv_", "__hip_"),
    ("__NV_", "__HIP_"),
    ("nvrtc", "hiprtc"),
    ("NVRTC", "HIPRTC"),
    ("cuda", "hip"),
    ("CUDA", "HIP"),
    ("cu", "hip"),
    ("CU", "HIP"),
]
WRAPPER_PAIRS = [
    r"#\s*define\s+(?P<hip>\w+)[ \t]+(?P<cuda>\w+)[ \t]*\n",
    r"typedef\s+(?:enum\s+|struct\s+)?(?P<cuda>\w+)\s+(?P<hip>\w+)\s*;",
    r"case\s+(?P<cuda>\w+)\s*:\s*return\s+(?P<hip>\w+)\s*;",
    r"case\s+(?P<hip>\w+)\s*:\s*return\s+(?P<cuda>\w+)\s*;",
    r"(?P<hip>hip\w+)\s*\([^{};]*\)\s*\{\s*return\s+hip\w+TohipError\(\s*(?P<cuda>\w+)\s*\(",
]

Arity = tuple[int, int]  # fewest and most arguments
Declared = dict[str, set[Arity]]  # no arities: not a function


def read_code(path: Path) -> str:
    text = path.read_text(errors="replace").replace("\\\n", " ")
    return re.sub(r'/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"', " ", text, flags=re.S)


def arity(tokens: list[str], opening: int) -> Arity:
    depth = commas = defaults = 0
    for end in range(opening, len(tokens)):
        token = tokens[end]
        depth += (token in "(<") - (token in ")>")
        commas += depth == 1 and token == ","
        defaults += depth == 1 and token in ("=", "__dparm", "__dv")
        if depth == 0:
            break
    count = 0 if tokens[opening + 1 : end] in ([], ["void"]) else commas + 1
    return count - defaults, count


def declarations(code: str) -> Iterator[tuple[str, Arity | None]]:
    """Macros, types, enumerators and functions; not parameters, fields or locals."""
    for name in re.findall(r"#\s*define\s+(\w+)", code) + re.findall(r"\*\s*(\w+)\s*\)\s*\(", code):
        yield name, None
    tokens = re.findall(r"\w+|\S", re.sub(r"(?m)^\s*#.*", "", code)) + [";"]
    visible, parens = [True], 0
    for i, token in enumerate(tokens[:-1]):
        if token == "{":
            visible.append(bool({"extern", "enum"} & set(tokens[max(i - 4, 0) : i])))
        elif token == "}" and len(visible) > 1:
            visible.pop()
        elif token in "()":
            parens = max(parens + (1 if token == "(" else -1), 0)
        elif token == ";":
            parens = 0
        elif visible[-1] and not parens:
            yield token, arity(tokens, i + 1) if tokens[i + 1] == "(" else None


def declared(paths: Iterable[Path], wanted: re.Pattern[str]) -> Declared:
    names: Declared = {}
    for path in paths:
        for name, counts in declarations(read_code(path)):
            if wanted.match(name) and not re.search(r"_H_*$|API$", name):
                names.setdefault(name, set()).update([counts] if counts else [])
    return names


def hip_headers(root: Path) -> list[Path]:
    found = (path for folder in HIP_FOLDERS for path in sorted((root / folder).rglob("*.h")))
    return [path for path in found if not re.search("nvidia|nvcc|prof_str|api_trace", str(path))]


def wrapper_pairs(folder: Path) -> dict[str, list[str]]:
    pairs: dict[str, list[str]] = {}
    code = "".join(map(read_code, sorted(folder.glob("*.h"))))
    for pattern in WRAPPER_PAIRS:
        for match in re.finditer(pattern, code):
            pairs.setdefault(match["cuda"], []).append(match["hip"])
    return pairs


def spelling(name: str) -> str:
    return re.sub(r"(_t|_v\d|_enum|_st)$", "", name).replace("_", "").lower()


class Matcher:
    def __init__(self, hip: Declared, wrappers: dict[str, list[str]]) -> None:
        self.hip, self.wrappers = hip, wrappers
        self.spellings: dict[str, list[str]] = {}
        for name in sorted(hip, key=lambda name: (not name.endswith("_t"), name.swapcase())):
            self.spellings.setdefault(spelling(name), []).append(name)

    def candidates(self, name: str) -> Iterator[tuple[str, str]]:
        swapped = [new + name[len(old) :] for old, new in PREFIXES if name.startswith(old)]
        wrapped = [(hip, "wrapper") for hip in self.wrappers.get(name, [])]
        # The driver API shares names with the runtime's, but not always their meaning.
        yield from wrapped if re.match("cu[A-Z]", name) else []
        yield from ((hip, "prefix") for hip in swapped)
        yield from wrapped
        for guess in swapped:
            yield from ((hip, "spelling") for hip in self.spellings.get(spelling(guess), []))

    def match(self, name: str, arities: set[Arity]) -> tuple[str, str]:
        for hip, rule in self.candidates(name):
            if hip not in self.hip:
                continue
            theirs = self.hip[hip]
            overlap = any(a[0] <= b[1] and b[0] <= a[1] for a in arities for b in theirs)
            # Runtime calls gain parameters between CUDA versions and are still the same call.
            exact = rule != "spelling" and not (arities and theirs and re.match("cu[A-Z]", name))
            if exact or overlap or not (arities or theirs):
                return hip, rule
        return "-", "none"


def expand(name: str) -> list[str]:
    braces = re.search(r"\{(.*?)}", name)
    if not braces:
        return [name]
    words = (name.replace(braces[0], word, 1) for word in braces[1].split(","))
    return [full for word in words for full in expand(word)]


def lacking_device_functions(cuda: Path, hip: list[Path]) -> set[str]:
    ours = {word for path in hip for word in re.findall(r"\w+", read_code(path))}
    paths = [path for pattern in DEVICE_HEADERS.split() for path in cuda.glob(pattern)]
    declaration = r"(?:__device__|_DECL__|__VECTOR_FUNCTIONS)[^;(){}#]*?(\w+)\s*\("
    theirs = {name for path in paths for name in re.findall(declaration, read_code(path))}
    return set(filter(DEVICE_NAME.match, theirs)) - ours


def manual_rows() -> dict[str, list[str]]:
    lines = (DATA / "hip-names-manual.tsv").read_text().splitlines()
    rows = [line.split("\t") for line in lines if line and not line.startswith("#")]
    return {
        name: [name, "portable_" + name.lstrip("_") if hip == "=" else hip, *rest, "manual"][:4]
        for names, hip, *rest in rows
        for name in expand(names)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cuda", type=Path, default=Path("/usr/local/cuda/include"))
    parser.add_argument("--hip", type=Path, default=Path("/opt/rocm/include"))
    parser.add_argument("--wrappers", type=Path, help="default: HIP/hip/nvidia_detail")
    parser.add_argument("--clang", type=Path, required=True, help="Clang's own include folder")
    parser.add_argument("--output", type=Path, default=DATA / "hip-names.tsv")
    options = parser.parse_args()

    hip = declared(hip_headers(options.hip), HIP_NAME)
    if not hip or not (options.cuda / "cuda.h").exists():
        parser.error(f"need HIP's headers in {options.hip} and CUDA's in {options.cuda}")
    matcher = Matcher(hip, wrapper_pairs(options.wrappers or options.hip / "hip/nvidia_detail"))
    rows = manual_rows()
    for library, patterns in CUDA_HEADERS.items():
        paths = [
            path for pattern in patterns.split() for path in sorted(options.cuda.glob(pattern))
        ]
        for name, arities in declared(paths, CUDA_NAME).items():
            new, rule = matcher.match(name, arities)
            rows.setdefault(name, [name, new, library, rule])
    for name in filter(CUDA_NAME.match, matcher.wrappers):  # names that CUDA has since removed
        new, rule = matcher.match(name, set())
        rows.setdefault(name, [name, new, "runtime", rule])
    device = [*hip_headers(options.hip), *options.clang.glob("__clang_hip*.h")]
    for name in lacking_device_functions(options.cuda, device):
        rows.setdefault(name, [name, "-", "device", "none"])
    for name, row in rows.items():  # cuMemAlloc is a macro for cuMemAlloc_v2
        plain = rows.get(re.sub(r"_v\d(?=(_64)?$)", "", name), row)
        if row[1] == "-" or plain[3] == "manual" or row[2] == "cublas":  # ROCm 7 has no _v2
            row[1], row[3] = plain[1], plain[3]
    # gpuguard searches the table where it lies, so it must be sorted and hold nothing else.
    options.output.write_text("".join("\t".join(rows[name]) + "\n" for name in sorted(rows)))
    print(f"{len(rows)} names, {sum(row[1] != '-' for row in rows.values())} with a HIP name")


if __name__ == "__main__":
    main()
