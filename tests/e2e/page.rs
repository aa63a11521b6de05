//! Does what a Markdown page tells its reader to do, so that a test can check what the page concludes.
//!
//! | Fence | Meaning |
//! | --- | --- |
//! | ` ```c title="sum.c" `, in any language | Text to add to that file |
//! | ` ```sh ` | Commands, which must succeed. `pwb` is on the `PATH` |
//! | ` ```sql ` | A query for `pwb sql` |
//! | Any other | Only for reading |

use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

use crate::support::{Bench, succeed};

/// The fenced blocks of a page, or of some of its sections.
pub struct Page {
    blocks: Vec<Block>,
}

#[derive(Clone)]
struct Block {
    /// The nearest heading above it.
    heading: String,
    /// What follows the opening fence.
    info: String,
    text: String,
}

/// What each command and query printed, under the heading of its section.
pub struct Transcript {
    outputs: Vec<(Block, String)>,
}

impl Page {
    /// Reads a page. A relative path starts at the root of the project.
    pub fn read(path: impl AsRef<Path>) -> Self {
        let text = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap();
        let (mut lines, mut heading, mut blocks) = (text.lines(), "", Vec::new());
        while let Some(line) = lines.next() {
            if let Some(info) = line.strip_prefix("```") {
                let text = lines.by_ref().take_while(|line| *line != "```").flat_map(|line| [line, "\n"]).collect();
                blocks.push(Block { heading: heading.into(), info: info.into(), text });
            } else if line.starts_with('#') {
                heading = line.trim_start_matches('#').trim();
            } else {
                assert!(!line.trim_start().starts_with("```"), "an indented block under '{heading}' would not be run");
            }
        }
        Self { blocks }
    }

    /// The blocks under one heading.
    pub fn section(&self, heading: &str) -> Self {
        let blocks: Vec<_> = self.blocks.iter().filter(|block| block.heading == heading).cloned().collect();
        assert!(!blocks.is_empty(), "the page has no block under '{heading}'");
        Self { blocks }
    }

    /// The text of the last block in a language.
    pub fn last(&self, language: &str) -> &str {
        &self.blocks.iter().rfind(|block| block.info == language).expect(language).text
    }

    /// Carries out every block in order, in the bench's folder.
    pub fn follow(&self, bench: &Bench) -> Transcript {
        let mut outputs = Vec::new();
        for block in &self.blocks {
            if let Some((_, name)) = block.info.split_once(" title=") {
                let file = fs::File::options().create(true).append(true).open(bench.path(name.trim_matches('"')));
                file.unwrap().write_all(block.text.as_bytes()).unwrap();
            } else if block.info == "sh" {
                outputs.push((block.clone(), succeed(&mut shell(bench, &block.text))));
            } else if block.info == "sql" {
                outputs.push((block.clone(), succeed(&mut bench.pwb(["sql", "--format=json", "--", &block.text]))));
            }
        }
        Transcript { outputs }
    }
}

impl Transcript {
    /// The standard output of a section's commands.
    #[track_caller]
    pub fn output(&self, heading: &str) -> String {
        self.of(heading, "sh").concat()
    }

    /// The rows of each of a section's queries, as objects keyed by column.
    #[track_caller]
    pub fn results(&self, heading: &str) -> Vec<Vec<Value>> {
        self.of(heading, "sql").into_iter().map(|json| serde_json::from_str(json).unwrap()).collect()
    }

    #[track_caller]
    fn of(&self, heading: &str, language: &str) -> Vec<&str> {
        let found = self.outputs.iter().filter(|(block, _)| block.heading == heading && block.info == language);
        let found: Vec<&str> = found.map(|(_, output)| output.as_str()).collect();
        assert!(!found.is_empty(), "the page has no {language} under '{heading}'");
        found
    }
}

/// A shell that runs `script` in the bench's folder, and stops at the first failure.
pub fn shell(bench: &Bench, script: &str) -> Command {
    let pwb = Path::new(env!("CARGO_BIN_EXE_pwb")).parent().unwrap().to_owned();
    let path = env::join_paths([pwb].into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap();
    let mut command = Command::new("bash");
    command.args(["-euo", "pipefail", "-c", script]).current_dir(bench.path("."));
    command.env("PATH", path).env_remove("PWB_DB");
    command
}
