//! The recipes of docs/comparing.md, taken from the page. In each, `checksum` then comes to do its work twice.

use std::fs;

use super::*;
use crate::page::{Page, shell};

fn recipe(heading: &str) -> Page {
    Page::read("docs/comparing.md").section(heading)
}

#[test]
fn the_makefile_catches_what_the_total_hides() {
    let source = "
        volatile unsigned char data[64];
        __attribute__((noinline)) int checksum(void) {
            int sum = 0;
            for (int i = 0; i < 32; i++) sum += data[i];
            return sum;
        }
        int main(void) { return checksum(); }";
    let (bench, recipe) = (Bench::new(), recipe("In a Makefile"));
    bench.write("bench.c", source);
    assert!(recipe.follow(&bench).output("In a Makefile").contains("Passed: 2 limits met"));

    bench.write("bench.c", source.replace("32", "64"));
    fs::remove_file(bench.path("bench")).unwrap();
    let output = capture(&mut shell(&bench, recipe.last("sh").lines().last().unwrap()));
    assert!(!output.status.success() && text(&output.stdout).contains("EXCEEDED"), "{output:?}");

    assert_eq!(diff(&bench, &["baseline.db:bench", "bench", "--limit=instructions=2%"]).0, 0);
    let opening = Page::read("docs/comparing.md").section("Comparing runs, and a gate for CI");
    assert_eq!(capture(&mut shell(&bench, opening.last("sh"))).status.code(), Some(3));
}

#[test]
fn the_cargo_script_compares_a_change_with_the_main_branch() {
    let manifest =
        |version| format!("[package]\nname = 'sums'\nversion = '{version}'\nedition = '2021'\n[workspace]\n");
    let library = "
        #[inline(never)]
        pub fn checksum(data: &[u8]) -> u32 {
            data.iter().cycle().take(100).fold(0, |sum, &byte| std::hint::black_box(sum + u32::from(byte)))
        }";
    let (bench, recipe) = (Bench::new(), recipe("In a Cargo project"));
    let profile = "[profile.release]\ndebug = true\n";
    succeed(&mut shell(&bench, "mkdir src examples"));
    bench.write("Cargo.toml", manifest("0.1.0") + profile);
    bench.write("src/lib.rs", library);
    bench.write("examples/bench.rs", r#"fn main() { println!("{}", sums::checksum(std::hint::black_box(b"pwb"))); }"#);
    let commit = "git init -b main; git add .; git -c user.name=test -c user.email=test@example.org commit -m first";
    succeed(shell(&bench, commit).env("GIT_CONFIG_GLOBAL", "/dev/null"));

    // Another version gives every symbol another hash.
    bench.write("Cargo.toml", manifest("0.2.0"));
    recipe.follow(&bench);
    let report = || fs::read_to_string(bench.path("perf.md")).unwrap();
    assert!(report().starts_with("### Passed") && report().contains("`sums::checksum`"), "{}", report());

    bench.write("src/lib.rs", library.replace("100", "200"));
    assert_eq!(capture(&mut shell(&bench, recipe.last("sh"))).status.code(), Some(3));
    assert!(report().starts_with("### Failed") && report().contains("EXCEEDED"), "{}", report());
}
