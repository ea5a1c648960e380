// bfloat16. Its conversions that HIP lacks are those of gpuguard_bf16.h, on both sides.
#pragma once

#include "half.hpp"

#if EMU_HIP
typedef emu::Small<7> __hip_bfloat16;
typedef emu::Pair<7> __hip_bfloat162;
#else
typedef emu::Small<7> __nv_bfloat16, nv_bfloat16;
typedef emu::Pair<7> __nv_bfloat162, nv_bfloat162;
#endif
EMU_SMALL(emu::Small<7>, emu::Pair<7>, bfloat16)
#if !EMU_HIP
#include "gpuguard_bf16.h"
#endif
