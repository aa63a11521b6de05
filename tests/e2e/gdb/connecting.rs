//! Where the stub listens, and what it refuses.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;

use super::*;

#[test]
fn a_socket_is_its_owners_alone_and_is_removed() {
    let bench = Bench::new();
    let waiting = Waiting::start(&bench, &["--gdb=my socket"], &bench.assemble(Isa::Mips, "", &[]), &[]);
    assert_eq!(fs::metadata(bench.path("my socket")).unwrap().permissions().mode() & 0o777, 0o600);
    waiting.debug("continue").0.shows("exited normally");
    assert!(!bench.path("my socket").exists());
}

#[test]
fn a_port_is_on_loopback() {
    let bench = Bench::new();
    let waiting = Waiting::start(&bench, &["--gdb=0"], &bench.assemble(Isa::X86_64, "", &[]), &[]);
    assert!(waiting.address().starts_with("127.0.0.1:"));
    waiting.debug("continue").0.shows("exited normally");
}

#[test]
fn a_wrong_address_is_refused() {
    let bench = Bench::new();
    let (program, notes) = (bench.assemble(Isa::X86_64, "", &[]), bench.write("notes", "mine"));
    let cases = [
        (&["--gdb=0.0.0.0:0"][..], 2, "only loopback"),
        (&["--gdb=notes"], 125, "cannot wait for GDB on notes: it exists already"),
        (&["--gdb", "1234"], 125, "write --gdb=1234"),
    ];
    for (options, status, message) in cases {
        let run = bench.try_run(options, &program, &[]);
        assert!(run.status == Some(status) && run.stderr.contains(message), "{}", run.stderr);
    }
    assert_eq!(fs::read(notes).unwrap(), b"mine");
}

#[test]
fn a_peer_that_is_not_gdb_is_dropped_at_its_first_byte() {
    let bench = Bench::new();
    let waiting = Waiting::start(&bench, &[], &bench.assemble(Isa::X86_64, "", &[]), &[]);
    let mut peer = UnixStream::connect(waiting.address()).unwrap();
    peer.write_all(b"POST / HTTP/1.1\r\n\r\n$k#6b").unwrap();
    let run = waiting.end();
    assert!(run.status == Some(0) && run.stderr.contains("without GDB"), "{}", run.stderr);
}
