"""State that the host keeps for each key."""
