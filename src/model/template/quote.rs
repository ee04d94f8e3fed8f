//! Text as a string literal of each language that crossdock writes, but for the shell.

/// In ASCII alone. Windows PowerShell reads a script in the system's code page, where the second
/// byte of `Ñ` is a curly quote, and those end a string too.
pub fn powershell(text: &str) -> String {
    let is_plain = |unit: u16| (0x20..0x7f).contains(&unit);
    if text.encode_utf16().all(is_plain) {
        return format!("'{}'", text.replace('\'', "''"));
    }
    let escaped = |unit: u16| match char::from(unit as u8) {
        _ if !is_plain(unit) => format!("$([char]{unit:#x})"),
        special @ ('"' | '$' | '`') => format!("`{special}"),
        plain => plain.to_string(),
    };
    format!("\"{}\"", text.encode_utf16().map(escaped).collect::<String>())
}

/// Nothing in it is interpolated.
pub fn ruby(text: &str) -> String {
    json(text).replace('#', r"\#")
}

pub fn json(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
