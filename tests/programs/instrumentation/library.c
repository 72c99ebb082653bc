// Compiled apart from `library_user.c`, as an object or a shared library.
void fill(long *values, int count) {
    for (int i = 0; i < count; i++) values[i] = i; // RACE
}
