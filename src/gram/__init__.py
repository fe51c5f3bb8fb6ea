"""GRAM: weight-shared recursive operators for constraint problems, with their training and decoders."""

lazy from gram.api import Answer, solve
lazy from gram.problems.problem import Problem

__all__ = ["Answer", "Problem", "solve"]
