"""Scaling, denoising and dynamics."""
