"""How a panel is split, and how forecasts of it are scored."""
