"""Writes the cases afresh."""

from . import attention, contrib, estimators, ml
from .case import write_suite

write_suite("ml", [*estimators.cases(), *ml.cases()])
write_suite("contrib", [*contrib.cases(), *attention.cases()])
