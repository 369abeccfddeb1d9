"""What every operation shares: checks, blocks, threads, sampling and compilation."""
