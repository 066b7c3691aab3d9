//! A JSON Schema of the topology file, made from the keys that the reader goes by.

use serde_json::{Map, Value, json};

use super::{
    keys::{Described, Key, STEPS, Shape, TOPOLOGY},
    reader::MAX_NAME_BYTES,
};

/// In draft 7, which editors know best. It checks keys and the form of values, and [`crate::check`] the rest.
pub fn schema() -> Value {
    let mut definitions = Definitions::default();
    let mut schema = json!({ "$schema": "http://json-schema.org/draft-07/schema#", "title": "Arashi topology" });
    if let (Value::Object(schema), Value::Object(top)) = (&mut schema, definitions.mapping(&TOPOLOGY)) {
        schema.extend(top);
        schema.insert("definitions".into(), definitions.0.into());
    }
    schema
}

#[derive(Default)]
struct Definitions(Map<String, Value>);

impl Definitions {
    fn shape(&mut self, shape: Shape) -> Value {
        match shape {
            Shape::Nothing => json!({ "type": "null" }),
            // The reader takes any scalar as text.
            Shape::Text => json!({ "type": ["string", "number", "boolean"], "minLength": 1 }),
            Shape::Name => self.or_placeholder(json!({ "type": ["string", "integer", "boolean"], "pattern": name() })),
            Shape::Count(range) => self.or_placeholder(json!({
                "type": ["integer", "string"], "minimum": range.start(), "maximum": range.end(), "pattern": "^[0-9]+$",
            })),
            // Only zero needs no unit.
            Shape::Duration => self.or_placeholder(json!({
                "type": ["string", "integer"], "minimum": 0, "maximum": 0,
                "pattern": "^(0|([0-9]+(\\.[0-9]+)? *[A-Za-zµ]+ *)+)$", "examples": ["500ms", "30s", "5m"],
            })),
            Shape::Size => self.or_placeholder(json!({
                "type": ["string", "integer"], "minimum": 1,
                "pattern": "^[0-9]+(\\.[0-9]+)? *([KkMmGgTt][Ii]?)?[Bb]?$", "examples": ["64KiB", "32MiB", "1GiB"],
            })),
            Shape::Choice(choices) => {
                let numbers = choices().into_iter().filter_map(|choice| choice.parse::<u64>().ok().map(Value::from));
                self.or_placeholder(
                    json!({ "enum": numbers.chain(choices().into_iter().map(Value::from)).collect::<Value>() }),
                )
            }
            Shape::Config => json!({ "type": ["object", "null"] }),
            Shape::Mapping(keys) => {
                let definition = self.mapping(keys);
                let title = keys.of.split_once(' ').map_or(keys.of, |(_article, rest)| rest);
                self.define(&title.replace(['`', '\''], "").replace(' ', "-"), definition)
            }
            Shape::Named(value) => json!({
                "type": ["object", "null"],
                "propertyNames": { "pattern": name() },
                "additionalProperties": self.shape(*value),
            }),
            Shape::Pairs => json!({ "type": "object", "additionalProperties": self.shape(Shape::Text) }),
            Shape::List(entry) => self.list(*entry, 0),
            Shape::NonemptyList(entry) => self.list(*entry, 1),
            Shape::Either(one, other) => json!({ "anyOf": [self.shape(*one), self.shape(*other)] }),
            Shape::Step(beside) => self.step(beside),
        }
    }

    fn mapping(&mut self, keys: &Described) -> Value {
        json!({
            "type": "object",
            "properties": self.properties(keys.required.iter().chain(keys.optional)),
            "required": keys.required.iter().map(|key| key.name).collect::<Value>(),
            "additionalProperties": false,
        })
    }

    fn properties<'k>(&mut self, keys: impl Iterator<Item = &'k Key>) -> Value {
        let property = |key: &Key| {
            let shape = self.shape(key.shape);
            // Draft 7 ignores whatever stands beside a reference.
            let mut property = if shape.get("$ref").is_some() { json!({ "allOf": [shape] }) } else { shape };
            property["description"] = key.about.into();
            (key.name, property)
        };
        keys.map(property).collect()
    }

    /// A lone entry needs no brackets.
    fn list(&mut self, entry: Shape, least: usize) -> Value {
        let entry = self.shape(entry);
        json!({ "anyOf": [{ "type": "array", "items": entry, "minItems": least }, entry] })
    }

    fn step(&mut self, beside: &[Key]) -> Value {
        let bare = STEPS.iter().filter(|step| matches!(step.shape, Shape::Nothing)).map(|step| step.name);
        let with_value = json!({
            "type": "object",
            "properties": self.properties(STEPS.iter().chain(beside)),
            "additionalProperties": false,
            "oneOf": STEPS.map(|step| json!({ "required": [step.name] })),
        });
        let definition =
            json!({ "anyOf": [with_value, self.or_placeholder(json!({ "enum": bare.collect::<Value>() }))] });
        let beside: Vec<_> = beside.iter().map(|key| key.name).collect();
        self.define(&format!("step-with-{}", beside.join("-and-")), definition)
    }

    fn or_placeholder(&mut self, value: Value) -> Value {
        let placeholder = json!({ "type": "string", "pattern": "\\$\\{[^}]+\\}" });
        json!({ "anyOf": [value, self.define("placeholder", placeholder)] })
    }

    fn define(&mut self, name: &str, definition: Value) -> Value {
        self.0.insert(name.to_owned(), definition);
        json!({ "$ref": format!("#/definitions/{name}") })
    }
}

fn name() -> String {
    format!("^[A-Za-z0-9][A-Za-z0-9_-]{{0,{}}}$", MAX_NAME_BYTES - 1)
}
