//! An experiment's variables, their combinations, and the `{placeholders}` that stand for them.

use std::collections::HashSet;

use super::document::{Entry, Mistake, Value, nearest, require};
use super::keys::Target;

/// The most combinations, before any is excluded.
const MOST_RUNS: usize = 100_000;
const MOST_VARIABLES: usize = 64;

/// The index of a value for each variable.
pub type Combination = Vec<usize>;

#[derive(Default)]
pub struct Matrix {
    pub variables: Vec<Variable>,
    exclusions: Vec<Exclusion>,
}

/// Some variables, each with the indices of the values that it matches.
type Exclusion = Vec<(usize, HashSet<usize>)>;

pub struct Variable {
    pub name: String,
    pub line: usize,
    /// What its name says that it sets.
    pub target: Option<Target>,
    pub choices: Vec<Choice>,
}

/// One value of a variable.
pub struct Choice {
    pub line: usize,
    pub words: Vec<String>,
    /// How it appears in the name of a run.
    pub label: String,
}

impl Variable {
    fn read(entry: &Entry) -> Result<Self, Mistake> {
        let (name, line, values) = (&entry.key, entry.line, entry.value.items());
        require!(!name.eq_ignore_ascii_case("run_id"), line, "the experiment's view needs the name run_id for itself");
        require!(name.split('.').next() != Some("exclude"), line, "exclude belongs above [matrix]");
        require!(!values.is_empty(), line, "{name} has no values, so there would be no runs");
        let mut variable = Self { name: name.clone(), line, target: Target::of(name), choices: Vec::new() };
        let mut seen = HashSet::new();
        for value in values {
            let choice = variable.choice(value)?;
            require!(seen.insert(choice.words.clone()), value.line, "{name} has the value {:?} twice", choice.label);
            variable.choices.push(choice);
        }
        Ok(variable)
    }

    fn choice(&self, value: &Value) -> Result<Choice, Mistake> {
        let words = words_for(self.target.as_ref(), &self.name, value)?;
        let label = words.join(" ");
        let spellings = self.target.as_ref().and_then(|target| target.spellings(&label));
        let (words, label) = spellings.map_or((words, label), |(word, label)| (vec![word], label));
        Ok(Choice { line: value.line, words, label })
    }
}

/// The words of a value. Arguments that are given as one string are split as a shell would.
pub fn words_for(target: Option<&Target>, key: &str, value: &Value) -> Result<Vec<String>, Mistake> {
    match value.word(key) {
        Ok(text) if target == Some(&Target::Args) => {
            shlex::split(text).ok_or_else(|| Mistake::new(value.line, format!("{key} has an unclosed quote")))
        }
        _ => value.words(key),
    }
}

impl Matrix {
    pub fn read(table: &Entry) -> Result<Self, Mistake> {
        let entries = table.value.entries(&table.key)?;
        require!(entries.len() <= MOST_VARIABLES, table.line, "a matrix can have at most {MOST_VARIABLES} variables");
        let size = entries.iter().map(|entry| entry.value.items().len() as f64).product::<f64>();
        let fits = size <= MOST_RUNS as f64;
        require!(fits, table.line, "the matrix has {size} combinations; the most is {MOST_RUNS}");
        let mut matrix = Self::default();
        for entry in &entries {
            require!(matrix.find(&entry.key).is_none(), entry.line, "there are two variables named {}", entry.key);
            matrix.variables.push(Variable::read(entry)?);
        }
        Ok(matrix)
    }

    /// Reads one table, or a list of them.
    pub fn exclude(&mut self, tables: &Entry) -> Result<(), Mistake> {
        for table in tables.value.items() {
            let conditions = table.entries(&tables.key)?;
            require!(!conditions.is_empty(), table.line, "an empty exclusion would leave no runs");
            self.exclusions.push(conditions.iter().map(|it| self.condition(it)).collect::<Result<_, _>>()?);
        }
        require!(self.combinations().next().is_some(), tables.line, "every combination is excluded");
        Ok(())
    }

    fn condition(&self, entry: &Entry) -> Result<(usize, HashSet<usize>), Mistake> {
        let index = self.find(&entry.key).ok_or_else(|| self.unknown(&entry.key, entry.line))?;
        let variable = &self.variables[index];
        let choices = entry.value.items().iter().map(|value| {
            let wanted = variable.choice(value)?;
            variable.choices.iter().position(|choice| choice.words == wanted.words).ok_or_else(|| {
                let near = nearest(&wanted.label, variable.choices.iter().map(|it| &*it.label)).unwrap_or_default();
                Mistake::new(value.line, format!("{} is never {:?}; the nearest is {near:?}", entry.key, wanted.label))
            })
        });
        Ok((index, choices.collect::<Result<_, _>>()?))
    }

    /// As SQL does, this ignores letter case.
    fn find(&self, name: &str) -> Option<usize> {
        self.variables.iter().position(|variable| variable.name.eq_ignore_ascii_case(name))
    }

    fn unknown(&self, name: &str, line: usize) -> Mistake {
        let near = nearest(name, self.variables.iter().map(|variable| &*variable.name));
        let near = near.map(|near| format!("; the nearest is {near}")).unwrap_or_default();
        Mistake::new(line, format!("[matrix] has no variable {name}{near}"))
    }

    /// Those that are not excluded, with the last variable changing fastest.
    pub fn combinations(&self) -> impl Iterator<Item = Combination> {
        let size: usize = self.variables.iter().map(|variable| variable.choices.len()).product();
        let nth = |mut number: usize| {
            let mut combination = vec![0; self.variables.len()];
            for (index, variable) in combination.iter_mut().zip(&self.variables).rev() {
                (*index, number) = (number % variable.choices.len(), number / variable.choices.len());
            }
            combination
        };
        (0..size).map(nth).filter(|combination| {
            let matches = |(variable, choices): &(usize, HashSet<usize>)| choices.contains(&combination[*variable]);
            !self.exclusions.iter().any(|exclusion| exclusion.iter().all(matches))
        })
    }

    /// The value of each variable.
    pub fn choices(&self, combination: &Combination) -> Vec<&Choice> {
        self.variables.iter().zip(combination).map(|(variable, &index)| &variable.choices[index]).collect()
    }

    /// Finds the placeholders in a text. `{{name}}` is the text `{name}`, and so are braces round anything but a name.
    pub fn template(&self, mut text: &str, line: usize) -> Result<Template, Mistake> {
        let is_name = |name: &str| {
            let is_plain = |it: char| it.is_alphanumeric() || "_-.".contains(it);
            self.find(name).is_some() || (name.starts_with(char::is_alphabetic) && name.chars().all(is_plain))
        };
        let mut pieces = Vec::new();
        while let Some((before, after)) = text.split_once('}') {
            let literal;
            (literal, text) = match before.rsplit_once('{').filter(|(_, name)| is_name(name)) {
                None => (format!("{before}}}"), after),
                Some((lead, name)) if lead.ends_with('{') && after.starts_with('}') => (format!("{lead}{name}"), after),
                Some((lead, name)) => {
                    pieces.extend((!lead.is_empty()).then(|| Piece::Text(lead.into())));
                    pieces.push(Piece::Variable(self.find(name).ok_or_else(|| self.unknown(name, line))?));
                    text = after;
                    continue;
                }
            };
            pieces.push(Piece::Text(literal));
        }
        pieces.extend((!text.is_empty()).then(|| Piece::Text(text.into())));
        Ok(Template { line, pieces })
    }
}

/// A text with placeholders.
pub struct Template {
    line: usize,
    pieces: Vec<Piece>,
}

#[derive(PartialEq, Eq)]
enum Piece {
    Text(String),
    Variable(usize),
}

/// A value, with the line to blame if it is wrong.
#[derive(Clone)]
pub struct Word {
    pub text: String,
    pub line: usize,
}

impl Template {
    pub fn of_variable(variable: usize, line: usize) -> Self {
        Self { line, pieces: vec![Piece::Variable(variable)] }
    }

    pub fn uses(&self, variable: usize) -> bool {
        self.pieces.contains(&Piece::Variable(variable))
    }

    /// A placeholder that stands alone becomes all the words of its value.
    pub fn fill(&self, choices: &[&Choice]) -> Vec<Word> {
        if let [Piece::Variable(index)] = self.pieces[..] {
            let Choice { words, line, .. } = choices[index];
            return words.iter().map(|text| Word { text: text.clone(), line: *line }).collect();
        }
        let pieces = self.pieces.iter().map(|piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Variable(index) => choices[*index].words.join(" "),
        });
        vec![Word { text: pieces.collect(), line: self.line }]
    }
}
