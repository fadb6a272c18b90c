"""The errors that reach a user as one line, with no traceback."""


class PopcatError(Exception):
    """A failure whose message names the cause and, where there is one, the remedy."""


class InputError(PopcatError):
    """The video, the boxes or the settings are at fault, so trying again will not help."""


class WeightsError(PopcatError):
    """Pretrained weights could not be downloaded. This may pass."""
