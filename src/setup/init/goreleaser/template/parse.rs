//! Parses Go's `text/template`: text, pipelines, variables, `if` and `with`.

use anyhow::{Context, Result, bail, ensure};

const MOST_DEPTH: usize = 32;
const MOST_ARGUMENTS: usize = 64;
const MOST_BYTES: usize = 16 << 10;

#[derive(Clone, Debug)]
pub enum TemplatePart {
    Text(String),
    Print(Expr),
    /// `$name := value`.
    Assign(String, Expr),
    /// `if`, or `with`, which also makes the condition's value the dot.
    Branch {
        with: bool,
        condition: Expr,
        then: Vec<TemplatePart>,
        otherwise: Vec<TemplatePart>,
    },
}

#[derive(Clone, Debug)]
pub enum Expr {
    Literal(String),
    /// `.`, `.Env.HOME` or `$name`, as written.
    Field(String),
    /// A function, or a method such as `.Now.Format`.
    Call(String, Vec<Expr>),
}

#[derive(Debug, PartialEq)]
enum Token {
    Text(String),
    Word(String),
    Quoted(String),
    Mark(char),
    /// The `}}` of an action.
    Close,
}

pub fn parse(source: &str) -> Result<Vec<TemplatePart>> {
    ensure!(source.len() <= MOST_BYTES, "the template is over the limit of 16 KiB");
    let mut tokens = lex(source)?;
    tokens.reverse();
    let mut parser = Parser { tokens, depth: 0 };
    let parts = parser.parts()?;
    ensure!(parser.tokens.is_empty(), "the template has an `end` or `else` too many");
    Ok(parts)
}

fn lex(mut rest: &str) -> Result<Vec<Token>> {
    let mut tokens = Vec::new();
    while let Some((text, action)) = rest.split_once("{{") {
        let trimmed = action.strip_prefix('-').filter(|a| a.starts_with(char::is_whitespace));
        tokens.push(Token::Text(if trimmed.is_some() { text.trim_end() } else { text }.into()));
        rest = lex_action(trimmed.unwrap_or(action), &mut tokens)?;
    }
    tokens.push(Token::Text(rest.into()));
    tokens.retain(|token| *token != Token::Text(String::new()));
    Ok(tokens)
}

/// Reads up to and including `}}`, and returns what follows.
fn lex_action<'a>(mut rest: &'a str, tokens: &mut Vec<Token>) -> Result<&'a str> {
    const UNCLOSED: &str = "the template has an unclosed `{{`, quote or comment";
    let start = tokens.len();
    loop {
        rest = rest.trim_start();
        let closed = rest.strip_prefix("-}}").map(str::trim_start).or(rest.strip_prefix("}}"));
        if let Some(after) = closed {
            tokens.extend((tokens.len() > start).then_some(Token::Close));
            return Ok(after);
        }
        if let Some(comment) = rest.strip_prefix("/*") {
            rest = comment.split_once("*/").context(UNCLOSED)?.1;
            continue;
        }
        let (token, length) = match rest.chars().next().context(UNCLOSED)? {
            mark @ ('(' | ')' | '|') => (Token::Mark(mark), 1),
            '`' => {
                let (text, _) = rest[1..].split_once('`').context(UNCLOSED)?;
                (Token::Quoted(text.into()), text.len() + 2)
            }
            '"' => {
                let mut strings = serde_json::Deserializer::from_str(rest).into_iter();
                let text = strings.next().and_then(Result::ok).context(UNCLOSED)?;
                (Token::Quoted(text), strings.byte_offset())
            }
            _ if rest.starts_with(":=") => (Token::Mark('='), 2),
            other => {
                let in_word = |c: char| c.is_alphanumeric() || "_.$".contains(c);
                let length = rest.find(|c| !in_word(c)).unwrap_or(rest.len());
                ensure!(length > 0, "`{other}` in a template has no counterpart");
                (Token::Word(rest[..length].into()), length)
            }
        };
        tokens.push(token);
        rest = &rest[length..];
    }
}

struct Parser {
    /// The next token is the last.
    tokens: Vec<Token>,
    depth: usize,
}

impl Parser {
    fn take(&mut self, token: Token) -> bool {
        self.tokens.pop_if(|next| *next == token).is_some()
    }

    fn word(&mut self, word: &str) -> bool {
        self.take(Token::Word(word.into()))
    }

    fn close(&mut self) -> Result<()> {
        ensure!(self.take(Token::Close), "the template is malformed");
        Ok(())
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        ensure!(self.depth < MOST_DEPTH, "the template is nested over {MOST_DEPTH} deep");
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// Reads up to an `else`, an `end`, or the last token.
    fn parts(&mut self) -> Result<Vec<TemplatePart>> {
        let mut parts = Vec::new();
        loop {
            let part = match self.tokens.as_slice() {
                [] => return Ok(parts),
                [.., Token::Word(word)] if word == "else" || word == "end" => return Ok(parts),
                [.., Token::Word(word)] if word == "if" || word == "with" => self.branch()?,
                [.., Token::Text(text)] => {
                    let part = TemplatePart::Text(text.clone());
                    self.tokens.pop();
                    part
                }
                [.., Token::Mark('='), Token::Word(name)] => {
                    let name = name.clone();
                    self.tokens.truncate(self.tokens.len() - 2);
                    TemplatePart::Assign(name, self.action()?)
                }
                _ => TemplatePart::Print(self.action()?),
            };
            parts.push(part);
        }
    }

    fn action(&mut self) -> Result<Expr> {
        let expr = self.pipeline()?;
        self.close().map(|()| expr)
    }

    fn branch(&mut self) -> Result<TemplatePart> {
        let with = self.tokens.pop() == Some(Token::Word("with".into()));
        let (condition, then) = (self.action()?, self.nested(Self::parts)?);
        let mut otherwise = Vec::new();
        if self.word("else") {
            if matches!(self.tokens.last(), Some(Token::Word(w)) if w == "if" || w == "with") {
                // The chain shares one `end`.
                let otherwise = vec![self.nested(Self::branch)?];
                return Ok(TemplatePart::Branch { with, condition, then, otherwise });
            }
            self.close()?;
            otherwise = self.nested(Self::parts)?;
        }
        ensure!(self.word("end"), "the template lacks an `end`");
        self.close().map(|()| TemplatePart::Branch { with, condition, then, otherwise })
    }

    fn pipeline(&mut self) -> Result<Expr> {
        let mut value = self.command(None)?;
        for _ in 0..MOST_DEPTH {
            if !self.take(Token::Mark('|')) {
                break;
            }
            value = self.command(Some(value))?;
        }
        Ok(value)
    }

    /// A value, or a call; `piped` becomes its last argument.
    fn command(&mut self, piped: Option<Expr>) -> Result<Expr> {
        let first = self.operand()?;
        let mut args = Vec::new();
        while matches!(
            self.tokens.last(),
            Some(Token::Word(_) | Token::Quoted(_) | Token::Mark('('))
        ) {
            ensure!(
                args.len() < MOST_ARGUMENTS,
                "a call is over the limit of {MOST_ARGUMENTS} arguments"
            );
            args.push(self.operand()?);
        }
        args.extend(piped);
        match first {
            first if args.is_empty() => Ok(first),
            Expr::Field(name) => Ok(Expr::Call(name, args)),
            Expr::Call(name, own) if own.is_empty() => Ok(Expr::Call(name, args)),
            _ => bail!("the template is malformed"),
        }
    }

    fn operand(&mut self) -> Result<Expr> {
        Ok(match self.tokens.pop() {
            Some(Token::Quoted(text)) => Expr::Literal(text),
            Some(Token::Word(word)) if word.starts_with(['.', '$']) => Expr::Field(word),
            Some(Token::Word(word)) if word.parse::<u64>().is_ok() => Expr::Literal(word),
            Some(Token::Word(word)) if ["range", "define", "block"].contains(&&*word) => {
                bail!("`{word}` in a template has no counterpart")
            }
            Some(Token::Word(word)) => Expr::Call(word, Vec::new()),
            Some(Token::Mark('(')) => {
                let inner = self.nested(Self::pipeline)?;
                ensure!(self.take(Token::Mark(')')), "the template lacks a `)`");
                inner
            }
            _ => bail!("the template is malformed"),
        })
    }
}
