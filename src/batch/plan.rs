//! Builds an experiment's programs, and works out which of its runs are stored already.
//!
//! A run's *key* is a hash of what is known before it starts: the model's version, its folder, chip, options and
//! arguments, and the program if that is compiled. The files that it looks at are known only afterwards, so they are
//! stored with it and looked at again. Sources are compiled every time, since only the result says whether a header, a
//! static library or the compiler has changed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Context;
use pwb_counters::{Isa, MODEL_VERSION};
use pwb_linux::Observations;
use pwb_store::{Database, Point, RunId};
use serde::{Deserialize, Serialize};

use super::case::Case;
use super::pool::Pool;
use crate::compile::{Built, Recipe};
use crate::output;

/// All that a worker needs to know about one run.
#[derive(Clone, Deserialize, Serialize)]
pub struct Order {
    pub point: Point,
    pub key: String,
    /// What follows `pwb run`.
    pub words: Vec<String>,
    pub stdin: Option<PathBuf>,
    pub build: Option<Build>,
}

/// What came of compiling a program.
#[derive(Clone, Deserialize, Serialize)]
pub enum Build {
    Done { built: Built, hash: String },
    Failed { reason: String, messages: String },
}

/// Compiles each distinct program once, into `folder`.
pub fn orders(cases: Vec<Case>, folder: &Path, pool: &Pool) -> anyhow::Result<Vec<Order>> {
    let (mut recipes, mut indices) = (Vec::new(), HashMap::new());
    let needs: Vec<_> = (cases.iter().map(|case| case.recipe.as_ref()))
        .map(|recipe| {
            let recipe = recipe?;
            Some(*indices.entry(recipe).or_insert_with(|| {
                recipes.push((folder.join(format!("build-{}", recipes.len() + 1)), recipe));
                recipes.len() - 1
            }))
        })
        .collect();
    let builds = pool.map("builds", &recipes, |(folder, (recipe, isas)), bar| {
        let mut messages = String::new();
        let build = build(recipe, isas, folder, &mut messages);
        bar.suspend(|| output::relay(&messages));
        build
    })?;

    let working = env::current_dir()?;
    let mut repeats = HashMap::new();
    let orders = cases.into_iter().zip(needs).map(|(case, need)| {
        let build = need.map(|index| builds[index].clone());
        let program = build.as_ref().map(|build| if let Build::Done { hash, .. } = build { hash.as_str() } else { "" });
        let key = super::hash(&(MODEL_VERSION, working.as_os_str(), case.hash.as_bytes(), program));
        // Two points may ask for the same, but a run has one set of variables.
        let repeat = repeats.entry(key).and_modify(|count| *count += 1).or_insert(0);
        Order { point: case.point, key: format!("{key}-{repeat}"), words: case.words, stdin: case.stdin, build }
    });
    Ok(orders.collect())
}

/// A program that does not compile is no error: its runs fail, and the others go on.
fn build(recipe: &Recipe, isas: &[Isa], folder: &Path, messages: &mut String) -> anyhow::Result<Build> {
    match recipe.build(isas, |text| messages.push_str(text)) {
        Ok(built) => {
            let built = built.move_to(folder).with_context(|| format!("cannot write to {}", folder.display()))?;
            let program = pwb_objects::fingerprint(&fs::read(&built.path)?);
            let hash = super::hash(&(program.as_bytes(), &built.inputs, built.params())).to_string();
            Ok(Build::Done { built, hash })
        }
        Err(error) => Ok(Build::Failed { reason: format!("{error:#}"), messages: messages.clone() }),
    }
}

/// For each order, the newest stored run that it would only repeat. Guests do not see the paths in `hidden`.
pub fn reuse(
    db: &Database,
    experiment: &str,
    orders: &[Order],
    hidden: &[PathBuf],
) -> anyhow::Result<Vec<Option<RunId>>> {
    let (stored, now) = (db.reusable_runs(experiment)?, Observations::new(hidden.to_vec()));
    let find = |order: &Order| {
        for &run in stored.get(&order.key).into_iter().flatten() {
            if now.agrees_with(&db.dependencies(run)?) {
                return Ok(Some(run));
            }
        }
        Ok(None)
    };
    orders.iter().map(find).collect()
}
