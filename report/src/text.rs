//! Keeps names from guests and users from acting on a terminal.

use std::borrow::Cow;

/// Whether a terminal would obey a character rather than show it: controls, line breaks and changes of direction.
pub(crate) fn is_unprintable(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line of text, with each unprintable character spelled out as `\n` or `\u{1b}`.
pub fn printable(text: &str) -> Cow<'_, str> {
    replace(text, is_unprintable, |character| character.escape_default().to_string())
}

/// Spells out the characters that are `unwanted`.
pub(crate) fn replace(text: &str, unwanted: impl Fn(char) -> bool, spell: impl Fn(char) -> String) -> Cow<'_, str> {
    if !text.contains(&unwanted) {
        return text.into();
    }
    let mut replaced = String::with_capacity(text.len());
    for character in text.chars() {
        if unwanted(character) { replaced.push_str(&spell(character)) } else { replaced.push(character) }
    }
    replaced.into()
}

/// Breaks text between words into lines of at most `width` bytes.
pub(crate) fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < width => *line += &format!(" {word}"),
            _ => lines.push(word.into()),
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_are_spelled_out_and_letters_kept() {
        assert_eq!(printable("größe\n\x1b[2J\u{9b}\u{202e}\x7f"), r"größe\n\u{1b}[2J\u{9b}\u{202e}\u{7f}");
    }
}
