"""Work on stored coils: scoring, tuning, reports and benchmarks."""
