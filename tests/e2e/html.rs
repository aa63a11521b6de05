//! The HTML report, used in headless Chromium as a reader would. Its figures are checked against SQL.

mod browser;
mod comparing;
mod files;
mod run;
mod size;

use std::path::PathBuf;

use self::browser::Browser;
use crate::support::{Bench, succeed};

/// Runs a pwb command with `--html`, and gives the page's path.
fn write_page(bench: &Bench, command: &[&str]) -> PathBuf {
    succeed(bench.pwb(command).args(["--html", "page.html"]));
    bench.path("page.html")
}

fn open_page(bench: &Bench, command: &[&str]) -> Browser {
    let mut browser = Browser::start();
    browser.open(&write_page(bench, command));
    browser
}

/// The count in "1,234" or "−1,234". A blank is 0.
fn number(text: &str) -> i64 {
    let digits = text.replace(',', "").replace('−', "-");
    if digits.is_empty() { 0 } else { digits.parse().unwrap_or_else(|_| panic!("'{text}' is not a count")) }
}

/// Clicks each tab in a wide light window and in a narrow dark one, and gives their titles.
fn visit_every_view(browser: &mut Browser) -> Vec<String> {
    let tabs = browser.texts("nav a");
    for (width, scheme) in [(400, "dark"), (1280, "light")] {
        browser.set_window(width, scheme);
        for tab in &tabs {
            browser.click("nav a", tab);
            assert_eq!(browser.text("nav [aria-current]"), *tab);
            let text = browser.text("main");
            assert!(!["undefined", "NaN", "Infinity", "[object"].iter().any(|slip| text.contains(slip)), "{text}");
            let overflow =
                browser.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth");
            assert!(overflow.as_i64().unwrap() <= 0, "{tab} is wider than {width} pixels");
        }
    }
    tabs
}
