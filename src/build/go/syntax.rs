//! Just enough of Go's grammar to find a file's variables, constants and functions.

pub struct GoDeclaration<'a> {
    /// `var`, `const` or `func`.
    pub keyword: &'a str,
    pub name: &'a str,
    /// The tokens of its initialiser, or of a function's body.
    pub value: Vec<&'a str>,
}

pub fn is_name(token: &str) -> bool {
    token.starts_with(|c: char| c.is_alphabetic() || c == '_')
}

/// Without comments, and with `;` wherever Go takes the end of a line for one.
fn tokens(mut text: &str) -> Vec<&str> {
    let (mut tokens, is_word) = (Vec::<&str>::new(), |c: char| c.is_alphanumeric() || c == '_');
    while let Some(first) = text.chars().next() {
        let after = |from: usize, end: &str| text[from..].find(end).map(|at| from + at + end.len());
        let length = match first {
            '/' if text.starts_with("//") => text.find('\n'),
            '/' if text.starts_with("/*") => after(2, "*/"),
            '`' => after(1, "`"),
            '"' | '\'' => {
                let mut is_escaped = false;
                let mut is_end = |c| {
                    let ends = !is_escaped && c == first;
                    is_escaped = !is_escaped && c == '\\';
                    ends
                };
                text[1..].find(&mut is_end).map(|at| at + 2)
            }
            _ if is_word(first) => text.find(|c| !is_word(c)),
            _ if ["==", ":=", "++", "--"].iter().any(|it| text.starts_with(it)) => Some(2),
            _ => Some(first.len_utf8()),
        };
        let token;
        (token, text) = text.split_at(length.unwrap_or(text.len()));
        if first.is_whitespace()
            || first == '\u{feff}'
            || token.starts_with("//")
            || token.starts_with("/*")
        {
            let can_end = |last: &&str| {
                last.ends_with(|c| is_word(c) || "\"'`)]}".contains(c))
                    || ["++", "--"].contains(last)
            };
            tokens.extend(
                (token.contains('\n') && tokens.last().is_some_and(can_end)).then_some(";"),
            );
        } else {
            tokens.push(token);
        }
    }
    tokens
}

/// The pieces between the separators that stand outside all brackets.
fn split<'t, 'a>(tokens: &'t [&'a str], separator: &str) -> Vec<&'t [&'a str]> {
    let mut depth = 0;
    let is_separator = |token: &&str| {
        depth +=
            i32::from(["(", "[", "{"].contains(token)) - i32::from([")", "]", "}"].contains(token));
        depth == 0 && *token == separator
    };
    tokens.split(is_separator).collect()
}

fn statements<'t, 'a>(tokens: &'t [&'a str]) -> Vec<&'t [&'a str]> {
    split(tokens, ";")
}

/// Those at the top of a file.
pub fn declarations(text: &str) -> Vec<GoDeclaration<'_>> {
    let (tokens, mut found) = (tokens(text), Vec::new());
    for statement in statements(&tokens) {
        let (keyword, lines) = match statement {
            ["func", name, "(", ")", "{", body @ .., "}"] => {
                found.push(GoDeclaration { keyword: "func", name, value: body.to_vec() });
                continue;
            }
            [keyword @ ("var" | "const"), "(", lines @ .., ")"] => (keyword, statements(lines)),
            [keyword @ ("var" | "const"), line @ ..] => (keyword, vec![line]),
            _ => continue,
        };
        for line in lines {
            let sides = split(line, "=");
            let values = sides.get(1).map(|side| split(side, ",")).unwrap_or_default();
            for (at, name) in split(sides[0], ",").iter().filter_map(|it| it.first()).enumerate() {
                // One call may give several their values.
                let value = values.get(at).or(values.first()).map_or(Vec::new(), |it| it.to_vec());
                found.push(GoDeclaration { keyword, name, value });
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = "package main\r\n// var a = 1\r\nvar b, c string = \"x\\\";\", f(1,\n2) /* ;\n*/ const (\n\td = `\nvar e`\n\tg\n)\n\
        func init() { var h = '\\''; b = d +\n\"y\" }\nvar i, j = k()";

    #[test]
    fn fuzz_declarations_are_found_at_the_top_only() {
        let shown = |it: GoDeclaration| format!("{} {} {}", it.keyword, it.name, it.value.concat());
        assert_eq!(
            Vec::from_iter(declarations(SOURCE).into_iter().map(shown)),
            [
                "var b \"x\\\";\"",
                "var c f(1,2)",
                "const d `\nvar e`",
                "const g ",
                "func init varh='\\'';b=d+\"y\"",
                "var i k()",
                "var j k()"
            ]
        );
        crate::support::fuzz::text(&[SOURCE], |text| {
            assert!(declarations(text).iter().all(|it| it.name == ";" || text.contains(it.name)));
        });
    }
}
