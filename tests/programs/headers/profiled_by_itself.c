/* The tool and the program in one file. */
#include "tool.c"

#include "profiled.c"
