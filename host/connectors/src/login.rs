//! A database's `url` and `password`. No message shows the URL, since it may hold a password.

use percent_encoding::percent_decode_str;
use url::Url;

use crate::Config;

pub struct Login {
    pub scheme: String,
    pub host: String,
    pub port: u16,
    pub user: Option<String>,
    pub password: Option<String>,
    /// The path, without its slash.
    pub database: Option<String>,
    pub parameters: Vec<(String, String)>,
}

impl Login {
    pub fn configure(config: &mut Config<'_>, schemes: &[&str], port: u16, example: &'static str) -> Option<Self> {
        let (url, password) = (config.required_text("url", example), config.text("password"));
        let Some(login) = Self::parse(url?.trim(), port).filter(|login| schemes.contains(&login.scheme.as_str()))
        else {
            let message = format!(
                "`url` must name one host, as in `{example}`; a password with signs such as `/`, `#` or `?` goes in \
                 `password`"
            );
            config.problem(&["url"], message);
            return None;
        };
        config.host(&["url"], &login.host, login.port);
        Some(Self { password: password.or(login.password), ..login })
    }

    fn parse(text: &str, default_port: u16) -> Option<Self> {
        // An `@` after the host means that a password has been taken for the port and the path.
        let url = Url::parse(text).ok().filter(|url| !url[url::Position::BeforePath..].contains('@'))?;
        let decode = |text: &str| Some(percent_decode_str(text).decode_utf8_lossy().into_owned());
        let given = |text: &str| decode(text).filter(|text| !text.is_empty());
        let (host, _) = arashi_outbound::split_host_port(url.host_str()?, default_port)?;
        Some(Self {
            scheme: url.scheme().to_owned(),
            host,
            port: url.port().unwrap_or(default_port),
            user: given(url.username()),
            password: url.password().and_then(given),
            database: given(url.path().trim_start_matches('/')),
            parameters: url.query_pairs().into_owned().collect(),
        })
    }

    pub fn address(&self) -> String {
        let Self { host, port, .. } = self;
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_part_of_a_password_is_taken_for_anything_else() {
        let login = Login::parse("postgres://me:p%2Fa@ss@[::1]/my%20db?sslmode=require", 5432).unwrap();
        assert_eq!((login.address(), login.password.unwrap()), ("[::1]:5432".into(), "p/a@ss".into()));
        assert_eq!((login.user.unwrap(), login.database.unwrap()), ("me".into(), "my db".into()));
        for url in ["x://me:12/34@db", "x://me:12#34@db", "x://me:12?34@db", "x://me:a/b@db", "x://a,b/db", "x:///db"] {
            assert!(Login::parse(url, 1).is_none(), "{url}");
        }
    }
}
