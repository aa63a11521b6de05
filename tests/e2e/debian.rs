//! Debian's own programs give the same output and status as under qemu-user.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::*;

const SCRIPT: &str = r#"
local words = {}
for word in io.open("text"):read("a"):gmatch("%a+") do words[#words + 1] = word:lower() end
table.sort(words)
local counter = coroutine.wrap(function() for i = 1, math.huge do coroutine.yield(i * i) end end)
print(#words, words[1], words[#words], counter(), counter(), pcall(error, "caught"))
print(("%.12f %g %d"):format(math.sin(1) ^ 0.5, 1e300 * 10, 1 << 62), os.date("!%F", 86400 * 365))
print(io.open("missing"))
os.exit(7)
"#;

/// The folder into which Debian's packages for an architecture have been unpacked.
fn sysroot(architecture: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("debian").join(architecture);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/debian-sysroot");
    succeed(Command::new(script).arg(architecture).arg(&folder).args(["gzip", "lua5.4"]));
    folder
}

/// Returns the status and the output, which must be those of qemu-user.
fn compare(bench: &Bench, isa: Isa, sysroot: &Path, name: &str, args: &[&str]) -> (i32, Vec<u8>) {
    let folders = ["usr/bin", "bin"].into_iter();
    let program = folders.map(|folder| sysroot.join(folder).join(name)).find(|path| path.exists()).unwrap();
    let mut oracle = qemu(isa);
    oracle.arg("-L").arg(sysroot).env_clear().envs(pwb_linux::default_env()).current_dir(bench.path(""));
    let expected = capture(oracle.arg(&program).args(args));
    let actual = capture(bench.pwb(["run", "--quiet", "--sysroot"]).arg(sysroot).arg(&program).args(args));
    assert_eq!(text(&actual.stderr), text(&expected.stderr), "{name} {args:?}");
    assert!(actual == expected, "{name} {args:?} printed:\n{}", text(&actual.stdout));
    (actual.status.code().unwrap(), actual.stdout)
}

fn bench_with_text() -> Bench {
    let bench = Bench::new();
    bench.write("text", include_str!("../../LICENSE"));
    bench
}

fn check_gzip(bench: &Bench, isa: Isa, sysroot: &Path) {
    let (status, packed) = compare(bench, isa, sysroot, "gzip", &["-9", "--stdout", "text"]);
    assert_eq!(status, 0);
    bench.write("packed.gz", &packed);
    assert_eq!(compare(bench, isa, sysroot, "gzip", &["-dc", "packed.gz"]), (0, fs::read(bench.path("text")).unwrap()));
    bench.write("cut.gz", &packed[..packed.len() / 2]);
    assert_eq!(compare(bench, isa, sysroot, "gzip", &["--test", "cut.gz"]).0, 1);
}

fn check_foreign(isa: Isa, architecture: &str) {
    let (bench, sysroot) = (bench_with_text(), sysroot(architecture));
    check_gzip(&bench, isa, &sysroot);
    assert_eq!(compare(&bench, isa, &sysroot, "lua5.4", &["-e", SCRIPT]).0, 7);
}

#[test]
fn mipsel_gzip_and_lua() {
    check_foreign(Isa::Mipsel, "mipsel");
}

#[test]
fn i386_gzip_and_lua() {
    check_foreign(Isa::I386, "i386");
}

#[test]
fn the_hosts_gzip_and_ls() {
    let (bench, host) = (bench_with_text(), Path::new("/"));
    check_gzip(&bench, Isa::X86_64, host);
    let sources = concat!(env!("CARGO_MANIFEST_DIR"), "/linux/src");
    assert_eq!(compare(&bench, Isa::X86_64, host, "ls", &["-RaF", sources]).0, 0);
    assert_eq!(compare(&bench, Isa::X86_64, host, "ls", &["-go", "--full-time", "text", "missing"]).0, 2);
}
