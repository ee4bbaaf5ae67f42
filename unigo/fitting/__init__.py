"""What `fit` hands over: influence and selection, what-ifs, and whom to reach."""
