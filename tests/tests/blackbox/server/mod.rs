//! `arashi serve`, and the commands that use it.
