//! Values of a Go template that are known now or only at release time, and GoReleaser's functions.

use anyhow::{Result, bail};

use crate::support::text::join;

#[derive(Clone, Debug, PartialEq)]
pub enum Val {
    Known(String),
    Flag(bool),
    /// One of our expressions.
    Later(String),
    /// One of our templates, which can only be printed.
    Printed(String),
}

use Val::{Flag, Known, Later, Printed};

impl Val {
    /// As one of our expressions, in a form that can be an operand.
    pub fn expr(&self) -> Result<String> {
        Ok(match self {
            Known(text) => serde_json::Value::from(text.as_str()).to_string(),
            Flag(flag) => flag.to_string(),
            Later(expr) if expr.contains(' ') => format!("({expr})"),
            Later(expr) => expr.clone(),
            Printed(_) => {
                bail!("a function or condition uses a variable that is itself a template")
            }
        })
    }

    /// As one of our templates.
    pub fn print(&self) -> String {
        match self {
            Known(text) => escape(text),
            Flag(flag) => flag.to_string(),
            // Go prints `true`, and Jinja `True`.
            Later(expr) if expr == "snapshot" => "{{ snapshot | lower }}".into(),
            Later(expr) => format!("{{{{ {expr} }}}}"),
            Printed(template) => template.clone(),
        }
    }

    pub fn truth(&self) -> Option<bool> {
        match self {
            Known(text) => Some(!text.is_empty()),
            Flag(flag) => Some(*flag),
            Later(_) | Printed(_) => None,
        }
    }
}

/// Keeps text from starting a tag or comment in our templates.
fn escape(text: &str) -> String {
    let pieces: Vec<&str> = text.split('{').collect();
    let mut escaped = pieces[0].to_owned();
    for piece in &pieces[1..] {
        let opens = piece.is_empty() || piece.starts_with(['%', '#']);
        escaped += if opens { "{{ \"{\" }}" } else { "{" };
        escaped += piece;
    }
    escaped
}

/// Go's `title`, for the single words that it is used on.
pub fn title(text: &str) -> String {
    let mut letters = text.chars();
    let first = letters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(letters.flat_map(char::to_lowercase)).collect()
}

pub fn call(name: &str, args: &[Val]) -> Result<Val> {
    if let Some(value) = call_now(name, args) {
        return Ok(value);
    }
    let exprs: Vec<String> = args.iter().map(Val::expr).collect::<Result<_>>()?;
    let length = |text: &str| text.chars().count();
    Ok(Later(match (name, exprs.as_slice(), args) {
        ("and" | "or", [_, ..], _) => exprs.join(&format!(" {name} ")),
        ("not", [a], _) => format!("not {a}"),
        ("eq" | "ne", [a, _, ..], _) => {
            // `major` and its like are numbers, and literals are text.
            let numeric = ["major", "minor", "patch"].contains(&a.as_str());
            let a = if numeric { format!("{a} | string") } else { a.clone() };
            let sign = if name == "eq" { "==" } else { "!=" };
            join(exprs[1..].iter().map(|b| format!("{a} {sign} {b}")), " or ")
        }
        ("tolower", [a], _) => format!("{a} | lower"),
        ("toupper", [a], _) => format!("{a} | upper"),
        ("title" | "trim", [a], _) => format!("{a} | {name}"),
        ("replace", [a, old, new], _) => format!("{a} | replace({old}, {new})"),
        ("contains", [a, part], _) => format!("{part} in {a}"),
        ("trimprefix", [a, part], [_, Known(text)]) => {
            format!("{a}[{}:] if {a} is startingwith({part}) else {a}", length(text))
        }
        ("trimsuffix", [a, part], [_, Known(text)]) if !text.is_empty() => {
            format!("{a}[:-{}] if {a} is endingwith({part}) else {a}", length(text))
        }
        ("slice", [a, ..], [_, Known(from), Known(to)])
            if [from, to]
                .iter()
                .all(|at| at.parse::<u32>().is_ok_and(|n| n.to_string() == **at)) =>
        {
            format!("{a}[{from}:{to}]")
        }
        ("base", [a], _) => format!("{a} | replace(\"\\\\\", \"/\") | split(\"/\") | last"),
        ("print", [_, ..], _) => exprs.join(" ~ "),
        ("printf", [format, rest @ ..], [Known(text), ..])
            if text.split('%').skip(1).all(|verb| verb.starts_with(['s', 'v', 'd'])) =>
        {
            let format = format.replace("%v", "%s").replace("%d", "%s");
            format!("{format} | format({})", rest.join(", "))
        }
        _ => bail!("the template function `{name}` has no counterpart here"),
    }))
}

/// The result of a call that does not depend on the release.
fn call_now(name: &str, args: &[Val]) -> Option<Val> {
    let truths: Vec<Option<bool>> = args.iter().map(Val::truth).collect();
    if matches!(name, "and" | "or") {
        // The first operand that decides is the result, else the last.
        let decides = Some(name == "or");
        let at = truths.iter().position(|truth| truth.is_none() || *truth == decides);
        let at = at.unwrap_or(args.len().checked_sub(1)?);
        return (truths[at].is_some() || at + 1 == args.len()).then(|| args[at].clone());
    }
    if truths.contains(&None) {
        return None;
    }
    Some(match (name, args) {
        ("true" | "false", []) => Flag(name == "true"),
        ("not", [a]) => Flag(!a.truth()?),
        ("eq", [a, others @ ..]) => Flag(others.contains(a)),
        ("ne", [a, b]) => Flag(a != b),
        ("contains", [Known(a), Known(part)]) => Flag(a.contains(part)),
        ("tolower", [Known(a)]) => Known(a.to_lowercase()),
        ("toupper", [Known(a)]) => Known(a.to_uppercase()),
        ("title", [Known(a)]) if a.chars().all(char::is_alphanumeric) => Known(title(a)),
        ("trim", [Known(a)]) => Known(a.trim().into()),
        ("replace", [Known(a), Known(old), Known(new)]) if a.len() * new.len() < 1 << 16 => {
            Known(a.replace(old, new))
        }
        ("trimprefix", [Known(a), Known(part)]) => Known(a.strip_prefix(part).unwrap_or(a).into()),
        ("trimsuffix", [Known(a), Known(part)]) => Known(a.strip_suffix(part).unwrap_or(a).into()),
        _ => return None,
    })
}
