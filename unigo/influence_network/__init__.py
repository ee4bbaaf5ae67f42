"""Influence and selection, read off a panel by a network that learned from simulated societies."""
