"""Every constant of the answer model that was chosen by measurement or by judgement."""

# The spot check.
SPOT_CHECK = 100
LEAST_FOR_RATE = 30
CONFIDENCE = 0.95

# The kernel. Its width is a share of the mean squared distance between rows.
KERNEL_WIDTH = 1.0
LEAST_LANDMARKS = 256
MOST_LANDMARKS = 1024
MOST_CELLS = 40_000_000
RIDGE = 0.5

# Candidates.
ADDED_CLASSES = 3
LEAST_PROBABILITY = 1e-4
OPINION_FLOOR = 0.01
ERROR_WITHOUT_SIGNAL = 0.05

# Standard deviations of the stack's priors.
SD_OPINION = 0.3
SD_GIVEN = 1.0
SD_KERNEL = 3.0
SD_CLASS = 0.5
SD_PAIR = 0.7
SD_CHOSEN = 10.0
# The priors have half their variance at this many answers, so that one or two move little.
HALF_TRUST = 10
# The share of answers that are taken for slips when learning about other rows.
SLIPS = 0.02
# Answers with more corrections than this among them were picked for being wrong.
MOSTLY_CORRECTIONS = 0.9

# Questions.
NEEDS_REVIEW = 0.25
POOL = 2000
SPREAD = 0.5
