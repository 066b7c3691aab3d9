//! `arashi completions`.

use clap::{Args, Command, CommandFactory};
use clap_complete::Shell;

use crate::{
    arguments::Arguments,
    exit::{Exit, Failure},
    terminal,
};

#[derive(Args)]
#[command(after_help = "\
Examples:
  source <(arashi completions bash)
  arashi completions zsh > ~/.zfunc/_arashi
  arashi completions fish > ~/.config/fish/completions/arashi.fish")]
pub struct Completions {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn completions(arguments: &Completions) -> Result<Exit, Failure> {
    let all = Arguments::command();
    // The generators would offer hidden commands too.
    let mut shown = Command::new("arashi")
        .version(env!("CARGO_PKG_VERSION"))
        .args(all.get_arguments())
        .subcommands(all.get_subcommands().filter(|command| !command.is_hide_set()));
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut shown, "arashi", &mut script);
    terminal::print_own(&String::from_utf8_lossy(&script))?;
    Ok(Exit::Done)
}
