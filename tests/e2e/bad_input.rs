//! What cannot be run gets one line and status 125, and leaves the database as it was.

use std::fs;

use crate::support::*;

fn assert_refused(run: &Run, words: &[&str]) {
    assert_eq!((run.status, run.stderr.lines().count(), run.stdout.as_str()), (Some(125), 1, ""), "{}", run.stderr);
    assert!(words.iter().all(|word| run.stderr.contains(word)), "{words:?} in {}", run.stderr);
}

#[test]
fn each_refusal_names_its_cause() {
    let bench = Bench::new();
    let (good, dynamic) = (bench.assemble(Isa::Mips, "", &[]), bench.build(Isa::Mipsel, "crash.c", &[]));
    bench.run(&["--name=good"], &good, &[]);
    let before = fs::read(bench.path("pwb.db")).unwrap();

    let elf = fs::read(&dynamic).unwrap();
    let mut arm = elf.clone();
    arm[18] = 40;
    let library = bench.compile(Isa::Mips, &bench.write("gone.c", "int gone;"), &["-shared", "-Wl,-soname,libgone.so"]);
    let needy = bench.build(Isa::Mips, "crash.c", &["-Wl,--no-as-needed", library.to_str().unwrap()]);
    fs::create_dir(bench.path("empty")).unwrap();
    bench.write("bad.toml", "core = \"mips34k\"\n[dcache\n");
    for (options, program, words) in [
        (&[][..], bench.path("absent"), &["absent", "No such file"][..]),
        (&[], bench.path("empty"), &["not a regular file"]),
        (&[], bench.write("text", "hello\n"), &["text", "not an ELF"]),
        (&[], bench.write("short", &elf[..300]), &["short", "truncated"]),
        (&[], bench.write("arm", arm), &["ARM"]),
        (&["--arch=x86-64"], good.clone(), &["built for mips", "x86-64", "mips34k"]),
        (&["--arch=z80"], good.clone(), &["z80", "mips34k"]),
        (&["--arch=bad.toml"], good.clone(), &["bad.toml", "line 2"]),
        (&["--sysroot=empty"], dynamic, &["ld.so.1", "--sysroot"]),
        (&[], needy, &["libgone.so", "--sysroot"]),
        (&["--set=dcache.size=3000"], good.clone(), &["dcache", "3000"]),
        (&["--set=icache.line=48"], good.clone(), &["icache", "48"]),
        (&["--set=icache.size=0"], good.clone(), &["icache"]),
        (&["--set=dcache.ways=0"], good.clone(), &["dcache.ways"]),
        (&["--set=dcach.size=8K"], good.clone(), &["mips34k", "dcach.size", "dcache.size"]),
        (&["--arch=arm"], good.clone(), &["cannot use arm as --arch"]),
        (&["--tag=seed=3"], good.clone(), &["--tag seed"]),
    ] {
        assert_refused(&bench.try_run(options, program, &[]), words);
    }
    assert!(fs::read(bench.path("pwb.db")).unwrap() == before);
}

#[test]
fn a_file_that_is_no_database_is_left_alone_and_the_guest_does_not_run() {
    let bench = Bench::new();
    let notes = bench.write("notes.txt", "my notes\n");
    let program = bench.build(Isa::Mips, "surroundings.c", &[]);
    assert_refused(&bench.try_run(&["--db=notes.txt"], program, &[]), &["notes.txt", "not a pwb database"]);
    assert_eq!(fs::read_to_string(notes).unwrap(), "my notes\n");
}

#[test]
fn a_name_never_falls_back_to_an_older_run() {
    let bench = Bench::new();
    fs::rename(bench.assemble(Isa::Mips, "", &[]), bench.path("app")).unwrap();
    let names: [&[&str]; 2] = [&[], &["--name=nightly"]];
    names.iter().for_each(|options| drop(bench.run(options, "./app", &[])));
    bench.write("app", "");
    for (options, name) in names.into_iter().zip(["app", "nightly"]) {
        let run = bench.try_run(options, "./app", &[]);
        assert_eq!(
            run.value::<String>("SELECT name || ' ' || status FROM runs WHERE id = ?1"),
            format!("{name} failed")
        );
        assert_eq!(capture(&mut bench.pwb(["report", name])).status.code(), Some(125));
    }
}

#[test]
fn a_wrong_command_line_gives_status_2() {
    let bench = Bench::new();
    for args in [
        &["run"][..],
        &["run", "--set", "nothing", "x"],
        &["run", "--timeout=-1", "x"],
        &["run", "--nonsense", "x"],
        &["run", "--name=", "x"],
    ] {
        assert_eq!(capture(&mut bench.pwb(args)).status.code(), Some(2), "{args:?}");
    }
}
