//! Refuses a template whose expressions are too long to compile or print.
//!
//! MiniJinja limits the nesting of brackets and blocks, but recurses without a limit over a chain:
//! `a | b | c`, `not not a`, one `elif` after another, or a list that each `set` wraps once more.

use anyhow::{Result, ensure};

/// Names, strings and signs in one tag; and `elif`s in one template.
const MOST_WORDS: usize = 500;
/// In all tags of one template.
const MOST_BRACKETS: usize = 2000;

pub fn check(template: &str) -> Result<()> {
    let (mut rest, mut branches, mut brackets) = (template, 0, 0);
    let after = |text: &'_ str, end: &str| text.find(end).map_or(text.len(), |at| at + end.len());
    while let Some((_, opened)) = rest.split_once('{') {
        rest = opened;
        if rest.starts_with('#') {
            rest = &rest[after(rest, "#}")..];
        } else if rest.starts_with(['{', '%']) {
            let keyword = rest.strip_prefix('%').unwrap_or_default();
            let keyword = keyword.trim_start_matches(['-', '+']).trim_start();
            branches += usize::from(keyword.starts_with("elif"));
            ensure!(
                branches <= MOST_WORDS,
                "the template is over the limit of {MOST_WORDS} `elif`s"
            );
            rest = skip_tag(&rest[1..], &mut brackets)?;
            ensure!(
                brackets <= MOST_BRACKETS,
                "the template is over the limit of {MOST_BRACKETS} pairs of brackets"
            );
            if keyword.starts_with("raw") {
                rest = &rest[after(rest, "endraw")..];
            }
        }
    }
    Ok(())
}

/// What follows the tag that `rest` starts inside of.
fn skip_tag<'a>(mut rest: &'a str, brackets: &mut usize) -> Result<&'a str> {
    let in_name = |c: char| c.is_alphanumeric() || c == '_';
    let mut open = 0usize;
    for _ in 0..=MOST_WORDS {
        rest = rest.trim_start();
        let mut letters = rest.chars();
        match letters.next() {
            None => return Ok(rest),
            Some('}' | '%') if open == 0 && letters.as_str().starts_with('}') => return Ok(rest),
            Some('(' | '[' | '{') => (open, *brackets) = (open + 1, *brackets + 1),
            Some(')' | ']' | '}') => open = open.saturating_sub(1),
            Some(quote @ ('"' | '\'')) => {
                while letters.find(|c| *c == quote || *c == '\\') == Some('\\') {
                    letters.next();
                }
            }
            Some(first) if in_name(first) => letters = rest.trim_start_matches(in_name).chars(),
            Some(_) => {}
        }
        rest = letters.as_str();
    }
    anyhow::bail!("a tag is over the limit of {MOST_WORDS} words and signs; split it with `set`")
}
