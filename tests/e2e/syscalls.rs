//! System calls, the standard streams and the loader.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use crate::support::*;

/// Runs a guest of `tests/guests/syscalls` in an empty folder.
fn check_in_pwb(bench: &Bench, program: &Path) -> Run {
    fs::create_dir(bench.path("in-pwb")).unwrap();
    let mut command = bench.pwb(["run", "--quiet", "--db", "../pwb.db"]);
    let run = bench.finish(capture(command.arg(program).current_dir(bench.path("in-pwb"))));
    assert_eq!((run.stdout.as_str(), run.status), ("ok\n", Some(0)), "{program:?}: {}", run.stderr);
    run
}

/// The guest's checks must hold on Linux itself, or under qemu-user, and then in pwb.
fn check_everywhere(name: &str) -> [Bench; 4] {
    Isa::ALL.map(|isa| {
        let bench = Bench::new();
        let program = bench.build(isa, &format!("syscalls/{name}.c"), &[]);
        let mut oracle = if isa == Isa::X86_64 { Command::new("env") } else { qemu(isa) };
        fs::create_dir(bench.path("in-oracle")).unwrap();
        assert_eq!(text(&capture(oracle.arg(&program).current_dir(bench.path("in-oracle"))).stdout), "ok\n", "{isa}");
        assert_eq!(check_in_pwb(&bench, &program).stderr, "", "{isa}");
        bench
    })
}

#[test]
fn files_are_read_and_written_as_on_linux() {
    check_everywhere("transfer");
}

#[test]
fn descriptors_behave_as_on_linux() {
    check_everywhere("descriptors");
}

#[test]
fn folders_and_status_behave_as_on_linux() {
    check_everywhere("folders");
}

#[test]
fn mappings_behave_as_on_linux_and_reach_their_files() {
    for bench in check_everywhere("memory") {
        assert_eq!(fs::read(bench.path("in-pwb/at-exit")).unwrap(), b"kept");
    }
}

#[test]
fn pipes_counters_and_epoll_behave_as_on_linux() {
    check_everywhere("pipes");
}

#[test]
fn sockets_behave_as_on_linux() {
    check_everywhere("sockets");
}

#[test]
fn processes_wait_for_each_other_as_on_linux() {
    check_everywhere("talking");
}

#[test]
fn old_calls_behave_as_on_linux() {
    check_everywhere("legacy");
}

#[test]
fn proc_agrees_with_the_process() {
    for isa in Isa::ALL {
        let bench = Bench::new();
        let program = bench.build(isa, "syscalls/proc.c", &[]);
        // qemu-user shows its own threads and the host's processors.
        if isa == Isa::X86_64 {
            assert_eq!(succeed(&mut Command::new(&program)), "ok\n");
        }
        assert_eq!(check_in_pwb(&bench, &program).stderr, "", "{isa}");
    }
}

#[test]
fn layouts_conventions_and_error_numbers_are_each_architectures_own() {
    for isa in Isa::ALL {
        let bench = Bench::new();
        bench.write("text", "some text");
        let program = bench.build(isa, "syscalls/conventions.c", &[]);
        let expected = succeed(qemu(isa).arg(&program).current_dir(bench.path("")));
        assert_eq!(bench.run(&[], &program, &[]).stdout, expected, "{isa}");
        assert!(expected.ends_with(if isa.is_mips() { "errno 89\n" } else { "errno 38\n" }), "{expected}");
    }
}

#[test]
fn strace_shows_each_call_with_its_strings_and_errors() {
    let source = r#"
        #include <sys/socket.h>
        #include <unistd.h>
        int main(void) {
            int ends[2];
            chdir("no\033such");
            socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
            if (fork() == 0)
                _exit(usleep(1000) + write(ends[1], "hi\n", 3));
            return read(ends[0], (char[8]){0}, 8) - 3;
        }"#;
    for isa in [Isa::Mips, Isa::I386] {
        let bench = Bench::new();
        let run = bench.run(&["--strace"], bench.compile(isa, &bench.write("main.c", source), &["-w"]), &[]);
        let lines = [
            r#"[1000] chdir("no\x1bsuch") = -1 ENOENT"#,
            "[1000] socketpair(1, ",
            ", 8) = ? (waits)",
            r#"[1001] write(4, "hi\n", 3) = 3"#,
            r#"[1000] read(3, "hi\n", 8) = 3"#,
            "[1000] exit_group(0) = ?",
        ];
        let rest = lines.iter().try_fold(run.stderr.as_str(), |rest, line| Some(rest.split_once(line)?.1));
        assert!(rest.is_some() && run.stdout.is_empty(), "{}", run.stderr);
    }
}

#[test]
fn identity_time_and_signal_masks_behave_as_on_linux() {
    check_everywhere("process");
}

#[test]
fn the_world_is_virtual_and_unknown_calls_are_named_once() {
    for isa in Isa::ALL {
        let bench = Bench::new();
        let run = check_in_pwb(&bench, &bench.build(isa, "syscalls/virtual.c", &["-static"]));
        let lines: Vec<_> = run.stderr.lines().collect();
        assert!(matches!(lines[..], [a, b] if a.contains("io_setup") && b.contains("9999")), "{isa}: {lines:?}");
    }
}

#[test]
fn hostile_arguments_do_not_harm_pwb() {
    for isa in Isa::ALL {
        let bench = Bench::new();
        check_in_pwb(&bench, &bench.build(isa, "syscalls/garbage.c", &["-static", "-w"]));
    }
}

/// Starts `streams.c` with pipes for all three streams.
fn start(bench: &Bench, isa: Isa, options: &[&str], way: &str) -> Child {
    let mut command = bench.pwb(["run", "--quiet"]);
    command.args(options).arg(bench.build(isa, "streams.c", &[])).arg(way);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Sends each piece once the guest has printed another line, and returns all that it printed.
fn converse(mut child: Child, pieces: &[&str]) -> String {
    let (mut output, mut printed) = (BufReader::new(child.stdout.take().unwrap()), String::new());
    for piece in pieces {
        output.read_line(&mut printed).unwrap();
        child.stdin.as_ref().unwrap().write_all(piece.as_bytes()).unwrap();
    }
    assert!(child.wait().unwrap().success());
    printed + &std::io::read_to_string(output).unwrap()
}

#[test]
fn reads_fill_their_buffer_however_the_input_arrives() {
    let bench = Bench::new();
    // Half of the second read's bytes come before it starts, and half only after it.
    let child = start(&bench, Isa::Mips, &[], "reads");
    assert_eq!(converse(child, &["12345678\nab\n", "cdefgh"]), "terminals 000\n8\n8\n2\n");
    let hash: String = bench
        .finish(capture(&mut Command::new("true")))
        .value("SELECT hash FROM inputs WHERE run_id = ?1 AND path = '/dev/stdin'");
    assert_eq!(hash, blake3::hash(b"12345678\nab\ncdefgh").to_string());
}

#[test]
fn a_dialogue_over_pipes_goes_on() {
    let bench = Bench::new();
    assert_eq!(converse(start(&bench, Isa::Mips, &[], "reads"), &["a\n", "bc\n", "d"]), "terminals 000\n2\n3\n1\n");
}

#[test]
fn tty_makes_terminals_that_give_a_line_at_a_time() {
    for isa in Isa::ALL {
        let bench = Bench::new();
        assert_eq!(converse(start(&bench, isa, &["--tty"], "reads"), &["a\nbc\n"]), "terminals 111\n2\n3\n");
    }
}

#[test]
fn a_timeout_ends_a_guest_that_is_blocked_on_a_stream() {
    for way in ["reads", "floods"] {
        let bench = Bench::new();
        let mut child = start(&bench, Isa::X86_64, &["--timeout", "0.5"], way);
        let _still_open = child.stdin.take();
        assert_eq!(child.wait().unwrap().code(), Some(124), "{way}");
    }
}

#[test]
fn fatal_signals_have_the_hosts_numbers() {
    for (way, signal, words) in [("floods", 13, "SIGPIPE"), ("raises", 10, "SIGUSR1"), ("pauses", 9, "never happen")] {
        let bench = Bench::new();
        let mut child = start(&bench, Isa::Mipsel, &[], way);
        drop(child.stdout.take());
        let run = bench.finish(child.wait_with_output().unwrap());
        assert_eq!(run.status, Some(128 + signal), "{way}");
        assert!(run.stderr.contains(words) && run.stderr.contains("main"), "{}", run.stderr);
    }
}

/// A program that needs `libanswer.so`, which is put in `folder`.
fn program_with_library(bench: &Bench, isa: Isa, folder: &str, flags: &[&str]) -> std::path::PathBuf {
    let library = bench.compile(isa, &bench.write("answer.c", "int answer(void) { return 0; }"), &["-shared", "-fPIC"]);
    fs::create_dir_all(bench.path(folder)).unwrap();
    fs::rename(library, bench.path(folder).join("libanswer.so")).unwrap();
    let source = bench.write("main.c", "int answer(void); int main(void) { return answer(); }");
    bench.compile(isa, &source, &[&["-L", bench.path(folder).to_str().unwrap(), "-lanswer"], flags].concat())
}

#[test]
fn libraries_are_found_wherever_the_loader_would_find_them() {
    for isa in [Isa::Mips, Isa::X86_64] {
        let bench = Bench::new();
        for tags in ["--enable-new-dtags", "--disable-new-dtags"] {
            bench.run(
                &[],
                program_with_library(&bench, isa, "lib", &[&format!("-Wl,{tags},-rpath,/none:$ORIGIN/lib")]),
                &[],
            );
        }
        let program = program_with_library(&bench, isa, "lib", &[]);
        bench.run(&["--env", "LD_LIBRARY_PATH=/none:lib"], &program, &[]);
        let refused = bench.try_run(&[], &program, &[]);
        assert_eq!((refused.status, refused.stderr.lines().count()), (Some(125), 1));
        assert!(refused.stderr.contains("libanswer.so") && refused.stderr.contains("--sysroot"), "{}", refused.stderr);
    }
}

#[test]
fn a_static_program_finds_its_thread_local_data_and_stack_guard() {
    let bench = Bench::new();
    let source = "__thread int own = 40; int main(int count, char **words) { return own += count; }";
    for isa in Isa::ALL {
        let program = bench.compile(isa, &bench.write("own.c", source), &["-static", "-fstack-protector-all"]);
        assert_eq!(bench.try_run(&[], program, &["word"]).status, Some(42), "{isa}");
    }
}

#[test]
fn absolute_links_in_a_sysroot_stay_inside_it() {
    let bench = Bench::new();
    let program = program_with_library(&bench, Isa::Mipsel, "root/opt", &[]);
    let refusal = |words: &str| {
        let run = bench.try_run(&["--sysroot", "root"], &program, &[]);
        assert!(run.status == Some(125) && run.stderr.contains(words), "{}", run.stderr);
    };
    let copy =
        |isa, name| fs::copy(pwb_linux::default_sysroot(isa).join("lib").join(name), bench.path("root/opt").join(name));
    refusal("/lib/ld.so.1");
    std::os::unix::fs::symlink("/../opt", bench.path("root/lib")).unwrap();
    copy(Isa::Mips, "ld.so.1").unwrap();
    refusal("built for mips, not mipsel");
    copy(Isa::Mipsel, "ld.so.1").unwrap();
    refusal("libc.so.6");
    copy(Isa::Mipsel, "libc.so.6").unwrap();
    bench.run(&["--sysroot", "root"], &program, &[]);
}
