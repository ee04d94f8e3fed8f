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
    } else if text.contains('"') && !text.contains(char::is_control) {
        format!("'{}'", text.replace('\'', "''"))
    } else {
        serde_json::Value::from(text).to_string()
    }
}
