"""The pretrained forecaster: simulated societies, their features, the network and its lessons."""
