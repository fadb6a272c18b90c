"""One log format for every process. Requests are not logged: an address may hold a signature."""

import logging


def configure_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(
        logging.Formatter("%(asctime)s %(levelname)s %(context)s %(message)s", defaults={"context": "-"})
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    for name in ("popcat", "popcat_backend"):
        logging.getLogger(name).setLevel(logging.INFO)
