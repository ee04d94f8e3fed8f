//! Text as a YAML scalar.

/// Quotes whatever any YAML reader could take for more than text, also inside `[…]`.
pub fn quote(text: &str) -> String {
    const WORDS: [&str; 11] =
        ["null", "true", "false", "yes", "no", "on", "off", "y", "n", ".inf", ".nan"];
    let plain = text.trim() == text
        && text.chars().all(|c| c.is_alphanumeric() || " _-./=+*$@()".contains(c))
        && text.starts_with(|c: char| c.is_alphabetic() || "_./-$".contains(c))
        && !text.starts_with("- ")
        && !matches!(text, "-" | "---" | "...")
        && text.parse::<f64>().is_err()
        && !WORDS.contains(&text.to_lowercase().as_str());
    if plain {
        text.to_owned()
    } else if text.contains('"') && !text.contains(is_special) {
        format!("'{}'", text.replace('\'', "''"))
    } else {
        let json = serde_json::Value::from(text).to_string();
        let escape =
            |c: char| if is_special(c) { format!("\\u{:04x}", c as u32) } else { c.into() };
        json.chars().map(escape).collect()
    }
}

/// What YAML forbids, or some readers take for a line's end, though JSON has it as it is.
fn is_special(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}
