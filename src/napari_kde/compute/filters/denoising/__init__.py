"""Denoising by density estimation in patch space. `denoise.py` has the outline."""
