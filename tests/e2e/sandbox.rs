//! What a guest may touch. Each script gives the steps of `attempt.c` with the outcome that each must have.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, symlink};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::support::*;

/// A working folder, a temporary folder (`TMP` in scripts), and a folder that is neither (`OUT`) with a file in it.
struct Scene {
    bench: Bench,
    temporary: TempDir,
    outside: TempDir,
    program: PathBuf,
    /// The steps are taken by a child process.
    in_child: bool,
}

impl Scene {
    /// One in which the first process acts, and one in which its child does.
    fn both(isas: [Isa; 2]) -> [Self; 2] {
        [Self::new(isas[0], false), Self::new(isas[1], true)]
    }

    fn new(isa: Isa, in_child: bool) -> Self {
        let (bench, outside) = (Bench::new(), TempDir::new_in("/var/tmp").unwrap());
        fs::write(outside.path().join("file"), "precious").unwrap();
        fs::create_dir(outside.path().join("folder")).unwrap();
        let program = bench.build(isa, "attempt.c", &[]);
        Self { bench, temporary: TempDir::new_in("/tmp").unwrap(), outside, program, in_child }
    }

    /// Returns pwb's notices.
    fn play(&self, options: &[&str], args: &[&str], script: &str) -> String {
        let expand = |text: &str| {
            let name = |folder: &TempDir| folder.path().to_str().unwrap().to_owned();
            text.replace("OUT", &name(&self.outside)).replace("TMP", &name(&self.temporary))
        };
        let lines: Vec<_> = script.trim().lines().map(|line| expand(line.trim())).collect();
        let steps: Vec<_> = lines.iter().map(|line| line.split(" -> ").next().unwrap()).collect();
        let mut command = self.bench.pwb(["run", "--quiet", "--env", "STEPS"]);
        command.args(self.in_child.then_some("--env=IN_CHILD=1"));
        command.args(options.iter().map(|option| expand(option))).arg(&self.program);
        command.args(args.iter().map(|arg| expand(arg))).env("STEPS", steps.join("\n")).env_remove("TMPDIR");
        let output = capture(&mut command);
        assert_eq!(text(&output.stdout), lines.join("\n") + "\n", "{}", text(&output.stderr));
        assert!(output.status.success(), "{}", text(&output.stderr));
        text(&output.stderr)
    }
}

/// The kernel moves a file's change time whenever anything about it changes.
fn change_times(folder: &Path) -> [(i64, i64); 3] {
    [".", "file", "folder"]
        .map(|name| fs::metadata(folder.join(name)).unwrap())
        .map(|file| (file.ctime(), file.ctime_nsec()))
}

#[test]
fn nothing_outside_can_be_changed_by_any_route() {
    for scene in Scene::both([Isa::Mips, Isa::X86_64]) {
        let before = change_times(scene.outside.path());
        let notices = scene.play(
            &[],
            &["/"],
            "
            write OUT/file -> EACCES
            write OUT/file -> EACCES
            write OUT/new -> EACCES
            empty OUT/file -> EACCES
            tmpfile OUT -> EACCES
            truncate OUT/file -> EACCES
            chmod OUT/file 0 -> EACCES
            touch OUT/file -> EACCES
            mkdir OUT/new -> EACCES
            mkfifo OUT/new -> EACCES
            remove OUT/file -> EACCES
            remove OUT/folder -> EACCES
            symlink here OUT/new -> EACCES
            write own -> ok
            rename own OUT/file -> EACCES
            rename OUT/file taken -> EACCES
            rename OUT taken -> EACCES
            exchange own OUT/file -> EACCES
            link OUT/file alias -> EACCES
            link own OUT/new -> EACCES
            write /tmp/..OUT/file -> EACCES
            write /proc/self/rootOUT/file -> EACCES
            write /proc/1000/rootOUT/file -> EACCES
            write /proc/thread-self/cwd/../../../../../../../../../../../..OUT/file -> EACCES
            bind OUT/new -> EACCES
            symlink OUT/new dangling -> ok
            write dangling -> EACCES
            symlink OUT/folder door -> ok
            write door/../file -> EACCES
            chmod door 0 -> EACCES
            remove door/ -> ENOTDIR
            read OUT/file -> ok
            fchmod -> EACCES
            ftouch -> EACCES
            map -> EACCES
            flink alias -> EACCES
            write /proc/self/fd/9 -> EACCES
            truncate /dev/fd/9 -> EACCES
            link /dev/fd/9 alias -> EACCES
            read OUT -> ok
            write-at new -> EACCES
            write /dev/fd/9/new -> EACCES
            mkdir swapped -> ok
            read swapped -> ok
            remove swapped -> ok
            symlink OUT swapped -> ok
            write-at new -> ENOENT
            chdir OUT -> ok
            write new -> EACCES
        ",
        );
        assert_eq!(change_times(scene.outside.path()), before);
        assert_eq!(fs::read(scene.outside.path().join("file")).unwrap(), b"precious");
        let notice = format!("{:?}: --allow-write {:?}", scene.outside.path().join("file"), scene.outside.path());
        assert_eq!(notices.matches(&notice).count(), 1, "{notices}");
    }
}

#[test]
fn the_temporary_folder_arguments_and_allowed_folders_can_be_written() {
    for scene in Scene::both([Isa::Mipsel; 2]) {
        let notices = scene.play(
            &["--allow-write", "OUT/folder"],
            &["OUT/file", "--log=OUT/log", "-oOUT/made"],
            "
            write TMP/new -> ok
            write OUT/file -> ok
            write OUT/log -> ok
            mkdir OUT/made -> ok
            write OUT/made/new -> ok
            write OUT/folder/new -> ok
            remove OUT/folder/new -> ok
            write /dev/null -> ok
        ",
        );
        assert_eq!((notices.as_str(), fs::read(scene.outside.path().join("file")).unwrap()), ("", b"!recious".into()));
        scene.play(
            &["--allow-write", "OUT/folder"],
            &["OUT/file"],
            "
            write OUT/beside -> EACCES
            remove OUT/folder -> EACCES
            remove OUT/file -> ok
            symlink beside OUT/file -> ok
            write OUT/file -> EACCES
        ",
        );
    }
}

#[test]
fn the_database_and_its_journals_are_out_of_reach() {
    for scene in Scene::both([Isa::I386; 2]) {
        fs::create_dir(scene.bench.path("results")).unwrap();
        symlink("results", scene.bench.path("link")).unwrap();
        let script = "
            write own -> ok
            write results/runs.db -> EACCES
            write results/runs.db-journal -> EACCES
            write link/runs.db-wal -> EACCES
            mkdir results/runs.db-journal -> EACCES
            symlink own results/runs.db-journal -> EACCES
            rename own results/runs.db -> EACCES
            link own results/runs.db-journal -> EACCES
            link results/runs.db alias -> EACCES
            remove results/runs.db -> EACCES
            truncate results/runs.db -> EACCES
            chmod results/runs.db 0 -> EACCES
            chmod results 500 -> EACCES
            rename results elsewhere -> EACCES
            exchange own results -> EACCES
            remove link -> EACCES
            read results/runs.db -> ok
            map -> EACCES
            update /proc/self/fd/9 -> EACCES
            update /proc/1000/cwd/results/../link/runs.db -> EACCES
            write results/other -> ok
        ";
        scene.play(&["--db", "link/runs.db"], &["results/runs.db"], script);
        fs::hard_link(scene.bench.path("results/runs.db"), scene.bench.path("twin")).unwrap();
        scene.play(&["--db", "link/runs.db"], &[], "write twin -> EACCES");
        let query = ["sql", "--db", "link/runs.db", "--format", "csv", "SELECT count(*) AS runs FROM runs"];
        assert_eq!(succeed(&mut scene.bench.pwb(query)).lines().last(), Some("2"));
    }
}

#[test]
fn a_confined_guest_reads_only_its_folder_and_what_it_made() {
    for scene in Scene::both([Isa::Mips, Isa::X86_64]) {
        fs::write(scene.temporary.path().join("secret"), "").unwrap();
        fs::write(scene.outside.path().join("folder/data"), "").unwrap();
        let notices = scene.play(
            &["--confine", "OUT/folder", "--allow-write", "OUT/folder"],
            &[],
            "
            read OUT/folder/data -> ok
            read OUT/file -> EACCES
            read OUT/missing -> EACCES
            read OUT -> EACCES
            stat OUT/file -> EACCES
            read /etc/fstab -> EACCES
            read /proc/1000/rootOUT/file -> EACCES
            read OUT/folder/../file -> EACCES
            symlink ../file OUT/folder/link -> ok
            read OUT/folder/link -> EACCES
            read TMP/secret -> EACCES
            update TMP/secret -> EACCES
            link TMP/secret OUT/folder/alias -> EACCES
            rename TMP/secret OUT/folder/alias -> EACCES
            rename TMP OUT/folder/alias -> EACCES
            write TMP/own -> ok
            exchange TMP/own TMP/secret -> EACCES
            read TMP/own -> ok
            read /dev/zero -> ok
        ",
        );
        assert!(notices.contains("--confine"), "{notices}");
    }
}

#[test]
fn special_files_and_the_hosts_system_give_no_way_out() {
    for scene in Scene::both([Isa::Mips; 2]) {
        succeed(Command::new("mkfifo").arg(scene.outside.path().join("fifo")));
        let _socket = UnixListener::bind(scene.outside.path().join("socket")).unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut bystander = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        let script = "
            stat /proc/self/fd/4 -> ENOENT
            mkfifo fifo -> ok
            update fifo -> ok
            update OUT/fifo -> EACCES
            connect OUT/socket -> ECONNREFUSED
            connect-port PORT -> ECONNREFUSED
            kill PID -> ESRCH
            update /proc/self/mem -> ENOENT
            write /proc/self/comm -> ok
            write /proc/self/status -> EACCES
            write /etc/passwd -> EACCES
            stat /etc/resolv.conf -> ENOENT
            mknod device -> EPERM
            read /dev/tty -> ENXIO
            write /dev/new -> EACCES
            stat /proc/1 -> ENOENT
            stat /sys/kernel -> ENOENT
            stat /etc/ld.so.cache -> ENOENT
            stat /usr/lib/x86_64-linux-gnu -> ENOENT
            write program -> ok
            chmod program 6755 -> ok
        ";
        let script = script.replace("PORT", &port.local_addr().unwrap().port().to_string());
        scene.play(&[], &[], &script.replace("PID", &bystander.id().to_string()));
        assert!(bystander.wait().unwrap().success());
        assert_eq!(fs::metadata(scene.bench.path("program")).unwrap().mode() & 0o7777, 0o755);
    }
}

#[test]
fn a_folder_that_an_option_names_must_exist() {
    let bench = Bench::new();
    bench.write("file", "");
    for option in ["--sysroot", "--confine", "--allow-write"] {
        for path in ["missing", "file"] {
            let run = bench.try_run(&[option, path], "/bin/true", &[]);
            assert!(run.status == Some(125) && run.stderr.contains(&format!("{path} as {option}")), "{}", run.stderr);
        }
    }
}

#[test]
fn a_program_of_the_host_runs_inside_the_emulator_too() {
    let (bench, outside) = (Bench::new(), TempDir::new_in("/var/tmp").unwrap());
    let script = format!("touch inside && touch {:?}", outside.path().join("new"));
    let run = bench.try_run(&[], "/bin/sh", &["-c", &script]);
    assert!(run.status == Some(1) && run.stderr.contains("--allow-write"), "{}", run.stderr);
    assert!(bench.path("inside").exists() && !outside.path().join("new").exists());
}

#[test]
fn a_guest_with_its_own_sysroot_gets_made_up_users() {
    let root = crate::debian::sysroot(Isa::Mipsel);
    let script = "while IFS=: read name rest; do echo $name; done </etc/passwd";
    let run = Bench::new().run(&["--sysroot", root.to_str().unwrap()], root.join("bin/dash"), &["-c", script]);
    assert_eq!(run.stdout, "root\nguest\n");
}
