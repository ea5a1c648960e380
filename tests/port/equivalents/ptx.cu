// Each PTX instruction of gpuguard_ptx.h.
#include "cases.cuh"

__global__ void compute(Results *out, const u64 *operands) {
  OPERANDS
  unsigned r, s;
  unsigned short h;
  u64 R, *own = &out->values[MOST_CASES - 1][(in - operands) / 3];
  float f, near = a % 1000 / 128.f + 0.25f;
  double F;
  asm("add.u32 %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b));
  CASE("add.u32", r)
  asm("sub.u32 %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b));
  CASE("sub.u32", r)
  asm("min.u32 %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b));
  CASE("min.u32", r)
  asm("max.u32 %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b));
  CASE("max.u32", r)
  asm("mul.lo.u32 %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b));
  CASE("mul.lo.u32", r)
  asm("mul.hi.u32 %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b));
  CASE("mul.hi.u32", r)
  asm("mad.lo.u32 %0, %1, %2, %3;" : "=r"(r) : "r"(a), "r"(b), "r"(c));
  CASE("mad.lo.u32", r)
  asm("mad.hi.u32 %0, %1, %2, %3;" : "=r"(r) : "r"(a), "r"(b), "r"(c));
  CASE("mad.hi.u32", r)
  asm("sad.u32 %0, %1, %2, %3;" : "=r"(r) : "r"(a), "r"(b), "r"(c));
  CASE("sad.u32", r)
  asm("div.u32 %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b % 1000 + 1));
  CASE("div.u32", r)
  asm("rem.u32 %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b % 1000 + 1));
  CASE("rem.u32", r)
  asm("shr.u32 %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b));
  CASE("shr.u32", r)
  asm("bfe.u32 %0, %1, %2, %3;" : "=r"(r) : "r"(a), "r"(b % 80), "r"(c % 80));
  CASE("bfe.u32", r)
  asm("bfind.u32 %0, %1;" : "=r"(r) : "r"(a));
  CASE("bfind.u32", r)
  asm("mul.wide.u32 %0, %1, %2;" : "=l"(R) : "r"(a), "r"(b));
  CASE("mul.wide.u32", R)
  asm("mad.wide.u32 %0, %1, %2, %3;" : "=l"(R) : "r"(a), "r"(b), "l"(C));
  CASE("mad.wide.u32", R)
  asm("add.s32 %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b));
  CASE("add.s32", r)
  asm("sub.s32 %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b));
  CASE("sub.s32", r)
  asm("min.s32 %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b));
  CASE("min.s32", r)
  asm("max.s32 %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b));
  CASE("max.s32", r)
  asm("mul.lo.s32 %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b));
  CASE("mul.lo.s32", r)
  asm("mul.hi.s32 %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b));
  CASE("mul.hi.s32", r)
  asm("mad.lo.s32 %0, %1, %2, %3;" : "=r"(r) : "r"(a), "r"(b), "r"(c));
  CASE("mad.lo.s32", r)
  asm("mad.hi.s32 %0, %1, %2, %3;" : "=r"(r) : "r"(a), "r"(b), "r"(c));
  CASE("mad.hi.s32", r)
  asm("sad.s32 %0, %1, %2, %3;" : "=r"(r) : "r"(a), "r"(b), "r"(c));
  CASE("sad.s32", r)
  asm("div.s32 %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b % 1000 + 1));
  CASE("div.s32", r)
  asm("rem.s32 %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b % 1000 + 1));
  CASE("rem.s32", r)
  asm("shr.s32 %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b));
  CASE("shr.s32", r)
  asm("bfe.s32 %0, %1, %2, %3;" : "=r"(r) : "r"(a), "r"(b % 80), "r"(c % 80));
  CASE("bfe.s32", r)
  asm("bfind.s32 %0, %1;" : "=r"(r) : "r"(a));
  CASE("bfind.s32", r)
  asm("neg.s32 %0, %1;" : "=r"(r) : "r"(a));
  CASE("neg.s32", r)
  asm("abs.s32 %0, %1;" : "=r"(r) : "r"(a));
  CASE("abs.s32", r)
  asm("mul.wide.s32 %0, %1, %2;" : "=l"(R) : "r"(a), "r"(b));
  CASE("mul.wide.s32", R)
  asm("mad.wide.s32 %0, %1, %2, %3;" : "=l"(R) : "r"(a), "r"(b), "l"(C));
  CASE("mad.wide.s32", R)
  asm("add.u64 %0, %1, %2;" : "=l"(R) : "l"(A), "l"(B));
  CASE("add.u64", R)
  asm("sub.u64 %0, %1, %2;" : "=l"(R) : "l"(A), "l"(B));
  CASE("sub.u64", R)
  asm("min.u64 %0, %1, %2;" : "=l"(R) : "l"(A), "l"(B));
  CASE("min.u64", R)
  asm("max.u64 %0, %1, %2;" : "=l"(R) : "l"(A), "l"(B));
  CASE("max.u64", R)
  asm("mul.lo.u64 %0, %1, %2;" : "=l"(R) : "l"(A), "l"(B));
  CASE("mul.lo.u64", R)
  asm("mul.hi.u64 %0, %1, %2;" : "=l"(R) : "l"(A), "l"(B));
  CASE("mul.hi.u64", R)
  asm("mad.lo.u64 %0, %1, %2, %3;" : "=l"(R) : "l"(A), "l"(B), "l"(C));
  CASE("mad.lo.u64", R)
  asm("mad.hi.u64 %0, %1, %2, %3;" : "=l"(R) : "l"(A), "l"(B), "l"(C));
  CASE("mad.hi.u64", R)
  asm("sad.u64 %0, %1, %2, %3;" : "=l"(R) : "l"(A), "l"(B), "l"(C));
  CASE("sad.u64", R)
  asm("div.u64 %0, %1, %2;" : "=l"(R) : "l"(A), "l"(B % 1000 + 1));
  CASE("div.u64", R)
  asm("rem.u64 %0, %1, %2;" : "=l"(R) : "l"(A), "l"(B % 1000 + 1));
  CASE("rem.u64", R)
  asm("shr.u64 %0, %1, %2;" : "=l"(R) : "l"(A), "r"(b));
  CASE("shr.u64", R)
  asm("bfe.u64 %0, %1, %2, %3;" : "=l"(R) : "l"(A), "r"(b % 80), "r"(c % 80));
  CASE("bfe.u64", R)
  asm("bfind.u64 %0, %1;" : "=r"(r) : "l"(A));
  CASE("bfind.u64", r)
  asm("add.s64 %0, %1, %2;" : "=l"(R) : "l"(A), "l"(B));
  CASE("add.s64", R)
  asm("sub.s64 %0, %1, %2;" : "=l"(R) : "l"(A), "l"(B));
  CASE("sub.s64", R)
  asm("min.s64 %0, %1, %2;" : "=l"(R) : "l"(A), "l"(B));
  CASE("min.s64", R)
  asm("max.s64 %0, %1, %2;" : "=l"(R) : "l"(A), "l"(B));
  CASE("max.s64", R)
  asm("mul.lo.s64 %0, %1, %2;" : "=l"(R) : "l"(A), "l"(B));
  CASE("mul.lo.s64", R)
  asm("mul.hi.s64 %0, %1, %2;" : "=l"(R) : "l"(A), "l"(B));
  CASE("mul.hi.s64", R)
  asm("mad.lo.s64 %0, %1, %2, %3;" : "=l"(R) : "l"(A), "l"(B), "l"(C));
  CASE("mad.lo.s64", R)
  asm("mad.hi.s64 %0, %1, %2, %3;" : "=l"(R) : "l"(A), "l"(B), "l"(C));
  CASE("mad.hi.s64", R)
  asm("sad.s64 %0, %1, %2, %3;" : "=l"(R) : "l"(A), "l"(B), "l"(C));
  CASE("sad.s64", R)
  asm("div.s64 %0, %1, %2;" : "=l"(R) : "l"(A), "l"(B % 1000 + 1));
  CASE("div.s64", R)
  asm("rem.s64 %0, %1, %2;" : "=l"(R) : "l"(A), "l"(B % 1000 + 1));
  CASE("rem.s64", R)
  asm("shr.s64 %0, %1, %2;" : "=l"(R) : "l"(A), "r"(b));
  CASE("shr.s64", R)
  asm("bfe.s64 %0, %1, %2, %3;" : "=l"(R) : "l"(A), "r"(b % 80), "r"(c % 80));
  CASE("bfe.s64", R)
  asm("bfind.s64 %0, %1;" : "=r"(r) : "l"(A));
  CASE("bfind.s64", r)
  asm("neg.s64 %0, %1;" : "=l"(R) : "l"(A));
  CASE("neg.s64", R)
  asm("abs.s64 %0, %1;" : "=l"(R) : "l"(A));
  CASE("abs.s64", R)
  asm("add.s16 %0, %1, %2;" : "=h"(h) : "h"((unsigned short)a), "h"((unsigned short)b));
  CASE("add.s16", h)
  asm("shr.s16 %0, %1, %2;" : "=h"(h) : "h"((unsigned short)a), "r"(b));
  CASE("shr.s16", h)
  asm("mul.wide.s16 %0, %1, %2;" : "=r"(r) : "h"((unsigned short)a), "h"((unsigned short)b));
  CASE("mul.wide.s16", r)
  asm("and.b32 %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b));
  CASE("and.b32", r)
  asm("or.b32 %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b));
  CASE("or.b32", r)
  asm("xor.b32 %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b));
  CASE("xor.b32", r)
  asm("not.b32 %0, %1;" : "=r"(r) : "r"(a));
  CASE("not.b32", r)
  asm("brev.b32 %0, %1;" : "=r"(r) : "r"(a));
  CASE("brev.b32", r)
  asm("mov.b32 %0, %1;" : "=r"(r) : "r"(a));
  CASE("mov.b32", r)
  asm("popc.b32 %0, %1;" : "=r"(r) : "r"(a));
  CASE("popc.b32", r)
  asm("clz.b32 %0, %1;" : "=r"(r) : "r"(a));
  CASE("clz.b32", r)
  asm("shl.b32 %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b));
  CASE("shl.b32", r)
  asm("bfi.b32 %0, %1, %2, %3, %4;" : "=r"(r) : "r"(a), "r"(b), "r"(c % 80), "r"(c / 80 % 80));
  CASE("bfi.b32", r)
  asm("and.b64 %0, %1, %2;" : "=l"(R) : "l"(A), "l"(B));
  CASE("and.b64", R)
  asm("or.b64 %0, %1, %2;" : "=l"(R) : "l"(A), "l"(B));
  CASE("or.b64", R)
  asm("xor.b64 %0, %1, %2;" : "=l"(R) : "l"(A), "l"(B));
  CASE("xor.b64", R)
  asm("not.b64 %0, %1;" : "=l"(R) : "l"(A));
  CASE("not.b64", R)
  asm("brev.b64 %0, %1;" : "=l"(R) : "l"(A));
  CASE("brev.b64", R)
  asm("mov.b64 %0, %1;" : "=l"(R) : "l"(A));
  CASE("mov.b64", R)
  asm("popc.b64 %0, %1;" : "=r"(r) : "l"(A));
  CASE("popc.b64", r)
  asm("clz.b64 %0, %1;" : "=r"(r) : "l"(A));
  CASE("clz.b64", r)
  asm("shl.b64 %0, %1, %2;" : "=l"(R) : "l"(A), "r"(b));
  CASE("shl.b64", R)
  asm("bfi.b64 %0, %1, %2, %3, %4;" : "=l"(R) : "l"(A), "l"(B), "r"(c % 80), "r"(c / 80 % 80));
  CASE("bfi.b64", R)
  asm("mov.b32 %0, %1;" : "=f"(f) : "r"(a));
  CASE("mov.b32", f)
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(r) : "r"(a), "r"(b), "r"(c));
  CASE("prmt.b32", r)
  asm("lop3.b32 %0, %1, %2, %3, 0xCA;" : "=r"(r) : "r"(a), "r"(b), "r"(c));
  CASE("lop3.b32", r)
  asm("lop3.b32 %0, %1, %2, %3, 0x96;" : "=r"(r) : "r"(a), "r"(b), "r"(c));
  CASE("lop3.b32", r)
  asm("shf.l.wrap.b32 %0, %1, %2, %3;" : "=r"(r) : "r"(a), "r"(b), "r"(c));
  CASE("shf.l.wrap.b32", r)
  asm("shf.l.clamp.b32 %0, %1, %2, %3;" : "=r"(r) : "r"(a), "r"(b), "r"(c));
  CASE("shf.l.clamp.b32", r)
  asm("shf.r.wrap.b32 %0, %1, %2, %3;" : "=r"(r) : "r"(a), "r"(b), "r"(c));
  CASE("shf.r.wrap.b32", r)
  asm("shf.r.clamp.b32 %0, %1, %2, %3;" : "=r"(r) : "r"(a), "r"(b), "r"(c));
  CASE("shf.r.clamp.b32", r)
  asm("dp4a.u32.u32 %0, %1, %2, %3;" : "=r"(r) : "r"(a), "r"(b), "r"(c));
  CASE("dp4a.u32.u32", r)
  asm("dp4a.u32.s32 %0, %1, %2, %3;" : "=r"(r) : "r"(a), "r"(b), "r"(c));
  CASE("dp4a.u32.s32", r)
  asm("dp4a.s32.u32 %0, %1, %2, %3;" : "=r"(r) : "r"(a), "r"(b), "r"(c));
  CASE("dp4a.s32.u32", r)
  asm("dp4a.s32.s32 %0, %1, %2, %3;" : "=r"(r) : "r"(a), "r"(b), "r"(c));
  CASE("dp4a.s32.s32", r)
  asm("add.rn.f32 %0, %1, %2;" : "=f"(f) : "f"(x), "f"(y));
  CASE("add.rn.f32", f)
  asm("sub.rn.f32 %0, %1, %2;" : "=f"(f) : "f"(x), "f"(y));
  CASE("sub.rn.f32", f)
  asm("mul.rn.f32 %0, %1, %2;" : "=f"(f) : "f"(x), "f"(y));
  CASE("mul.rn.f32", f)
  asm("div.rn.f32 %0, %1, %2;" : "=f"(f) : "f"(x), "f"(y));
  CASE("div.rn.f32", f)
  asm("min.f32 %0, %1, %2;" : "=f"(f) : "f"(x), "f"(y));
  CASE("min.f32", f)
  asm("max.f32 %0, %1, %2;" : "=f"(f) : "f"(x), "f"(y));
  CASE("max.f32", f)
  asm("fma.rn.f32 %0, %1, %2, %3;" : "=f"(f) : "f"(x), "f"(y), "f"(z));
  CASE("fma.rn.f32", f)
  asm("neg.f32 %0, %1;" : "=f"(f) : "f"(x));
  CASE("neg.f32", f)
  asm("abs.f32 %0, %1;" : "=f"(f) : "f"(x));
  CASE("abs.f32", f)
  asm("rcp.rn.f32 %0, %1;" : "=f"(f) : "f"(x));
  CASE("rcp.rn.f32", f)
  asm("sqrt.rn.f32 %0, %1;" : "=f"(f) : "f"(x));
  CASE("sqrt.rn.f32", f)
  asm("cvt.rni.s32.f32 %0, %1;" : "=r"(r) : "f"(x));
  CASE("cvt.rni.s32.f32", r)
  asm("cvt.rni.f32.f32 %0, %1;" : "=f"(f) : "f"(x));
  CASE("cvt.rni.f32.f32", f)
  asm("cvt.rzi.s32.f32 %0, %1;" : "=r"(r) : "f"(x));
  CASE("cvt.rzi.s32.f32", r)
  asm("cvt.rzi.f32.f32 %0, %1;" : "=f"(f) : "f"(x));
  CASE("cvt.rzi.f32.f32", f)
  asm("cvt.rmi.s32.f32 %0, %1;" : "=r"(r) : "f"(x));
  CASE("cvt.rmi.s32.f32", r)
  asm("cvt.rmi.f32.f32 %0, %1;" : "=f"(f) : "f"(x));
  CASE("cvt.rmi.f32.f32", f)
  asm("cvt.rpi.s32.f32 %0, %1;" : "=r"(r) : "f"(x));
  CASE("cvt.rpi.s32.f32", r)
  asm("cvt.rpi.f32.f32 %0, %1;" : "=f"(f) : "f"(x));
  CASE("cvt.rpi.f32.f32", f)
  asm("cvt.rzi.u32.f32 %0, %1;" : "=r"(r) : "f"(x));
  CASE("cvt.rzi.u32.f32", r)
  asm("cvt.rzi.s64.f32 %0, %1;" : "=l"(R) : "f"(x));
  CASE("cvt.rzi.s64.f32", R)
  asm("cvt.rzi.u64.f32 %0, %1;" : "=l"(R) : "f"(x));
  CASE("cvt.rzi.u64.f32", R)
  asm("cvt.rzi.s16.f32 %0, %1;" : "=h"(h) : "f"(x));
  CASE("cvt.rzi.s16.f32", h)
  asm("cvt.rn.f32.u32 %0, %1;" : "=f"(f) : "r"(a));
  CASE("cvt.rn.f32.u32", f)
  asm("cvt.rn.f32.s32 %0, %1;" : "=f"(f) : "r"(a));
  CASE("cvt.rn.f32.s32", f)
  asm("cvt.rn.f32.u64 %0, %1;" : "=f"(f) : "l"(A));
  CASE("cvt.rn.f32.u64", f)
  asm("cvt.rn.f32.s64 %0, %1;" : "=f"(f) : "l"(A));
  CASE("cvt.rn.f32.s64", f)
  asm("add.rn.f64 %0, %1, %2;" : "=d"(F) : "d"(X), "d"(Y));
  CASE("add.rn.f64", F)
  asm("sub.rn.f64 %0, %1, %2;" : "=d"(F) : "d"(X), "d"(Y));
  CASE("sub.rn.f64", F)
  asm("mul.rn.f64 %0, %1, %2;" : "=d"(F) : "d"(X), "d"(Y));
  CASE("mul.rn.f64", F)
  asm("div.rn.f64 %0, %1, %2;" : "=d"(F) : "d"(X), "d"(Y));
  CASE("div.rn.f64", F)
  asm("min.f64 %0, %1, %2;" : "=d"(F) : "d"(X), "d"(Y));
  CASE("min.f64", F)
  asm("max.f64 %0, %1, %2;" : "=d"(F) : "d"(X), "d"(Y));
  CASE("max.f64", F)
  asm("fma.rn.f64 %0, %1, %2, %3;" : "=d"(F) : "d"(X), "d"(Y), "d"(Z));
  CASE("fma.rn.f64", F)
  asm("neg.f64 %0, %1;" : "=d"(F) : "d"(X));
  CASE("neg.f64", F)
  asm("abs.f64 %0, %1;" : "=d"(F) : "d"(X));
  CASE("abs.f64", F)
  asm("rcp.rn.f64 %0, %1;" : "=d"(F) : "d"(X));
  CASE("rcp.rn.f64", F)
  asm("sqrt.rn.f64 %0, %1;" : "=d"(F) : "d"(X));
  CASE("sqrt.rn.f64", F)
  asm("cvt.rni.s32.f64 %0, %1;" : "=r"(r) : "d"(X));
  CASE("cvt.rni.s32.f64", r)
  asm("cvt.rni.f64.f64 %0, %1;" : "=d"(F) : "d"(X));
  CASE("cvt.rni.f64.f64", F)
  asm("cvt.rzi.s32.f64 %0, %1;" : "=r"(r) : "d"(X));
  CASE("cvt.rzi.s32.f64", r)
  asm("cvt.rzi.f64.f64 %0, %1;" : "=d"(F) : "d"(X));
  CASE("cvt.rzi.f64.f64", F)
  asm("cvt.rmi.s32.f64 %0, %1;" : "=r"(r) : "d"(X));
  CASE("cvt.rmi.s32.f64", r)
  asm("cvt.rmi.f64.f64 %0, %1;" : "=d"(F) : "d"(X));
  CASE("cvt.rmi.f64.f64", F)
  asm("cvt.rpi.s32.f64 %0, %1;" : "=r"(r) : "d"(X));
  CASE("cvt.rpi.s32.f64", r)
  asm("cvt.rpi.f64.f64 %0, %1;" : "=d"(F) : "d"(X));
  CASE("cvt.rpi.f64.f64", F)
  asm("cvt.rzi.u32.f64 %0, %1;" : "=r"(r) : "d"(X));
  CASE("cvt.rzi.u32.f64", r)
  asm("cvt.rzi.s64.f64 %0, %1;" : "=l"(R) : "d"(X));
  CASE("cvt.rzi.s64.f64", R)
  asm("cvt.rzi.u64.f64 %0, %1;" : "=l"(R) : "d"(X));
  CASE("cvt.rzi.u64.f64", R)
  asm("cvt.rzi.s16.f64 %0, %1;" : "=h"(h) : "d"(X));
  CASE("cvt.rzi.s16.f64", h)
  asm("cvt.rn.f64.u32 %0, %1;" : "=d"(F) : "r"(a));
  CASE("cvt.rn.f64.u32", F)
  asm("cvt.rn.f64.s32 %0, %1;" : "=d"(F) : "r"(a));
  CASE("cvt.rn.f64.s32", F)
  asm("cvt.rn.f64.u64 %0, %1;" : "=d"(F) : "l"(A));
  CASE("cvt.rn.f64.u64", F)
  asm("cvt.rn.f64.s64 %0, %1;" : "=d"(F) : "l"(A));
  CASE("cvt.rn.f64.s64", F)
  asm("cvt.f64.f32 %0, %1;" : "=d"(F) : "f"(x));
  CASE("cvt.f64.f32", F)
  asm("cvt.rn.f32.f64 %0, %1;" : "=f"(f) : "d"(X));
  CASE("cvt.rn.f32.f64", f)
  asm("cvt.s64.s32 %0, %1;" : "=l"(R) : "r"(a));
  CASE("cvt.s64.s32", R)
  asm("cvt.u64.u32 %0, %1;" : "=l"(R) : "r"(a));
  CASE("cvt.u64.u32", R)
  asm("cvt.u32.u64 %0, %1;" : "=r"(r) : "l"(A));
  CASE("cvt.u32.u64", r)
  asm("cvt.s32.s8 %0, %1;" : "=r"(r) : "r"(a));
  CASE("cvt.s32.s8", r)
  asm("cvt.u32.u16 %0, %1;" : "=r"(r) : "h"((unsigned short)a));
  CASE("cvt.u32.u16", r)
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(f) : "f"(near));
  CASE("ex2.approx.ftz.f32", fabs(f - exp2((double)near)) < 1e-3)
  asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(f) : "f"(near));
  CASE("lg2.approx.ftz.f32", fabs(f - log2((double)near)) < 1e-3)
  asm("sin.approx.ftz.f32 %0, %1;" : "=f"(f) : "f"(near));
  CASE("sin.approx.ftz.f32", fabs(f - sin((double)near)) < 1e-3)
  asm("cos.approx.ftz.f32 %0, %1;" : "=f"(f) : "f"(near));
  CASE("cos.approx.ftz.f32", fabs(f - cos((double)near)) < 1e-3)
  asm("tanh.approx.f32 %0, %1;" : "=f"(f) : "f"(near));
  CASE("tanh.approx.f32", fabs(f - tanh((double)near)) < 1e-3)
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(f) : "f"(near));
  CASE("rcp.approx.ftz.f32", fabs(f - 1 / ((double)near)) < 1e-3)
  asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(f) : "f"(near));
  CASE("sqrt.approx.ftz.f32", fabs(f - sqrt((double)near)) < 1e-3)
  asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(f) : "f"(near));
  CASE("rsqrt.approx.ftz.f32", fabs(f - 1 / sqrt((double)near)) < 1e-3)
  asm("add.f32 %0, %1, 0f3F800000;" : "=f"(f) : "f"(x));
  CASE("add.f32", f)
  asm("mul.f32 %0, %1, 2.5;" : "=f"(f) : "f"(x));
  CASE("mul.f32", f)
  asm("add.s32 %0, %1, -7;" : "=r"(r) : "r"(a));
  CASE("add.s32", r)
  asm("mov.b64 %0, {%1, %2};" : "=l"(R) : "r"(a), "r"(b));
  CASE("pack", R)
  asm("mov.b64 {%0, %1}, %2;" : "=r"(r), "=r"(s) : "d"(X));
  CASE("unpack", r * 3ull + s)
  asm("{ xor.b32 %0, %0, %1;\n\t" "add.u32 %0, %0, 1; }" : "+r"(r) : "r"(b));
  CASE("two", r)
  asm("mov.u32 %0, %%tid.x;" : "=r"(r));
  asm("mov.u32 %0, %%ctaid.x;" : "=r"(s));
  CASE("special", r + 1000 * s)
  asm("ld.global.nc.u32 %0, [%1+4];" : "=r"(r) : "l"(in));
  CASE("ld", r)
  asm("ld.global.cg.s8 %0, [%1];" : "=r"(r) : "l"(in));
  CASE("ld.s8", r)
  asm("ld.global.v2.u32 {%0, %1}, [%2 + 8];" : "=r"(r), "=r"(s) : "l"(in));
  CASE("ld.v2", r * 3ull + s)
  asm volatile("st.global.cs.v2.u32 [%0], {%1, %2};" ::"l"(own), "r"(b), "r"(a) : "memory");
  asm volatile("membar.gl;" ::: "memory");
  asm volatile("bar.sync 0;");
  asm volatile("ld.volatile.global.u64 %0, [%1];" : "=l"(R) : "l"(own) : "memory");
  CASE("st", R)
}

int main(int argc, char **) { return run_cases(argc); }
