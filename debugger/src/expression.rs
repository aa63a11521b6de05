//! The syntax of expressions: the part of C that finds data, with registers and ranges.

use std::fmt;
use std::str::FromStr;

use crate::command::abridged;
use crate::{Error, mistake};

/// This bounds the depth of the parser and of the tree.
const MOST_TOKENS: usize = 200;

/// Longer ones first.
const SIGNS: [&str; 13] = ["->", "::", "(", ")", "[", "]", ".", "*", "&", "+", "-", "@", ","];

/// An expression, with its text.
#[derive(Clone, Debug)]
pub struct Expression {
    text: String,
    pub(crate) tree: Tree,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Tree {
    Number(u64),
    Register(String),
    /// A name, after the scopes that it is in.
    Name(Vec<String>, String),
    Member(Box<Tree>, String),
    /// To a pointer to the named type, with so many stars.
    Cast(String, usize, Box<Tree>),
    Unary(&'static str, Box<Tree>),
    Binary(&'static str, Box<Tree>, Box<Tree>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Token<'a> {
    Word(&'a str),
    /// A file's name, which may have any character in it.
    Quoted(&'a str),
    Sign(&'static str),
}

impl FromStr for Expression {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut parser = Parser { rest: &tokens(text)? };
        let tree = parser.binary(0)?;
        if parser.rest.is_empty() { Ok(Self { text: text.trim().into(), tree }) } else { parser.expected("the end") }
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.tree == other.tree
    }
}

impl Eq for Expression {}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

fn tokens(text: &str) -> Result<Vec<Token<'_>>, Error> {
    let is_in_word = |character: char| character.is_alphanumeric() || "_$".contains(character);
    let (mut rest, mut tokens) = (text.trim_start(), Vec::new());
    while let Some(first) = rest.chars().next() {
        let (token, length) = if is_in_word(first) {
            let word = rest.split(|character| !is_in_word(character)).next().unwrap_or_default();
            (Token::Word(word), word.len())
        } else if first == '\'' {
            let Some((name, _)) = rest[1..].split_once('\'') else { return mistake("a quote is not closed") };
            (Token::Quoted(name), name.len() + 2)
        } else if let Some(sign) = SIGNS.into_iter().find(|sign| rest.starts_with(sign)) {
            (Token::Sign(sign), sign.len())
        } else {
            return mistake(format!("an expression cannot contain {first:?}"));
        };
        if tokens.len() == MOST_TOKENS {
            return mistake(format!("an expression can have at most {MOST_TOKENS} words and signs"));
        }
        tokens.push(token);
        rest = rest[length..].trim_start();
    }
    Ok(tokens)
}

struct Parser<'a> {
    rest: &'a [Token<'a>],
}

impl Parser<'_> {
    fn expected<T>(&self, what: &str) -> Result<T, Error> {
        match self.rest.first() {
            Some(Token::Word(text) | Token::Quoted(text) | Token::Sign(text)) => {
                mistake(format!("expected {what}, and found '{}'", abridged(text)))
            }
            None => mistake(format!("expected {what} at the end of the line")),
        }
    }

    fn take(&mut self, signs: &[&str]) -> Option<&'static str> {
        let [Token::Sign(sign), rest @ ..] = self.rest else { return None };
        signs.contains(sign).then(|| self.rest = rest).and(Some(sign))
    }

    fn enclosed(&mut self, closing: &str) -> Result<Tree, Error> {
        let tree = self.binary(0)?;
        self.take(&[closing]).map_or_else(|| self.expected(&format!("'{closing}'")), |_| Ok(tree))
    }

    fn binary(&mut self, level: usize) -> Result<Tree, Error> {
        const LOOSEST_FIRST: [&[&str]; 3] = [&["@", ","], &["+", "-"], &["*"]];
        let Some(signs) = LOOSEST_FIRST.get(level) else { return self.unary() };
        let mut tree = self.binary(level + 1)?;
        while let Some(sign) = self.take(signs) {
            tree = Tree::Binary(sign, tree.into(), self.binary(level + 1)?.into());
        }
        Ok(tree)
    }

    fn unary(&mut self) -> Result<Tree, Error> {
        if let Some(sign) = self.take(&["*", "&", "-"]) {
            return Ok(Tree::Unary(sign, self.unary()?.into()));
        }
        if let Some((name, stars)) = self.cast() {
            return Ok(Tree::Cast(name, stars, self.unary()?.into()));
        }
        let mut tree = self.primary()?;
        while let Some(sign) = self.take(&["[", ".", "->"]) {
            tree = match sign {
                "[" => Tree::Unary("*", Tree::Binary("[", tree.into(), self.enclosed("]")?.into()).into()),
                _ => Tree::Member(tree.into(), self.name("the name of a member")?),
            };
        }
        Ok(tree)
    }

    /// Takes something like `(struct task **)`.
    fn cast(&mut self) -> Option<(String, usize)> {
        let rest = self.rest.strip_prefix(&[Token::Sign("(")])?;
        let words: Vec<_> =
            rest.iter().map_while(|token| if let Token::Word(word) = token { Some(*word) } else { None }).collect();
        let stars = rest[words.len()..].iter().take_while(|&&token| token == Token::Sign("*")).count();
        self.rest =
            rest[words.len() + stars..].strip_prefix(&[Token::Sign(")")]).filter(|_| stars > 0 && !words.is_empty())?;
        Some((words.join(" "), stars))
    }

    fn primary(&mut self) -> Result<Tree, Error> {
        if self.take(&["("]).is_some() {
            return self.enclosed(")");
        }
        let (mut scopes, mut name) = (Vec::new(), self.name("a name, a number or a register")?);
        while self.take(&["::"]).is_some() {
            scopes.push(std::mem::replace(&mut name, self.name("a name")?));
        }
        if let Some(register) = name.strip_prefix('$').filter(|_| scopes.is_empty()) {
            return Ok(Tree::Register(register.into()));
        }
        if !scopes.is_empty() || !name.starts_with(|first: char| first.is_ascii_digit()) {
            return Ok(Tree::Name(scopes, name));
        }
        let number = name.to_lowercase().strip_prefix("0x").map_or(name.parse(), |hex| u64::from_str_radix(hex, 16));
        number
            .map(Tree::Number)
            .or_else(|_| mistake(format!("'{}' is not a number of at most 64 bits", abridged(&name))))
    }

    fn name(&mut self, what: &str) -> Result<String, Error> {
        let [Token::Word(name) | Token::Quoted(name), rest @ ..] = self.rest else { return self.expected(what) };
        self.rest = rest;
        Ok((*name).into())
    }
}
