"""The exceptions, whose messages are those of the command."""


class Error(Exception):
    """The input is bad, or a check has failed."""


class UsageError(Error, ValueError):
    """An argument has a value that its option does not take."""


class CouldNotCompare(Error):
    """Two models could not be compared, which shows neither that they agree nor that they differ."""
