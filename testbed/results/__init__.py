"""What a run's spool says, while the run goes on and once it has ended."""
