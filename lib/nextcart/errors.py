"""The failures that users are told about in a sentence, with no stack trace."""


class NextcartError(Exception):
    """Something outside the input is wrong: Java, the jars, the store, the cluster."""

    exit_status = 1


class InputError(NextcartError):
    """The log, the settings or a path cannot be used as given."""

    exit_status = 2


class NotPublishedError(NextcartError):
    """A model was trained, failed its check, and was not put in use."""

    exit_status = 3
