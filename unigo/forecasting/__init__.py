"""Forecasters, the distribution that they describe, and the forecast that users get."""
