"""One HTML page about many runs: what they logged, its statistics, charts, tables and clips."""
