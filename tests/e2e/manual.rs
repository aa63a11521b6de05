//! The tutorial, and the links between the manual's pages.

use std::fs;
use std::path::{Path, PathBuf};

use crate::page::Page;
use crate::support::{Bench, succeed};

#[test]
fn the_tutorial_goes_as_it_says() {
    const PIXELS: i64 = 512 * 512;
    let bench = Bench::new();
    let said = Page::read("docs/tutorial.md").follow(&bench);
    assert_eq!(said.output("Run it"), "42\n");

    let cause = said.output("Find the cause");
    assert!(
        cause.lines().skip_while(|line| !line.starts_with("cause")).nth(1).unwrap().starts_with("dcache"),
        "{cause}"
    );
    assert!(cause.lines().any(|line| line.contains("262,144") && line.contains("sum += pixels[y][x];")), "{cause}");
    assert_eq!(said.results("Would other hardware help?")[0].len(), 2);

    let query = "SELECT dcache_misses, cycles FROM profile WHERE function = 'brightness' ORDER BY run_id";
    let rows: serde_json::Value = succeed(&mut bench.pwb(["sql", "--format=json", query])).parse().unwrap();
    let column = |name: &str| [0, 1, 2].map(|run| rows[run][name].as_i64().unwrap());
    // The function also loads the array's address, and a line may be left from before it.
    for (misses, expected) in column("dcache_misses").into_iter().zip([PIXELS, PIXELS, PIXELS / 8]) {
        assert!((misses - expected).abs() <= 2, "{rows}");
    }
    assert!(column("cycles")[2] * 4 < column("cycles")[0], "{rows}");

    let gate = said.output("Keep it cured");
    assert!(gate.contains("EXCEEDED") && gate.ends_with("exit status 3\n"), "{gate}");
}

/// The lines of a page that are not in a fenced block.
fn prose(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    text.split("\n```").step_by(2).flat_map(str::lines).map(String::from).collect()
}

/// What a link to a heading ends with, by GitHub's rule.
fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
}

#[test]
fn every_link_leads_somewhere_and_the_readme_to_every_page() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = fs::read_dir(root.join("docs")).unwrap().map(|file| file.unwrap().path());
    let pages: Vec<PathBuf> = files.filter(|file| file.extension() == Some("md".as_ref())).collect();
    let readme = root.join("README.md");
    let mut faults = Vec::new();
    for page in pages.iter().chain([&readme]) {
        let text = prose(page).join("\n");
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let file = if file.is_empty() { page.clone() } else { page.with_file_name("").join(file) };
            let has_heading = || prose(&file).iter().any(|line| line.starts_with('#') && anchor(line) == heading);
            if !(file.exists() && (heading.is_empty() || has_heading())) {
                faults.push(format!("{} links to {link}", page.display()));
            }
        }
    }
    let contents = fs::read_to_string(readme).unwrap();
    let names = pages.iter().map(|page| page.strip_prefix(root).unwrap().display().to_string());
    faults.extend(names.filter(|name| !contents.contains(name)).map(|name| format!("README.md lacks {name}")));
    assert!(faults.is_empty(), "{faults:#?}");
}
