//! What goes into the file, and where the file may go.

use std::fs;

use super::{open_page, visit_every_view, write_page};
use crate::support::{Bench, Isa, capture, succeed, text};

/// Each of these would show as something else, or run, if it were taken for markup.
const MARKUP: &str = "</script><img src=x onerror=alert(1)><!-- 'größe' &amp; 計算";

#[test]
fn names_paths_arguments_and_source_stay_text() {
    let bench = Bench::new();
    // A slash in a folder's name makes two folders, which serves as well.
    let path = format!("{MARKUP} \"q\"/main.c");
    fs::create_dir_all(bench.path(&path).parent().unwrap()).unwrap();
    let line = format!("int busy(void) {{ for (volatile int i = 0; i < 100000; i++); return 0; }} // \"{MARKUP}\"");
    let source = bench.write(&path, format!("__attribute__((noipa))\n{line}\nint main(void) {{ return busy(); }}\n"));
    let program = bench.compile(Isa::X86_64, &source, &["-static"]);
    let name = format!("{MARKUP}\"");
    succeed(
        std::process::Command::new("objcopy")
            .arg(format!("--redefine-sym=busy={}", name.replace('=', ":")))
            .arg(&program),
    );
    let function = name.replace('=', ":");
    bench.run(&["--name", &name, "--tag", &format!("note={name}")], &program, &["</script>", "\u{202e}é"]);
    bench.run(&["--name", "plain"], &program, &[]);

    let mut browser = open_page(&bench, &["report", "1"]);
    assert_eq!(browser.text("h1"), name);
    assert_eq!(browser.evaluate("document.title"), format!("Summary · {name} · pwb"));
    let facts = browser.texts("dd");
    assert!(facts.contains(&name) && facts[1].contains("'</script>'") && facts[1].contains(r"\u{202e}é"), "{facts:?}");
    browser.click("#hottest a", &function);
    assert_eq!(browser.text(".function-name"), function);
    assert!(browser.text("#source .file").ends_with(&path));
    assert_eq!(browser.text("#source .marked .text"), line);
    browser.click(".links a", "In the flame graph");
    browser.point_at(".frame.found", &function);
    assert_eq!(browser.text(".tip .function"), function);
    visit_every_view(&mut browser);

    browser.open(&write_page(&bench, &["diff", "1", "2"]));
    assert_eq!(browser.text("h1"), format!("{name} → plain"));
    assert!(browser.texts("#differences td").contains(&name));
    visit_every_view(&mut browser);
}

#[test]
fn a_crash_and_a_selection_are_stated() {
    let bench = Bench::new();
    bench.try_run(&[], bench.assemble(Isa::Mips, "nop; sw $zero, 0($zero)", &[]), &[]);
    let mut browser = open_page(&bench, &["report"]);
    assert!(browser.text(".notice").contains("SIGSEGV"));
    visit_every_view(&mut browser);

    browser.open(&write_page(&bench, &["report", "--part", "1"]));
    assert!(browser.text(".notice").contains("only what was counted in part 1"));
    assert!(!browser.texts("nav a").contains(&"Threads".into()));

    bench.run(&["--dump-after", "walk"], bench.build(Isa::X86_64, "shapes.c", &["-static", "-pthread"]), &["10"]);
    for (command, is_whole) in [(&["report"][..], true), (&["report", "--part", "1"], false)] {
        browser.open(&write_page(&bench, command));
        assert_eq!(browser.text("main").contains("These are the sums of"), is_whole);
        browser.go("flame");
        assert_eq!(browser.text(".details").contains("The whole run"), is_whole);
        assert_eq!(browser.text(".subtitle").ends_with("in part 1"), !is_whole);
    }
}

#[test]
fn a_page_replaces_only_a_page() {
    let bench = Bench::new();
    let program = bench.assemble(Isa::X86_64, "nop", &[]);
    bench.run(&[], &program, &[]);
    let page = fs::read_to_string(write_page(&bench, &["report"])).unwrap();
    assert!(page.contains("Chart.js Contributors") && page.contains("Permission is hereby granted"));
    assert_eq!(fs::read_to_string(write_page(&bench, &["report"])).unwrap(), page);
    assert_eq!(succeed(&mut bench.pwb(["report", "--html", "-"])), page);

    bench.write("picture.svg", "<svg xmlns='http://www.w3.org/2000/svg'/>");
    for kept in ["pwb.db", "guest.S", "picture.svg", program.to_str().unwrap()] {
        let before = fs::read(bench.path(kept)).unwrap();
        for command in [&["report"][..], &["diff", "1", "1"]] {
            let output = capture(bench.pwb(command).args(["--html", kept]));
            assert_eq!((output.status.code(), text(&output.stderr).lines().count()), (Some(125), 1), "{kept}");
        }
        assert_eq!(fs::read(bench.path(kept)).unwrap(), before);
    }
    for (options, status, cause) in [
        (&["--sort", "cycels"][..], 125, "did you mean cycles?"),
        (&["--experiment", "sweep"], 125, "no experiment 'sweep'"),
        (&["--graph"], 2, "cannot be used with"),
        (&["--function", "main"], 2, "cannot be used with"),
    ] {
        let output = capture(bench.pwb(["report", "--html", "page.html"]).args(options));
        assert_eq!(output.status.code(), Some(status));
        assert!(text(&output.stderr).contains(cause), "{}", text(&output.stderr));
    }
    assert_eq!(fs::read_to_string(bench.path("page.html")).unwrap(), page);
}
