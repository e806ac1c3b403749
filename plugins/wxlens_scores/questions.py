"""The headings under which reports show the scores."""

ACCURACY = "How large are the errors?"
SKILL = "How much better is it than the baseline?"
DISPERSION = "Does the spread match the error?"
PROBABILITIES = "How good are the probabilities of events?"
EVENTS = "Are events forecast where they happen?"
SHARPNESS = "Are the fields blurred?"
