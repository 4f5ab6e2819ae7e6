"""Every constant of the estimator that was chosen by measurement or by judgement."""

# Warnings.
WEAK_CONFUSION = 0.15
FEW_ROWS = 200
FEW_ROWS_IN_CLASS = 10
# The features must predict the labels better than class frequencies do, by this over all rows.
SIGNAL_NATS = 4
