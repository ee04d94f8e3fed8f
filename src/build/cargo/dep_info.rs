//! The list that rustc writes of the files and variables that it read.

#[derive(Default)]
pub struct DepInfo {
    /// Absolute, or from the folder that rustc ran in.
    pub files: Vec<String>,
    /// Each with its value, which is empty if it had none.
    pub variables: Vec<(String, String)>,
}

impl DepInfo {
    pub fn parse(text: &str) -> Self {
        let mut info = Self::default();
        for line in text.lines() {
            if let Some(variable) = line.strip_prefix("# env-dep:") {
                let (name, value) = variable.split_once('=').unwrap_or((variable, ""));
                info.variables.push((name.into(), value.replace("\\\\", "\\")));
            } else if let Some(file) = line.strip_suffix(':') {
                // After the rules, each file has an empty one of its own.
                info.files.push(file.replace("\\ ", " "));
            }
        }
        info
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_files_and_variables_are_read() {
        let text = "/t/a.d: src/main.rs /s/a\\ b.rs\n\nsrc/main.rs:\n/s/a\\ b.rs:\n\n# env-dep:A=b:\n# env-dep:C\n";
        let info = DepInfo::parse(text);
        assert_eq!(info.files, ["src/main.rs", "/s/a b.rs"]);
        assert_eq!(info.variables, [("A".into(), "b:".into()), ("C".into(), String::new())]);
        crate::support::fuzz::text(&[text], |text| {
            let info = DepInfo::parse(text);
            assert!(info.files.len() + info.variables.len() <= text.lines().count());
        });
    }
}
