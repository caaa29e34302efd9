"""The parts of the `stream` command, which the Spark jobs run."""
