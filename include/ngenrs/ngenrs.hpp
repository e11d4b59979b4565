// The C++17 API of ngenrs: header-only, over the C API. docs/migrating.md maps its names to oneDNN's.
//
// Methods that mirror oneDNN's return a status as they do there. The others throw ngenrs::error.

#ifndef NGENRS_NGENRS_HPP
#define NGENRS_NGENRS_HPP

#include "ngenrs/gemmstone.hpp"
#include "ngenrs/gen_kernel.hpp"
#include "ngenrs/ir_kernel.hpp"
#include "ngenrs/post_ops.hpp"
#include "ngenrs/runtime.hpp"
#include "ngenrs/systolic.hpp"

#endif
