//! The C and C++ surface of Farside.
