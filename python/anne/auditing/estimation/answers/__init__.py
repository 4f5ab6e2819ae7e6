"""Learning from answers: labels that a person checked. docs/answers.md gives the method."""

from anne.auditing.estimation.answers.constants import SPOT_CHECK
from anne.auditing.estimation.answers.model import Answered, AnswerModel

__all__ = ["SPOT_CHECK", "AnswerModel", "Answered"]
