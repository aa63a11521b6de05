//! `--root`, with an image that is laid out as a router's is.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use crate::debian;
use crate::support::*;

/// A stripped mipsel busybox in `image`, behind absolute links.
fn bench_with_image() -> Bench {
    let (bench, debian) = (Bench::new(), debian::sysroot(Isa::Mipsel));
    for folder in ["bin", "etc/conf", "lib", "usr/sbin", "www/cgi-bin"] {
        fs::create_dir_all(bench.path("image").join(folder)).unwrap();
    }
    fs::copy(debian.join("bin/busybox"), bench.path("image/bin/busybox")).unwrap();
    for library in ["ld.so.1", "libc.so.6", "libresolv.so.2"] {
        fs::copy(debian.join("lib/mipsel-linux-gnu").join(library), bench.path("image/lib").join(library)).unwrap();
    }
    for applet in "cat chmod httpd id killall ls mkdir mv rm rmdir sh start-stop-daemon stat wget".split(' ') {
        let folder = if applet == "httpd" { "usr/sbin" } else { "bin" };
        symlink("/bin/busybox", bench.path("image").join(folder).join(applet)).unwrap();
    }
    symlink("/var/tmp", bench.path("image/tmp")).unwrap();
    bench.write("image/etc/passwd", "admin:x:0:0::/:/bin/sh\n");
    bench.write("image/etc/conf/a", "first\n");
    bench.write("image/etc/conf/b", "second\n");
    bench
}

/// Runs a script, which must leave no trace in the image or in the temporary folder.
fn shell(bench: &Bench, options: &[&str], script: &str) -> Run {
    let snapshot = || succeed(Command::new("find").arg(bench.path("image")).args(["-printf", "%p %s %m %C@\n"]));
    let before = snapshot();
    fs::create_dir(bench.path("temporary")).unwrap();
    let mut command = bench.pwb(["run", "--quiet", "--root", "image"]);
    command.env("TMPDIR", bench.path("temporary")).args(options).args(["/bin/sh", "-c", script]);
    let run = bench.finish(capture(&mut command));
    assert_eq!(snapshot(), before);
    fs::remove_dir(bench.path("temporary")).unwrap();
    run
}

#[test]
fn a_stripped_httpd_serves_a_guest_client() {
    let bench = bench_with_image();
    let page = include_str!("../../LICENSE").repeat(20);
    bench.write("image/www/index.html", &page);
    bench.write("image/www/cgi-bin/echo", "#!/bin/sh\necho Content-Type: text/plain; echo; echo \"$QUERY_STRING\"\n");
    let script = "chmod +x /www/cgi-bin/echo && httpd -p 80 -h /www && wget -qO- http://127.0.0.1/ \
        && wget -qO- 'http://[::1]/cgi-bin/echo?asked' && killall httpd";
    let run = shell(&bench, &[], script);
    assert_eq!((run.status, run.stderr.as_str()), (Some(0), ""));
    assert!(run.stdout == page + "asked\n", "{}", run.stdout);
    assert!(run.value::<i64>("SELECT sum(instructions) FROM profile WHERE run_id = ?1 AND object LIKE '%busybox'") > 0);
}

#[test]
fn changes_are_seen_by_the_guest_and_then_thrown_away() {
    let bench = bench_with_image();
    let script = "set -e; cat /../etc/passwd
        echo new >/tmp/file; cat /var/tmp/file
        before=$(stat -c %i /etc/conf/a); echo more >>/etc/conf/a; [ $before = $(stat -c %i /etc/conf/a) ]
        cd /etc/conf; mv /etc/conf /etc/moved; cat a b; rmdir /etc/moved 2>/dev/null || echo not empty
        rm /etc/passwd; mkdir /etc/conf; chmod 500 /etc/moved; ls /etc /etc/conf";
    let expected = "admin:x:0:0::/:/bin/sh\nnew\nfirst\nmore\nsecond\nnot empty\n/etc:\nconf\nmoved\n\n/etc/conf:\n";
    for _ in 0..2 {
        let run = shell(&bench, &[], script);
        assert_eq!((run.stdout.as_str(), run.stderr.as_str()), (expected, ""));
    }
}

#[test]
fn the_host_shows_only_through_allowed_folders() {
    let bench = bench_with_image();
    let (secret, out) = (bench.write("secret", "x"), bench.path("out"));
    fs::create_dir(&out).unwrap();
    symlink(&secret, bench.path("image/etc/absolute")).unwrap();
    symlink("../../secret", bench.path("image/etc/relative")).unwrap();
    let script = format!(
        "for path in {secret:?} /etc/absolute /etc/relative /../secret /proc/self/cwd/../secret {out:?}/../secret; do
            [ -e $path ] && echo $path
        done; echo kept >{out:?}/result"
    );
    let run = shell(&bench, &["--allow-write", "out"], &script);
    assert_eq!((run.stdout.as_str(), run.stderr.as_str()), ("", ""));
    assert_eq!(fs::read(out.join("result")).unwrap(), b"kept\n");
}

#[test]
fn an_allowed_folder_gives_no_hold_on_the_layer_or_the_database() {
    let bench = bench_with_image();
    let script = format!("cd {:?}; mv temporary moved || echo layer; rm pwb.db || echo database", bench.path(""));
    assert_eq!(shell(&bench, &["--allow-write", "."], &script).stdout, "layer\ndatabase\n");
}

#[test]
fn the_guest_is_the_superuser_until_it_gives_that_up() {
    let script = "echo daemon:x:65:66::/:/bin/sh >>/etc/passwd; id -un
        start-stop-daemon -S -c daemon -n none -a /bin/sh -- -c 'id -u; id -g'";
    let run = shell(&bench_with_image(), &[], script);
    assert_eq!((run.stdout.as_str(), run.stderr.as_str()), ("admin\n65\n66\n", ""));
}

#[test]
fn the_program_is_found_in_the_image_or_on_the_host() {
    let bench = bench_with_image();
    for program in ["/bin/cat", "cat", "image/bin/cat"] {
        assert_eq!(bench.run(&["--root", "image"], program, &["/etc/conf/a"]).stdout, "first\n");
    }
    // What it does through a descriptor that it opened earlier must not reach the image either.
    let before = fs::metadata(bench.path("image/etc/passwd")).unwrap();
    let options = ["--root", "image", "--env", "STEPS=read /etc/passwd\nftouch\nfchmod"];
    let run = bench.run(&options, bench.build(Isa::Mipsel, "attempt.c", &[]), &[]);
    assert_eq!(run.stdout, "read /etc/passwd -> ok\nftouch -> ok\nfchmod -> ok\n");
    let after = fs::metadata(bench.path("image/etc/passwd")).unwrap();
    assert_eq!((after.permissions(), after.modified().unwrap()), (before.permissions(), before.modified().unwrap()));
}
