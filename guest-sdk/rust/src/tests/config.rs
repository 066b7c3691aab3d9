use serde::Deserialize;

use crate::config::parse;

#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
struct Config {
    max_words: u8,
    rules: Option<Vec<Rule>>,
}

#[derive(Debug, Deserialize, PartialEq)]
struct Rule {
    word: String,
}

#[test]
fn a_config_that_fits_is_read() {
    let rules = Some(vec![Rule { word: "a".into() }]);
    assert_eq!(parse(r#"{"max-words": 3, "rules": [{"word": "a"}]}"#), Ok(Config { max_words: 3, rules }));
}

#[test]
fn errors_name_the_key() {
    for (json, expected) in [
        ("{}", "missing field `max-words`"),
        (r#"{"max_words": 3}"#, "unknown key `max_words`; the keys are `max-words`, `rules`"),
        (r#"{"max-words": 300}"#, "key `max-words`: invalid value: integer `300`, expected u8"),
        (
            r#"{"max-words": 3, "rules": [{"word": 1}]}"#,
            "key `rules[0].word`: invalid type: integer `1`, expected a string",
        ),
        (r#"{"max-words": 3, "rules": [{"word": "a", "size": 1}]}"#, "unknown key `rules[0].size`"),
    ] {
        assert_eq!(parse::<Config>(json).unwrap_err().message(), expected);
    }
}
