//! The `pwb` command.

fn main() {}
