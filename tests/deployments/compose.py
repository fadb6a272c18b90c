"""The Compose file's services as local processes, each in a network namespace with the hosts that Docker would give it.

Compose's client resolves the file. What stands in for the images is this machine's POPCat, Label Studio and Redis.
"""

import json
import os
import re
import secrets
import shutil
import subprocess
from contextlib import ExitStack

import pytest
from huggingface_hub import constants
from popcat_backend.commands.processes import Child

from tests.backend.label_studio import BYTECODE, PROGRAM, copy_empty_database
from tests.clips import BIN, ROOT

DOCKERFILE = (ROOT / "Dockerfile").read_text()
# The program that each image runs when the file names none.
IMAGE_COMMANDS = {"heartexlabs/label-studio": [str(PROGRAM), "--no-browser"]}
BUILT_COMMAND = json.loads(re.search(r"^CMD (.*)", DOCKERFILE, re.MULTILINE)[1])
WITH_HOSTS = 'mount --bind "$0" /etc/hosts && mount --bind /dev/null /etc/resolv.conf && exec "$@"'


def ip(*arguments):
    subprocess.run(["ip", *arguments], check=True)


class Compose(ExitStack):
    """The bridges are in a namespace too, so the machine's own network is not touched, and none has a way out."""

    def __init__(self, folder, env_file):
        super().__init__()
        client = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
        has_client = shutil.which(client[0]) and not subprocess.run([*client, "version"]).returncode
        if not (has_client and shutil.which("ip") and os.geteuid() == 0):
            pytest.skip("Needs root on Linux, iproute2, and Compose's client.")
        self.folder, self.prefix = folder, f"popcat-{secrets.token_hex(3)}"
        command = [*client, "--env-file", env_file, "config", "--format", "json"]
        resolved = json.loads(subprocess.check_output(command, cwd=ROOT, env={"PATH": os.environ["PATH"]}))
        self.services, self.networks = resolved["services"], list(resolved["networks"])

    def up(self):
        switch = self._namespace("switch")
        for network in self.networks:
            ip("-n", switch, "link", "add", "name", f"br-{network}", "up", "type", "bridge")
        for service in self.services:
            self._plug_in(service, switch)
        copy_empty_database(self.folder / "label-studio")
        for name, service in self.services.items():
            image = service.get("image", "").partition(":")[0]
            command = service.get("command") or IMAGE_COMMANDS.get(image, BUILT_COMMAND)
            log = self.enter_context((self.folder / f"{name}.log").open("w"))
            self.enter_context(Child(name, self._inside(name, command), self._environment(name), log))

    def exec(self, service, *command):
        return subprocess.run(
            self._inside(service, command), env=self._environment(service), capture_output=True, text=True, timeout=600
        )

    def is_healthy(self, service):
        return not self.exec(service, *self.services[service]["healthcheck"]["test"][1:]).returncode

    def _namespace(self, name):
        ip("netns", "add", f"{self.prefix}-{name}")
        self.callback(ip, "netns", "delete", f"{self.prefix}-{name}")
        return f"{self.prefix}-{name}"

    def _address(self, service, network):
        return f"172.{20 + self.networks.index(network)}.0.{2 + list(self.services).index(service)}"

    def _plug_in(self, service, switch):
        namespace, hosts = self._namespace(service), ["127.0.0.1 localhost"]
        ip("-n", namespace, "link", "set", "lo", "up")
        for number, network in enumerate(self.services[service]["networks"]):
            port, card = f"port{list(self.services).index(service)}-{number}", f"eth{number}"
            ip("-n", switch, "link", "add", port, "type", "veth", "peer", "name", card, "netns", namespace)
            ip("-n", switch, "link", "set", port, "master", f"br-{network}", "up")
            ip("-n", namespace, "address", "add", f"{self._address(service, network)}/16", "dev", card)
            ip("-n", namespace, "link", "set", card, "up")
            for name, other in self.services.items():
                if network in other["networks"]:
                    aliases = (other["networks"][network] or {}).get("aliases", [])
                    hosts.append(" ".join([self._address(name, network), name, *aliases]))
        (self.folder / f"{service}.hosts").write_text("\n".join(hosts) + "\n")

    def _inside(self, service, command):
        enter = ["ip", "netns", "exec", f"{self.prefix}-{service}"]
        return [*enter, "sh", "-c", WITH_HOSTS, str(self.folder / f"{service}.hosts"), *map(str, command)]

    def _environment(self, service):
        """The file's variables, and what the images set, with their volumes as folders here."""
        images = {"PATH": f"{BIN}:{os.environ['PATH']}", "HOME": str(self.folder), "OMP_NUM_THREADS": "1"}
        if "build" in self.services[service]:
            images |= {"POPCAT_DATA_DIR": str(self.folder / "popcat"), "HF_HUB_CACHE": constants.HF_HUB_CACHE}
        else:
            images |= BYTECODE | {"LABEL_STUDIO_BASE_DATA_DIR": str(self.folder / "label-studio")}
        return images | self.services[service].get("environment", {})
