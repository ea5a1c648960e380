// What a kernel's mangled name says about it.
#pragma once

#include <glib.h>

typedef enum { PARAMETER_OTHER, PARAMETER_POINTER, PARAMETER_CONST_POINTER } ParameterType;

// One ParameterType byte for each parameter; none if the name isn't mangled.
GByteArray *signature_parameters(const char *mangled);
// The name without namespaces, template arguments and parameters. The caller frees it.
char *signature_short_name(const char *mangled);
