"""The headings under which reports show the metrics."""

BIAS = "Is the forecast climate too cold or too warm?"
LAG = "Which year's climate is forecast?"
TAILS = "Are the extremes as strong as they should be?"
CAUSES = "Does the bias follow the training and the warming?"
