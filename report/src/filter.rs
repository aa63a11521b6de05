//! Narrows a view to the functions that the reader names. The totals, and so the percentages, stay the same.

use std::collections::{BTreeSet, HashSet};

use pwb_counters::FunctionId;
use pwb_counters::pattern::{Pattern, glob};
use pwb_store::FunctionCost;

use crate::Error;
use crate::subject::{Subject, file_name};

/// Which functions to show. The default is all.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Those that any of these match, where `#7` is the one with that id.
    pub functions: Vec<Pattern>,
    /// Those in any of these programs and libraries: a path or a file name, with wildcards or without its extensions.
    pub objects: Vec<String>,
}

impl Filter {
    /// The functions that pass, unless it lets all through. It is an error for any name to match nothing.
    pub(crate) fn apply(&self, subject: &Subject) -> Result<Option<HashSet<FunctionId>>, Error> {
        let mut functions = subject.ranked(|_| ());
        if !self.objects.is_empty() {
            let paths: BTreeSet<&str> = functions.iter().map(|function| function.object.as_str()).collect();
            if let Some(name) = self.objects.iter().find(|name| !paths.iter().any(|path| is_object(name, path))) {
                let advice = format!("it has {}", paths.into_iter().map(file_name).collect::<Vec<_>>().join(", "));
                return Err(Error::NoMatch { run: subject.run.id, noun: "object", name: name.clone(), advice });
            }
            functions.retain(|function| self.objects.iter().any(|name| is_object(name, &function.object)));
        }
        if self.functions.is_empty() {
            return Ok((!self.objects.is_empty()).then(|| functions.iter().map(|function| function.id).collect()));
        }
        let mut wanted = HashSet::new();
        for pattern in &self.functions {
            let id = pattern.to_string().strip_prefix('#').and_then(|id| id.parse().ok()).map(FunctionId);
            let found = functions.iter().filter(|it| id.map_or_else(|| pattern.matches(&it.name), |id| id == it.id));
            let found: Vec<_> = found.map(|function| function.id).collect();
            if found.is_empty() {
                let advice = self.advice(subject, pattern, &functions);
                return Err(Error::NoMatch {
                    run: subject.run.id,
                    noun: "function",
                    name: pattern.to_string(),
                    advice,
                });
            }
            wanted.extend(found);
        }
        Ok(Some(wanted))
    }

    fn advice(&self, subject: &Subject, pattern: &Pattern, functions: &[&FunctionCost]) -> String {
        let narrowed = !self.objects.is_empty() || !subject.selection.is_whole();
        let inlined = subject.inlined.iter().filter_map(|it| Some((&*it.name, &*subject.function(it.function)?.name)));
        pattern.advice(functions.iter().map(|function| function.name.as_str()), inlined).unwrap_or_else(|| {
            let place = if narrowed { " in the chosen parts, threads and objects" } else { "" };
            format!("only functions that ran{place} are known, and pwb report --all lists them")
        })
    }
}

fn is_object(name: &str, path: &str) -> bool {
    let file = file_name(path);
    name == file || glob(name, path) || glob(name, file) || glob(&format!("{name}.*"), file)
}
