"""Forms, the job runner and plots. A widget holds no algorithm and no default."""
