// Finds a kernel's machine code in a cubin or fatbin.
#pragma once

#include "run/symbols/kernel/sass.h"

typedef struct Image Image;

// Damaged or unknown contents give an image without kernels.
Image *image_new(GBytes *contents);
void image_free(Image *image);
// The code lives as long as the image.
const SassCode *image_kernel(const Image *image, const char *name);
// Its file is missing, cut short or garbled. One that holds only PTX is none of these.
bool image_is_damaged(const Image *image);
// FlagUses of the functions that were compiled apart from their callers.
unsigned image_function_flag_uses(const Image *image);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Image, image_free)
