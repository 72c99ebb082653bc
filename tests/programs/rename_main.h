/* For in_turn.c. A -Dmain=NAME would make gcc refuse its precompiled header. */
#define main PROGRAM
