"""Chips, small Boolean circuits that classify rows of a table, as a scikit-learn estimator."""

from ._library import ChipError
from .classifier import ChipClassifier, UnseenCategoryWarning

__all__ = ["ChipClassifier", "ChipError", "UnseenCategoryWarning"]
