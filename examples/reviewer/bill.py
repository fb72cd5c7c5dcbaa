"""Splits a restaurant bill. It has bugs on purpose, for the reviewer to find."""


def with_tip(cents, percent):
    """Return the amount with the tip added, in whole cents."""
    return cents + cents * percent / 100


def split(cents, people):
    """Return what each person pays."""
    return [cents // people] * people
