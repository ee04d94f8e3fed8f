//! Puts other people's words into Markdown so that they stay words.

/// Escapes a line, but keeps its `code spans`, which commit subjects often use.
pub fn text(line: &str) -> String {
    let line = line.replace(char::is_control, " ");
    let parts: Vec<&str> = line.split('`').collect();
    // Anything but simple pairs of backticks could end a span where we don't expect it.
    if parts.len().is_multiple_of(2) || line.contains("``") {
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
    for c in text.chars() {
        if "\\`*_[]<>|~&$".contains(c) || (escaped.is_empty() && "#-+".contains(c)) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// `label` must be Markdown already.
pub fn link(label: &str, url: &str) -> String {
    let encode = |c: char| match c {
        ' ' | '(' | ')' | '<' | '>' | '|' | '\\' | '\n' => format!("%{:02X}", c as u32),
        c => c.to_string(),
    };
    format!("[{label}]({})", url.chars().map(encode).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_is_escaped_outside_code() {
        assert_eq!(text("use `Vec<u8>` in <b>[x](y)"), r"use `Vec<u8>` in \<b\>\[x\](y)");
        assert_eq!(text("a ` <b>"), r"a \` \<b\>");
        assert_eq!(text("# `a``<b>`"), r"\# \`a\`\`\<b\>\`");
    }
}
