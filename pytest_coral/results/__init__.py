"""Results, and what is computed from them: gates, statistics and history."""
