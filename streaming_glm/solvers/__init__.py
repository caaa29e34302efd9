"""From summaries to coefficients. This code runs on the driver and knows no engine."""
