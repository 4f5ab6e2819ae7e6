"""Every constant that shapes the estimate. Limits on time and memory sit beside their code.

They were chosen on the tuning families of `bench/label_errors/families.py`, and on no others.
"""

# Opinions.
FOLDS = 5
# The folds are drawn several times and averaged, for as long as that takes in this many rows. A
# smaller set than the least is too rough to repay the time.
ROWS_OVER_DRAWS, MOST_DRAWS, LEAST_ROWS_FOR_DRAWS = 12_000, 5, 400
NEIGHBOURS = 32
# Direction alone loses one dimension, which matters only among this few.
FEW_DIMENSIONS = 32
LOGISTIC_RIDGE = 0.15
# The discriminant's covariance is shrunk by this, and by more for each dimension per row.
SHRINKAGE, SHRINKAGE_PER_DIMENSION = 0.2, 8
TREE_DEPTH, TREE_ROUNDS = 4, 100

# Mistakes. Sharp opinions with many mistakes fit about as well as soft ones with few, so the sum of
# the opinions' weights is pulled to SHARPNESS: each comes roughly calibrated, and they overlap.
SHARPNESS = 1.3
# Regularisation makes the opinions softer among few rows: by half at this many, if wide.
SOFTENING_ROWS = 100
# In nats per row, for a sum that is off by 1. The freer a model, the less likelihood can settle it.
LOOSE_PULL, FIRM_PULL = 0.003, 0.3
# The most, and the spread of a half-normal prior below it. At 1 a labeller would merely sample from
# the model, and any label could be called a mistake.
MAX_RESEMBLANCE, RESEMBLANCE_SPREAD = 0.35, 0.1

# Averaging. No explanation is exactly true, so evidence for one counts as at most this many rows.
ROWS_OF_EVIDENCE = 1000
# The share of rows, surest first, in which a label that disagrees is taken to be a mistake.
SURE_SHARE = 0.4
# In nats per row. A model that learns from fewer labels predicts this much worse without fault.
SELECTIVE_ALLOWANCE = 0.03
# Most real mistakes follow a pattern. This prior fades as the rows grow able to show it.
HUMAN_LOG_ODDS = 3
# In nats, for accusing e times as many labels.
ACCUSATION_COST = 3
# Error probabilities shrink where the features tell less than this share of the labels' entropy.
FULL_SEPARATION = 0.3

# Hidden mistakes. A good model disagrees with up to this share of clean labels.
USUAL_DISAGREEMENT = 0.05
# Random mistakes that make up this share of the disagreement count against hidden ones.
RANDOM_SHARE = 0.2
# The weight of hidden mistakes in the average, which no evidence can change.
HIDDEN_WEIGHT = 0.15

# Review: how fast the threshold falls with unexplained disagreement, and how far.
REVIEW_EXPONENT, LEAST_REVIEWED = 2.5, 0.05

# Warnings. To count as a signal, the features must predict the labels better than class frequencies
# do, by this over all rows.
SIGNAL_NATS = 5
FEW_ROWS, FEW_ROWS_IN_CLASS = 200, 10
