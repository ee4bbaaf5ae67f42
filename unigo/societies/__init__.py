"""The simulator of societies: training panels for both networks, each with the truth beside it."""
