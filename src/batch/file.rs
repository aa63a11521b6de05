//! Reads an experiment's file.

use pwb_counters::settings::parse_size;

use super::document::{self, Entry, Mistake, nearest, require};
use super::keys::Target;
use super::matrix::{Matrix, Template, words_for};
use super::slurm;

/// The keys that are about the experiment, and not about each run.
const OWN_KEYS: [&str; 5] = ["name", "matrix", "exclude", "keep", "slurm"];

const USUAL_KEEP: u64 = 1 << 20;
/// Well within SQLite's limit on a row.
const MOST_KEEP: u64 = 512 << 20;

pub struct Experiment {
    pub name: String,
    pub matrix: Matrix,
    pub assignments: Vec<Assignment>,
    /// The most bytes to keep of a run's standard output, of its standard error, and of its files.
    pub keep: u64,
    /// Options for sbatch.
    pub slurm: Vec<String>,
}

/// What one key or variable sets, and to what.
pub struct Assignment {
    pub target: Target,
    pub line: usize,
    pub templates: Vec<Template>,
}

impl Experiment {
    /// `stem` is the name to use if the file gives none.
    pub fn read(text: &str, stem: &str) -> Result<Self, Mistake> {
        let mut entries = document::parse(text)?;
        let [name, matrix, exclude, keep, slurm] = OWN_KEYS.map(|key| {
            let index = entries.iter().position(|entry| entry.key.eq_ignore_ascii_case(key));
            index.map(|index| entries.remove(index))
        });
        let entries = entries.into_iter().flat_map(Entry::flatten).map(|entry| Ok((target_of(&entry)?, entry)));
        let entries = entries.collect::<Result<Vec<_>, Mistake>>()?;
        let mut experiment = Self {
            name: read_name(name.as_ref(), stem)?,
            matrix: matrix.as_ref().map(Matrix::read).transpose()?.unwrap_or_default(),
            assignments: Vec::new(),
            keep: keep.as_ref().map_or(Ok(USUAL_KEEP), read_keep)?,
            slurm: slurm.as_ref().map(slurm::options).transpose()?.unwrap_or_default(),
        };
        entries.into_iter().try_for_each(|(target, entry)| experiment.assign(target, &entry))?;
        (0..experiment.matrix.variables.len()).try_for_each(|index| experiment.apply_variable(index))?;
        exclude.iter().try_for_each(|tables| experiment.matrix.exclude(tables))?;
        let has_program = experiment.assignments.iter().any(|it| it.target == Target::Program);
        require!(has_program, 1, "the file must name a program, as in: program = \"sort.c\"");
        Ok(experiment)
    }

    fn assign(&mut self, target: Target, entry: &Entry) -> Result<(), Mistake> {
        let Entry { key, line, value } = entry;
        let words = words_for(Some(&target), key, value)?;
        let may_be_many = target.takes_many() || (target == Target::Program && !words.is_empty());
        require!(may_be_many || words.len() == 1, *line, "{key} takes one value; to try several, put it in [matrix]");
        let templates = words.iter().map(|word| self.matrix.template(word, *line)).collect::<Result<_, _>>()?;
        self.add(key, Assignment { target, line: *line, templates })
    }

    /// A variable sets what its name says, unless the key of that name has a placeholder for it.
    fn apply_variable(&mut self, index: usize) -> Result<(), Mistake> {
        let variable = &self.matrix.variables[index];
        let (name, line) = (variable.name.clone(), variable.line);
        let mut users = self.assignments.iter().filter(|it| it.templates.iter().any(|template| template.uses(index)));
        match variable.target.clone() {
            Some(target) if users.any(|user| user.target.covers(&target)) => Ok(()),
            Some(target) => {
                self.add(&name, Assignment { target, line, templates: vec![Template::of_variable(index, line)] })
            }
            None if users.next().is_some() => Ok(()),
            None if OWN_KEYS.contains(&&*name) => Err(Mistake::new(line, format!("{name} belongs above [matrix]"))),
            None => {
                let near = nearest(&name, Target::keys()).unwrap_or_default();
                let advice = format!("use it as \"{{{name}}}\", or name an option or setting; the nearest is {near}");
                Err(Mistake::new(line, format!("the variable {name} changes nothing: {advice}")))
            }
        }
    }

    fn add(&mut self, key: &str, assignment: Assignment) -> Result<(), Mistake> {
        if let Some(first) = self.assignments.iter().find(|it| it.target == assignment.target) {
            require!(first.target.takes_many(), assignment.line, "{key} is also set on line {}", first.line);
        }
        self.assignments.push(assignment);
        Ok(())
    }
}

fn target_of(entry: &Entry) -> Result<Target, Mistake> {
    Target::of(&entry.key).ok_or_else(|| {
        // A misspelt table is nearer to its own name than to any of the dotted keys that it makes.
        let (key, table) = (&*entry.key, entry.key.split('.').next().unwrap_or_default());
        let is_near = |own: &&str| strsim::osa_distance(own, table) <= 2 && table != "set";
        let (key, near) = match OWN_KEYS.into_iter().find(is_near).filter(|_| key != table) {
            Some(own) => (table, own),
            None => {
                (key, nearest(key, OWN_KEYS.into_iter().chain(Target::keys().map(|it| it as &str))).unwrap_or_default())
            }
        };
        Mistake::new(entry.line, format!("there is no key {key}; the nearest is {near}"))
    })
}

fn read_name(entry: Option<&Entry>, stem: &str) -> Result<String, Mistake> {
    let (name, line) = match entry {
        Some(entry) => (entry.value.word("name")?, entry.line),
        None => (stem, 1),
    };
    let is_usable = !name.is_empty() && !name.contains(char::is_control) && !pwb_store::is_reserved(name);
    require!(
        is_usable,
        line,
        "{name:?} cannot be the name of the experiment's view; choose another with name = \"...\""
    );
    Ok(name.into())
}

fn read_keep(entry: &Entry) -> Result<u64, Mistake> {
    let size = parse_size(entry.value.word("keep")?.trim()).filter(|&size| size <= MOST_KEEP);
    size.ok_or_else(|| Mistake::new(entry.line, format!("keep must be a size from 0 to {}M", MOST_KEEP >> 20)))
}
