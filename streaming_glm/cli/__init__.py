"""The `streaming-glm` command, and the options that it shares with the jobs."""
