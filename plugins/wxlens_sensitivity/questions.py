"""The headings under which reports show the diagnostics."""

DEPENDENCE = "What does the forecast depend on?"
IMPACT = "Which data help the forecast?"
