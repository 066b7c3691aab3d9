//! The product as its users meet it: every test here runs the `arashi` binary. One module for each topic.
