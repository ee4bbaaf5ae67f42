"""The rule as a state-space model: its Kalman filter, its likelihood, and its futures."""
