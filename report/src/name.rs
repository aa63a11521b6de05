//! Shortens function names. What tells C++ and Rust functions apart is mostly outside their brackets, so the
//! brackets are emptied first, from the innermost out.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Brackets nested deeper than this are emptied at the first try.
const DEEPEST_SHOWN: usize = 4;

/// A name in at most `width` columns.
pub fn shorten(name: &str, width: usize) -> String {
    let mut shortened = name.to_owned();
    for depth in (0..=DEEPEST_SHOWN).rev() {
        if shortened.width() <= width {
            return shortened;
        }
        shortened = empty_brackets(name, depth).unwrap_or(shortened);
    }
    cut_middle(&shortened, width)
}

/// A name with its scopes, but without its result, template arguments and parameters.
pub fn bare(name: &str) -> Option<String> {
    let name = empty_brackets(&name.replace("(anonymous namespace)::", ""), 0)?.replace("<…>", "");
    let (path, _) = name
        .rsplit_once('(')
        .filter(|(_, rest)| !rest.contains(['.', ':']) || rest.contains("[clone"))
        .unwrap_or((&name, ""));
    let before_operator = &path[..path.find("operator").unwrap_or(path.len())];
    let path = &path[before_operator.rfind(' ').map_or(0, |at| at + 1)..];
    Some(path.trim_start_matches("::").to_owned()).filter(|path| !path.is_empty())
}

/// Replaces what is inside more than `shown` brackets by an ellipsis. Fails if the brackets do not match.
fn empty_brackets(name: &str, shown: usize) -> Option<String> {
    let mut result = String::new();
    let mut depth = 0_usize;
    for (at, character) in name.char_indices() {
        let before = &name[..at];
        let is_operator = || ["operator", "operator<", "operator>", "operator<="].iter().any(|it| before.ends_with(it));
        let (opens, closes) = match character {
            '<' => (!is_operator(), false),
            '>' => (false, !is_operator() && !before.ends_with('-')),
            _ => (character == '(', character == ')'),
        };
        depth = depth.checked_sub(closes.into())?;
        if depth <= shown {
            result.push(character);
        } else if !result.ends_with('…') {
            result.push('…');
        }
        depth += usize::from(opens);
    }
    (depth == 0).then_some(result)
}

/// Keeps the start and a longer end, where the function's own name is.
fn cut_middle(name: &str, width: usize) -> String {
    if name.width() <= width {
        return name.to_owned();
    }
    let start = take_columns(name.chars(), width / 3);
    let end = take_columns(name.chars().rev(), width.saturating_sub(start.width() + 1));
    format!("{}…{}", start.trim_end_matches('…'), end.trim_end_matches('…').chars().rev().collect::<String>())
}

fn take_columns(characters: impl Iterator<Item = char>, columns: usize) -> String {
    let mut used = 0;
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used <= columns
    };
    characters.take_while(fits).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inner_brackets_go_first() {
        let name = "std::vector<int, std::allocator<int>>::push_back(int const&)";
        assert_eq!(shorten(name, 60), name);
        assert_eq!(shorten(name, 59), "std::vector<int, std::allocator<…>>::push_back(int const&)");
        assert_eq!(shorten(name, 40), "std::vector<…>::push_back(…)");
        assert_eq!(shorten(name, 21), "std::ve…:push_back(…)");
        assert_eq!(shorten(name, 25), "std::vec…>::push_back(…)");
    }

    #[test]
    fn operators_and_arrows_are_not_brackets() {
        assert_eq!(shorten("Stream<char>::operator<<(long long)", 30), "Stream<…>::operator<<(…)");
        assert_eq!(shorten("Pointer<Widget>::operator->() const", 30), "Pointer<…>::operator->() const");
        assert_eq!(shorten("call<fn(u32) -> u32>::once", 20), "call<…>::once");
    }

    #[test]
    fn a_bare_name_keeps_only_its_scopes() {
        for (name, expected) in [
            ("(anonymous namespace)::Bank::pay(int) const", "Bank::pay"),
            ("std::string ns::join<int>(std::vector<int> const&) [clone .isra.0]", "ns::join"),
            ("operator new(unsigned int)", "operator new"),
            ("main::{lambda(int)#1}::operator()(int) const", "main::{lambda(…)#1}::operator()"),
            ("<Vec<T> as Drop>::drop", "drop"),
            ("main.(*Bank).Pay", "main.(…).Pay"),
            ("parse.part.0", "parse.part.0"),
        ] {
            assert_eq!(bare(name).as_deref(), Some(expected));
        }
    }

    #[test]
    fn wide_letters_count_as_two_columns() {
        assert_eq!(shorten("計算計算計算計算", 9), "計…算計算");
    }
}
