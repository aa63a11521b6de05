//! `pwb run` on source files.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::*;

/// Prints all that a guest can learn of its own path.
const NAMES: &str = r#"#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>
int main(int argc, char **argv) {
    char path[999] = "";
    readlink("/proc/self/exe", path, sizeof path - 1);
    printf("%s %s %s %s\n", argv[0], argv[argc - 1], (char *)getauxval(AT_EXECFN), path);
}"#;

fn param(run: &Run, key: &str) -> String {
    run.value(&format!("SELECT value FROM run_params WHERE run_id = ?1 AND key = '{key}'"))
}

fn target(run: &Run) -> String {
    run.value("SELECT arch || ' ' || isa FROM runs WHERE id = ?1")
}

#[test]
fn the_core_and_the_flags_choose_the_compiler() {
    let bench = Bench::new();
    bench.write("size.c", "int main(void) { int one = 1; return 10 * sizeof(long) + *(char *)&one; }");
    for (options, status, expected) in [
        (&[][..], 40, "mips34k mips"),
        (&["--cflags", "-EL"], 41, "mips34k mipsel"),
        (&["--arch", "mips74k", "--cflags", "-EB"], 40, "mips74k mips"),
        (&["--arch", "x86"], 41, "x86 i386"),
        (&["--arch", "x86-64"], 81, "x86-64 x86-64"),
    ] {
        let run = bench.try_run(options, "size.c", &[]);
        assert_eq!((run.status, target(&run)), (Some(status), expected.into()), "{}", run.stderr);
    }
}

#[test]
fn a_capital_c_is_cxx_as_it_is_for_gcc() {
    let bench = Bench::new();
    // In C, a character constant is an int.
    bench.write("size.C", "int main(void) { return sizeof 'a'; }");
    assert_eq!(bench.try_run(&[], "size.C", &[]).status, Some(1));
}

#[test]
fn languages_mix_and_the_build_is_stored() {
    let bench = Bench::new();
    let main = r#"#include <pwb.h>
        #include <cmath>
        #include <cstdio>
        extern "C" int in_c(void), in_assembly(void);
        int main(int argc, char **) {
            std::printf("%s %d %d %.0f\n", WORDS, in_c(), in_assembly(), std::cbrt(27 * argc));
        }"#;
    bench.write("main.cc", main);
    // This is no C++.
    bench.write("@part.c", "int in_c(void) { int class = sizeof 'a'; return class; }");
    bench.write("b.S", "#define N 7\n.globl in_assembly; in_assembly: li $v0, N; jr $ra\n.section .note.GNU-stack");
    let run =
        bench.run(&["--source", "@part.c", "--source", "b.S", "--cflags", r#"-O1 -DWORDS='"a b"'"#], "main.cc", &[]);
    assert_eq!((&*run.stdout, &*run.stderr), ("a b 4 7 3\n", ""));

    assert_eq!(shlex::split(&param(&run, "cflags")).unwrap(), ["-O2", "-g", "-pthread", "-O1", r#"-DWORDS="a b""#]);
    assert_eq!(shlex::split(&param(&run, "sources")).unwrap(), ["main.cc", "@part.c", "b.S"]);
    assert!(param(&run, "compiler").starts_with("mips-linux-gnu-g++"));
    let hash: String = run.value("SELECT hash FROM inputs WHERE run_id = ?1 AND path = 'main.cc'");
    assert_eq!(hash, blake3::hash(main.as_bytes()).to_string());
    let file: String = run.value("SELECT file FROM profile WHERE run_id = ?1 AND function = 'main'");
    assert_eq!(fs::read_to_string(file).unwrap(), main);
}

#[test]
fn threads_and_wide_atomics_need_no_flags() {
    let bench = Bench::new();
    let source = "#include <pthread.h>
        static _Atomic long long sum;
        static void *add(void *unused) { sum += 1LL << 40; return unused; }
        int main(void) {
            pthread_t id;
            pthread_create(&id, 0, add, 0), add(0), pthread_join(id, 0);
            return sum >> 40;
        }";
    let run = bench.try_run(&[], bench.write("threads.c", source), &[]);
    assert_eq!((run.status, &*run.stderr), (Some(2), ""));
}

#[test]
fn the_temporary_folder_never_shows_and_does_not_stay() {
    let bench = Bench::new();
    bench.write("names.c", NAMES);
    let runs = ["t", "a-much-longer-name"].map(|name| {
        fs::create_dir(bench.path(name)).unwrap();
        let mut command = bench.pwb(["run", "--quiet", "--cflags", "-static -w", "names.c", "word"]);
        let run = bench.finish(capture(command.env("TMPDIR", bench.path(name))));
        assert_eq!(run.stdout, "names word names /compiled/names\n", "{}", run.stderr);
        assert_eq!(fs::read_dir(bench.path(name)).unwrap().count(), 0);
        (run.totals(), run.value::<String>("SELECT object || hash FROM objects WHERE run_id = ?1"))
    });
    assert_eq!(runs[0], runs[1]);
    assert!(!bench.path("names").exists());
}

#[test]
fn what_cannot_be_built_is_explained() {
    let bench = Bench::new();
    bench.write("bad.c", "int main(void) {\n    return missing; /* \x1b[2J */\n}");
    bench.write("good.c", "int main(void) {}");
    fs::create_dir(bench.path("tmp")).unwrap();
    for (arguments, words) in [
        (&["bad.c"][..], &["bad.c:2:12: error:", "pwb: mips-linux-gnu-gcc could not compile bad.c"][..]),
        (&["absent.c"], &["pwb: absent.c: No such file"]),
        (&["--source", "absent.S", "good.c"], &["pwb: absent.S: No such file"]),
        (&["--cflags", "-DX='", "good.c"], &["unclosed quote"]),
        (&["--cflags", "-c", "good.c"], &["pwb: good.c: a relocatable object"]),
        (&["--cflags", "-fsyntax-only", "good.c"], &["made no program"]),
        (&["--cflags", "-O3", "/bin/true"], &["need a .c, .cpp or .S file"]),
    ] {
        let output = capture(bench.pwb(["run"]).args(arguments).env("TMPDIR", bench.path("tmp")));
        let message = text(&output.stderr);
        assert_eq!(output.status.code(), Some(125), "{message}");
        assert!(words.iter().all(|word| message.contains(word)) && !message.contains('\x1b'), "{message}");
        assert_eq!(fs::read_dir(bench.path("tmp")).unwrap().count(), 0);
    }
}

#[test]
fn the_installed_compiler_is_used_or_a_package_is_named() {
    let bench = Bench::new();
    bench.write("a.c", "int main(void) {}");
    bench.write("a.cpp", "int main() {}");
    symlink("/usr/bin/mipsel-linux-gnu-gcc", bench.path("mipsel-linux-gnu-gcc")).unwrap();
    let run =
        |arguments: &[&str]| bench.finish(capture(bench.pwb(["run"]).args(arguments).env("PATH", bench.path(""))));
    assert_eq!(target(&run(&["a.c"])), "mips34k mipsel");
    for (arguments, packages) in [
        (&["--cflags=-EB", "a.c"][..], "gcc-mips-linux-gnu libc6-dev-mips-cross"),
        (&["a.cpp"], "g++-mips-linux-gnu libc6-dev-mips-cross"),
        (&["--arch=x86", "a.c"], "gcc-i686-linux-gnu libc6-dev-i386-cross"),
    ] {
        let run = run(arguments);
        assert!(
            run.status == Some(125) && run.stderr.ends_with(&format!("apt install {packages}\n")),
            "{}",
            run.stderr
        );
    }
}
