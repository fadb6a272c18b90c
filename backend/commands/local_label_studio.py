"""A Label Studio of one's own, on loopback, for the demo and the tests."""

import os
import secrets
from contextlib import suppress
from pathlib import Path

import httpx
from popcat_backend.commands.processes import Child, free_port

from popcat.errors import PopcatError

USER = "demo@example.com"
_QUIET = {
    "COLLECT_ANALYTICS": "false",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
    "LATEST_VERSION_CHECK": "false",
    "FEATURE_FLAGS_OFFLINE": "true",
}
_LOCAL_BACKEND = {"ML_BLOCK_LOCAL_IP": "false", "SSRF_PROTECTION_ENABLED": "false"}


def answers(url: str) -> bool:
    with suppress(httpx.HTTPError):
        return httpx.get(url, timeout=5, trust_env=False).status_code < 500
    return False


def environment_for(folder: Path) -> dict[str, str]:
    # Label Studio reads these names too, and would take the backend's values for its own.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("LABEL_STUDIO_", "REDIS_"))}
    return inherited | _QUIET | _LOCAL_BACKEND | {"LABEL_STUDIO_BASE_DATA_DIR": str(folder.absolute())}


class LocalLabelStudio(Child):
    """`folder` should be new: the password and the token are made for it."""

    def __init__(self, program: Path, folder: Path, port: int = 0, **variables: str) -> None:
        if not program.is_file():
            raise PopcatError(f"Label Studio is not at {program}. Run `make demo`, or give --label-studio.")
        port = free_port(port)
        self.url, self.password, self.token = f"http://127.0.0.1:{port}", secrets.token_hex(8), secrets.token_hex(20)
        folder.mkdir(parents=True, exist_ok=True)
        account = {
            "LABEL_STUDIO_USERNAME": USER,
            "LABEL_STUDIO_PASSWORD": self.password,
            "LABEL_STUDIO_USER_TOKEN": self.token,
        }
        env = environment_for(folder) | account | variables
        options = [
            "--no-browser",
            "--internal-host",
            "127.0.0.1",
            "--port",
            str(port),
            "--host",
            self.url,
            "--enable-legacy-api-token",
        ]
        super().__init__("Label Studio", [str(program), "start", *options], env, (folder / "log.txt").open("a"))

    def wait(self) -> None:
        self.wait_until(lambda: answers(f"{self.url}/health"), 400)
