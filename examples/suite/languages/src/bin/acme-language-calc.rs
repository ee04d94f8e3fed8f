//! A language host for sums of products: `2 + 3 * 4`.

fn main() -> std::process::ExitCode {
    acme_plugin::main("acme-language-calc", |args| {
        let number = |text: &str| {
            text.trim().parse::<f64>().map_err(|_| format!("`{text}` is not a number"))
        };
        let product = |term: &str| term.split('*').map(number).product::<Result<f64, _>>();
        Ok(args.join(" ").split('+').map(product).sum::<Result<f64, _>>()?.to_string())
    })
}
