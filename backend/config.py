"""The operator's settings, from the environment. docs/settings.md describes each."""

import hmac
import ipaddress
from pathlib import Path

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from popcat.errors import InputError


class Config(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="POPCAT_", env_ignore_empty=True, populate_by_name=True)

    label_studio_url: str = Field(default="", validation_alias="LABEL_STUDIO_URL")
    api_key: SecretStr = Field(default=SecretStr(""), validation_alias="LABEL_STUDIO_API_KEY")
    redis_url: SecretStr = Field(default=SecretStr(""), validation_alias="REDIS_URL")
    user: str = Field(default="popcat", validation_alias="BASIC_AUTH_USER")
    password: SecretStr = Field(default=SecretStr(""), validation_alias="BASIC_AUTH_PASS")

    url: str = "http://127.0.0.1:9090"
    data_dir: Path = Path.home() / ".local" / "share" / "popcat"
    device: str = "auto"
    pips_weights: Path | None = None
    sam_weights: Path | None = None
    detectors: str = "facebook/detr-resnet-50"
    allowed_hosts: str = ""
    cache_gb: float = Field(default=20, gt=0)
    most_video_gb: float = Field(default=20, gt=0)
    train_delay: float = Field(default=20, ge=0)
    catch_up_seconds: float = Field(default=300, gt=0)

    @classmethod
    def load(cls) -> "Config":
        try:
            return cls()
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"POPCAT_{str(first['loc'][0]).upper()}: {first['msg']}.") from None

    @property
    def webhook_header(self) -> str:
        """Label Studio shows a webhook's headers to its users, so they hold a token that is good for nothing else."""
        return "Bearer " + hmac.new(self.password.get_secret_value().encode(), b"webhook", "sha256").hexdigest()


def listed(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"
