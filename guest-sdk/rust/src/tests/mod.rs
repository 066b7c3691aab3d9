//! Drives exports as the host would.
