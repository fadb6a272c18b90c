"""How a job can end early. An `InputError` is the remaining way: it is reported, and not tried again."""

from popcat.errors import PopcatError


class Unavailable(PopcatError):
    """Label Studio is down or refuses the token. The job waits for as long as that lasts."""


class DownloadFailed(PopcatError):
    """A video's server failed in a way that may pass."""


class Gone(PopcatError):
    """The task or project was deleted, or is not connected to this backend."""


class Stopped(PopcatError):
    """The job was cancelled, or a newer submit has replaced it."""
