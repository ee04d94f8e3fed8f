//! Puts other people's words into Markdown so that they stay words.

/// Escapes a line, but keeps its `code spans`, which commit subjects often use.
pub fn text(line: &str) -> String {
    let line = line.replace(char::is_control, " ");
    let parts: Vec<&str> = line.split('`').collect();
    // Anything but simple pairs of backticks could end a span where we don't expect it.
    // So could a URL, which becomes a link up to the next space, backticks and all.
    let runs_into_code = |word: &str| {
        let word = word.to_lowercase();
        ["://", "www."]
            .iter()
            .filter_map(|start| word.find(start))
            .any(|at| word[at..].contains('`'))
    };
    if parts.len().is_multiple_of(2) || line.contains("``") || line.split(' ').any(runs_into_code) {
        return escape(&line);
    }
    let shown = |(index, part): (usize, &&str)| match index % 2 {
        0 => escape(part),
        _ => format!("`{part}`"),
    };
    parts.iter().enumerate().map(shown).collect()
}

pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    // Where a list's mark or number could stand.
    let start =
        text.len() - text.trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ').len();
    for (at, c) in text.char_indices() {
        let ends_number = ".)".contains(c) && text[at + 1..].starts_with(' ');
        match c {
            // A URL before it would take the backslash into its link, and leave a tag.
            '<' => escaped += "&lt;",
            _ if "\\`*_[]>|~&$".contains(c) => escaped.extend(['\\', c]),
            _ if at == start && ("#-+".contains(c) || ends_number) => escaped.extend(['\\', c]),
            _ if c.is_control() => escaped.push(' '),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// `label` must be Markdown already.
pub fn link(label: &str, url: &str) -> String {
    let encode = |c: char| match c {
        ' ' | '(' | ')' | '<' | '>' | '|' | '\\' | '`' | '\0'..' ' => format!("%{:02X}", c as u32),
        c => c.to_string(),
    };
    format!("[{label}]({})", url.chars().map(encode).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_is_escaped_outside_code() {
        assert_eq!(text("use `Vec<u8>` in <b>[x](y)"), r"use `Vec<u8>` in &lt;b\>\[x\](y)");
        assert_eq!(text("a ` <b>"), r"a \` &lt;b\>");
        assert_eq!(text("# `a``<b>`"), r"\# \`a\`\`&lt;b\>\`");
    }
}
