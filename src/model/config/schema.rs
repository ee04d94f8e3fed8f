//! The JSON Schema of release.yaml, for editors.

use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::{Transform, transform_subschemas};
use serde_json::{Value, json};

use super::Config;

pub fn schema() -> Schema {
    let settings = SchemaSettings::draft07().with_transform(AsRead);
    let mut schema = settings.into_generator().into_root_schema_for::<Config>();
    schema.insert("title".into(), "release.yaml".into());
    // A file that extends another, or is extended, may leave out either key.
    schema.remove("required");
    schema
}

/// Makes the schema agree with the YAML reader: no unknown keys, a number as text, and one value
/// for a list of one.
#[derive(Clone)]
struct AsRead;

impl Transform for AsRead {
    fn transform(&mut self, schema: &mut Schema) {
        transform_subschemas(self, schema);
        schema.remove("default");
        let Some(types) = schema.get("type").cloned() else { return };
        let mut types = types.as_array().cloned().unwrap_or_else(|| vec![types]);
        if schema.get("properties").is_some() {
            schema.insert("additionalProperties".into(), false.into());
            schema.insert("patternProperties".into(), json!({ "^x-": {} }));
        }
        if types.contains(&"string".into()) && schema.get("enum").or(schema.get("const")).is_none()
        {
            types.extend(["number".into(), "boolean".into()]);
            schema.insert("type".into(), Value::Array(types));
        } else if let Some(item) = schema.remove("items") {
            schema.remove("type");
            schema.insert("anyOf".into(), json!([{ "type": types, "items": item }, item]));
        }
    }
}
