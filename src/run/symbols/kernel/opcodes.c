#include "run/symbols/kernel/opcodes.h"

// Opcodes 0x80 to 0xbf that are not listed are the uniform twins of 0x00 to 0x3f.
static const Opcode opcodes[512] = {
    [0x002] = {DO_MOVE, 0},                 // MOV
    [0x005] = {DO_ZERO, 0},                 // CS2R
    [0x007] = {DO_EITHER, 0},               // SEL
    [0x008] = {DO_EITHER, 0},               // FSEL
    [0x010] = {DO_ADD3, 0},                 // IADD3
    [0x011] = {DO_SCALED_ADD, 0},           // LEA
    [0x012] = {DO_LOGIC, 0},                // LOP3
    [0x017] = {DO_MOVE_FIRST, 0},           // IMNMX: the index, not its limit
    [0x019] = {DO_SHIFT, 0},                // SHF
    [0x01c] = {DO_NOTHING, 0},              // PLOP3
    [0x024] = {DO_MULTIPLY, 0},             // IMAD
    [0x025] = {DO_MULTIPLY_WIDE, 0},        // IMAD.WIDE
    [0x027] = {DO_MULTIPLY, 0},             // IMAD.HI
    [0x031] = {DO_HALF_MULTIPLY, 0},        // HFMA2
    [0x035] = {DO_HALF_MULTIPLY, 0},        // HFMA2.MMA
    [0x036] = {DO_ADD, 0},                  // VIADD
    [0x048] = {DO_MOVE_FIRST, 0},           // VIMNMX
    [0x097] = {DO_ADD3_WIDE, 0},            // UIADD3.64
    [0x0b9] = {DO_CONSTANT, 0},             // ULDC
    [0x0bb] = {DO_CONSTANT, 0},             // ULDC, indexed
    [0x0ca] = {DO_MOVE_FIRST, 0},           // R2UR
    [0x119] = {DO_INDEX, 0},                // S2R
    [0x141] = {DO_NOTHING, 0},              // BSYNC
    [0x142] = {DO_NOTHING, 0},              // BREAK
    [0x143] = {DO_FAR_CALL, 0},             // CALL.ABS
    [0x144] = {DO_CALL, 0},                 // CALL.REL
    [0x145] = {DO_NOTHING, 0},              // BSSY
    [0x147] = {DO_BRANCH, 0},               // BRA
    [0x148] = {DO_NOTHING, 0},              // WARPSYNC
    [0x149] = {DO_SWITCH, 0},               // BRX
    [0x14d] = {DO_STOP, 0},                 // EXIT
    [0x150] = {DO_STOP, 0},                 // RET
    [0x158] = {DO_SWITCH, 0},               // BRXU
    [0x180] = {DO_GLOBAL, USE_READ},        // LD
    [0x181] = {DO_GLOBAL, USE_READ},        // LDG
    [0x182] = {DO_CONSTANT, 0},             // LDC
    [0x183] = {DO_UNSPILL, 0},              // LDL
    [0x184] = {DO_SHARED_LOAD, 0},          // LDS
    [0x185] = {DO_GLOBAL, USE_WRITE},       // ST
    [0x186] = {DO_GLOBAL, USE_WRITE},       // STG
    [0x187] = {DO_SPILL, 0},                // STL
    [0x189] = {DO_MOVE_FIRST, 0},           // SHFL
    [0x18a] = {DO_GLOBAL, USE_ATOMIC},      // ATOM
    [0x18b] = {DO_GLOBAL, USE_ATOMIC},      // ATOM.CAS
    [0x18e] = {DO_GLOBAL, USE_ATOMIC},      // RED
    [0x192] = {DO_FENCE, 0},                // MEMBAR
    [0x1a2] = {DO_GLOBAL, USE_ATOMIC},      // ATOM, floating point
    [0x1a3] = {DO_GLOBAL, USE_ATOMIC},      // ATOMG, floating point
    [0x1a6] = {DO_GLOBAL, USE_ATOMIC},      // REDG, floating point
    [0x1a8] = {DO_GLOBAL, USE_ATOMIC},      // ATOMG
    [0x1a9] = {DO_GLOBAL, USE_ATOMIC},      // ATOMG.CAS
    [0x1ac] = {DO_CONSTANT, 0},             // LDCU
    [0x1ae] = {DO_GLOBAL, USE_READ},        // LDGSTS
    [0x1b4] = {DO_TENSOR_MAP, USE_READ},    // UTMALDG
    [0x1b5] = {DO_TENSOR_MAP, USE_WRITE},   // UTMASTG
    [0x1b6] = {DO_TENSOR_MAP, USE_ATOMIC},  // UTMAREDG
    [0x1ba] = {DO_BULK_COPY, 0},            // UBLKCP
    [0x1c2] = {DO_MOVE_FIRST, 0},           // R2UR
    [0x1c3] = {DO_INDEX, 0},                // S2UR
};

Opcode opcode_of(Instruction bits) {
  uint32_t code = instruction_field(bits, 0, 9);
  return opcodes[!opcodes[code].operation && is_uniform(code) ? code - 0x80 : code];
}
