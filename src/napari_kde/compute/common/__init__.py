"""What several jobs share: noise estimation, smoothing, mode seeking and labels."""
