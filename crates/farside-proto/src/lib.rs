//! Farside's pure logic: no I/O, clock or unsafe code.
