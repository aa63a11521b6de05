//! The threads of other languages' runtimes.

use super::*;

/// `expected` was worked out by hand, and has to be what the oracle prints too.
fn check_output(bench: &Bench, isa: Isa, program: &Path, expected: &str) {
    assert_eq!(succeed(oracle(isa).unwrap().arg(program)), expected, "{isa}");
    for options in [&["--timeout=60"][..], &["--timeout=60", "--cpus=4", "--seed=1"]] {
        let run = bench.run(options, program, &[]);
        assert_eq!((run.stdout.as_str(), run.stderr.as_str()), (expected, ""), "{isa}");
    }
}

#[test]
fn cpp_threads_exceptions_and_openmp() {
    for isa in [Isa::Mips, Isa::X86_64] {
        let bench = Bench::new();
        let program = bench.build(isa, "tasks/pool.cpp", &["-fopenmp", "-O0"]);
        check_output(&bench, isa, &program, "1\n4\nrefused 3\n16\n25\nrefused 6\n12 3 29994\n");
    }
}

#[test]
fn go() {
    for (isa, architecture) in [(Isa::Mips, "mips"), (Isa::X86_64, "amd64")] {
        let bench = Bench::new();
        let (program, cache) = (bench.path("channels"), Path::new(env!("CARGO_TARGET_TMPDIR")).join("go"));
        let mut go = Command::new("go");
        go.envs([("GOARCH", architecture), ("CGO_ENABLED", "0")]).env("GOCACHE", cache);
        succeed(go.args(["build", "-o"]).arg(&program).arg(guest("tasks/channels.go")));
        check_output(&bench, isa, &program, "2870 runtime error: invalid memory address or nil pointer dereference\n");
    }
}

#[test]
fn rust() {
    let bench = Bench::new();
    succeed(
        Command::new("rustc")
            .args(["--edition=2021", "-o"])
            .arg(bench.path("channels"))
            .arg(guest("tasks/channels.rs")),
    );
    check_output(&bench, Isa::X86_64, &bench.path("channels"), "30\n19800 true Err(Timeout)\n");
}
