// math_constants.h and hip_math_constants.h: the common ones.
#pragma once

// clang-format off
#define EMU_CONSTANT(name, value)                                   \
  constexpr double EMU_EITHER(CUDART_##name, HIP_##name) = value;   \
  constexpr float EMU_EITHER(CUDART_##name##_F, HIP_##name##_F) = value;
EMU_CONSTANT(INF, INFINITY) EMU_CONSTANT(NAN, NAN) EMU_CONSTANT(ZERO, 0) EMU_CONSTANT(ONE, 1) EMU_CONSTANT(NEG_ZERO, -0.0)
EMU_CONSTANT(PI, M_PI) EMU_CONSTANT(PIO2, M_PI_2) EMU_CONSTANT(PIO4, M_PI_4) EMU_CONSTANT(SQRT_TWO, M_SQRT2)
EMU_CONSTANT(SQRT_HALF, M_SQRT1_2) EMU_CONSTANT(L2E, M_LOG2E) EMU_CONSTANT(LN2, M_LN2) EMU_CONSTANT(LNT, M_LN10)
    // clang-format on
