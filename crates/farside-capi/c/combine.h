/* The arithmetic of reductions on the types that Rust lacks, by enum farside_operator. */
#ifndef FARSIDE_COMBINE_H
#define FARSIDE_COMBINE_H

#include "entry.h"

extern farside_combine *const farside_combine_long_double[];
extern farside_combine *const farside_combine_complex_float[];
extern farside_combine *const farside_combine_complex_double[];

#endif
