"""Programs that run as a task's own process."""
