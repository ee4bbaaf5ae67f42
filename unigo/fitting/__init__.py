"""The rule fitted to posts."""
