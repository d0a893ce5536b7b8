// Jumps, calls, and the functions that the driver provides.
#pragma once
#include <string>

#include "memory.hpp"

static u32 jumps;

INSTRUCTION(nothing) {}
INSTRUCTION(sleep) { t.state = YIELDED; }
INSTRUCTION(trap) { fail(LAUNCH_FAILED, "the kernel executed trap"); }

INSTRUCTION(bra) {
  t.next = current->code + in.offset;
  if (++jumps % 65536 == 0) t.state = YIELDED;  // so that an endless loop meets the time limit
}

// Nothing recurses, so each function has one slot for its return address and one place in the frame.
INSTRUCTION(call) { SLOT(0) = u64(t.next), t.next = current->code + in.offset; }
INSTRUCTION(ret) { t.next = (Instruction*)SLOT(0); }
INSTRUCTION(copy_parameter) { memcpy(t.frame + SLOT(0), t.frame + SLOT(1), SLOT(2)); }

#define PARAMETER(n) (*(const char**)(t.frame + SLOT(n)))

INSTRUCTION(__assertfail) { fail(ASSERTION, "assertion failed: %.200s", PARAMETER(0)); }

// The values lie in a buffer, each aligned to its own size.
INSTRUCTION(vprintf) {
  const char *format = PARAMETER(0), *values = PARAMETER(1);
  auto take = [&](u32 size) {
    values += -u64(values) % size + size;
    return read((const u8*)values - size, size);
  };
  while (*format) {
    const size_t length = *format == '%' ? 1 + strspn(format + 1, "0123456789.+- #hl") : 0;
    const std::string specifier(format, length + 1);
    const char kind = format[length];
    if (!length || kind == '%') putchar(kind);
    else if (kind && strchr("aAeEfFgG", kind)) printf(specifier.c_str(), bit_cast<double>(take(8)));
    else if (kind && strchr("cdiouxXps", kind)) printf(specifier.c_str(), take(strpbrk(specifier.c_str(), "lps") ? 8 : 4));
    else fail(ILLEGAL_INSTRUCTION, "printf has no format %s", specifier.c_str());
    format += length + 1;
  }
  fflush(stdout);
}
