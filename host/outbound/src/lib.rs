//! Connections to other hosts, held to what was granted.
