"""The panel: opinions over time, and the ties between those who hold them."""
