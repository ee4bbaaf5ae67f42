"""What the experiments of several notebooks share. Each experiment itself is in its notebook."""
