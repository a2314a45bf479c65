"""Predict a measured property from process variables."""
