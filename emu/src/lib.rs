//! Runs guest code in Unicorn and writes its trace.
