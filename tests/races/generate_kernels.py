"""Writes kernels with random index arithmetic, guards and loops, for reach_test.c.

The file compiles with nvcc to machine code, and with a C++ compiler to a reference that runs one
thread and reports each address that it touches. Every index stays small and positive.
"""

import random
import sys
from pathlib import Path

COUNT = 48
PRELUDE = r"""
#ifdef __CUDACC__
#define KERNEL(name) extern "C" __global__ void name(PARAMETERS)
#define LOAD(type, base, index) (((volatile type *)(base))[index] == 77)  // needs every byte
#define STORE(type, base, index, value) ((type *)(base))[index] = (type)(value)
#define BY_DATA(value) ((value) & 1)
#else
struct Index { unsigned x, y, z; };
static Index threadIdx, blockIdx, blockDim, gridDim;
extern "C" void reference_touch(const char *address, int bytes, int writes);
extern "C" int reference_coin(void);
#define KERNEL(name) static void name(PARAMETERS)
#define TOUCH(type, base, index, writes) \
  reference_touch((const char *)((type *)(base) + (index)), sizeof(type), writes)
#define LOAD(type, base, index) (TOUCH(type, base, index, 0), 0)
#define STORE(type, base, index, value) ((void)(value), TOUCH(type, base, index, 1))
#define BY_DATA(value) ((void)(value), reference_coin())
#endif
#define PARAMETERS char *a, char *b, int n, short m, bool flag, long wide, unsigned offset
#define MIN(x, y) ((x) < (y) ? (x) : (y))
#define MAX(x, y) ((x) > (y) ? (x) : (y))
"""
ENDING = """
#ifndef __CUDACC__
extern "C" const int reference_count = %d;
extern "C" void reference_run(int kernel, const unsigned geometry[6], const unsigned thread[6],
                              PARAMETERS) {
  static void (*const kernels[])(PARAMETERS) = {%s};
  gridDim = {geometry[0], geometry[1], geometry[2]};
  blockDim = {geometry[3], geometry[4], geometry[5]};
  blockIdx = {thread[0], thread[1], thread[2]};
  threadIdx = {thread[3], thread[4], thread[5]};
  kernels[kernel](a, b, n, m, flag, wide, offset);
}
#endif
"""
chance = random.Random(12)


def factor():
    return chance.choice(["n", "m", "wide", "3", "8", "blockDim.x"])


def index(names, depth):
    if depth == 0:
        return chance.choice(names)
    x, y = index(names, depth - 1), index(names, chance.randrange(depth))
    return chance.choice(
        [
            f"({x} + {y})",
            f"({x} + offset)",
            f"({chance.choice(names)} * {factor()} + {y})",
            f"({x} / {factor()})",
            f"({x} % {factor()})",
            f"({x} >> {chance.randint(1, 3)})",
            f"({x} << {chance.randint(1, 2)})",
            f"({x} & {chance.choice([6, 31, 255])})",
            f"({x} ^ {y})",
            f"(({x} | n) - n)",
            f"MIN((long){x}, (long){y})",
            f"MAX((int){x}, n)",
            f"(flag ? {x} : {y})",
            f"({x} * 0x100000001L >> 32)" if depth == 1 else f"(long){x}",
        ]
    )


def statement(names, depth):
    type_ = chance.choice(["char", "short", "int", "long"])
    shape = chance.randrange(8) if depth else chance.randrange(2)
    if shape == 0:
        return f"sum += LOAD({type_}, {chance.choice('ab')}, {index(names, 2)});"
    if shape == 1:
        return f"STORE({type_}, b, {index(names, chance.randint(1, 3))}, sum);"
    loop = f"j{depth}"
    inner = " ".join(statement(names + [loop] * (shape in (4, 5)), depth - 1) for _ in range(2))
    return [
        f"if ({index(names, 1)} < {index([*names, 'n'], 1)}) {{ {inner} }}",
        f"if (i % 3 == 1) {{ {inner} }} else {{ {statement(names, depth - 1)} }}",
        f"for (int {loop} = 0; {loop} < m; {loop}++) {{ {inner} }}",
        f"for (long {loop} = i; {loop} < n; {loop} += blockDim.x * gridDim.x) {{ {inner} }}",
        f"if (i >= n) return; {inner}",
        f"if (BY_DATA(LOAD(int, a, 0))) {{ {inner} }}",
    ][shape - 2]


def kernel(number):
    type_ = chance.choice(["int", "unsigned", "long", "unsigned long"])
    names = ["i", "i", "row", "threadIdx.x", "blockIdx.z"]
    body = "\n  ".join(statement(names, chance.randint(0, 2)) for _ in range(2))
    return f"""
KERNEL(k{number}) {{
  {type_} i = ({type_})blockIdx.x * blockDim.x + threadIdx.x;
  {type_} row = blockIdx.y * blockDim.y + threadIdx.y;
  long sum = row;
  {body}
  STORE(int, b, {index(names, 1)}, sum);
}}
"""


table = ", ".join(f"k{number}" for number in range(COUNT))
text = PRELUDE + "".join(map(kernel, range(COUNT))) + ENDING % (COUNT, table)
Path(sys.argv[1]).write_text(text)
