"""A Label Studio of one's own, on loopback, for `up`, the demo and the tests."""

import os
import secrets
import sys
from contextlib import suppress
from pathlib import Path

import httpx
from popcat_backend.commands.processes import Child, free_port

from popcat.errors import PopcatError

# Where the Makefile installs it: beside the environment that this runs in.
PROGRAM = Path(sys.prefix).parent / ".venv-label-studio" / "bin" / "label-studio"
USER = "you@example.com"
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
    """The password and the token take effect only in a new `folder`. Without them, random ones are made."""

    def __init__(
        self, program: Path, folder: Path, port: int = 0, *, password: str = "", token: str = "", **variables: str
    ) -> None:
        if not program.is_file():
            raise PopcatError(f"Label Studio is not at {program}. Run `make run`, or give --label-studio.")
        port = free_port(port)
        self.url = f"http://127.0.0.1:{port}"
        self.password, self.token = password or secrets.token_hex(8), token or secrets.token_hex(20)
        folder.mkdir(parents=True, exist_ok=True)
        account = {
            "LABEL_STUDIO_USERNAME": USER,
            "LABEL_STUDIO_PASSWORD": self.password,
            "LABEL_STUDIO_USER_TOKEN": self.token,
        }
        env = environment_for(folder) | account | variables
        options = ["--no-browser", "--enable-legacy-api-token", "--internal-host", "127.0.0.1"]
        command = [str(program), "start", *options, "--port", str(port), "--host", self.url]
        super().__init__("Label Studio", command, env, (folder / "log.txt").open("w"))

    def wait(self) -> None:
        self.wait_until(lambda: answers(f"{self.url}/health"), 400)
