"""Reading users' log files."""
