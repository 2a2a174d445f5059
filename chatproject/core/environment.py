"""Environment variables, with errors that name them."""

import os
import re
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured
from dotenv.parser import parse_stream

OTLP_EXPORTERS = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}


def child_environment() -> dict[str, str]:
    """For a child process that touches no stored file, and so must not have the key to them."""
    return {name: value for name, value in os.environ.items() if name != "STORAGE_URL"}


class Environment(environ.Env):
    def read_file(self, path: Path) -> None:
        """django-environ's reader and `load_dotenv` skip a bad line, and the server would run without that setting."""
        if not path.is_file():  # some people give a virtualenv this name
            return
        try:
            with path.open(encoding="utf-8-sig") as file:
                lines = list(parse_stream(file))
        except UnicodeDecodeError:
            raise ImproperlyConfigured(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
        for line in lines:
            if line.error or (line.key and (line.value is None or not re.fullmatch(r"[\w.-]+", line.key))):
                place = f"{path}, from line {line.original.line}"
                raise ImproperlyConfigured(f"{place}: write NAME=value, and close any quotes.")
        for name, value in {line.key: line.value for line in lines if line.key}.items():
            self.ENVIRON.setdefault(name, value)

    def text(self, name: str, default: str = "") -> str:
        # Not `str`, which takes a value that begins with $ for the name of another variable.
        return self.ENVIRON.get(name, "").strip() or default

    def items(self, name: str) -> list[str]:
        return [item.strip() for item in self.text(name).split(",") if item.strip()]

    def modules(self, name: str) -> list[str]:
        for module in (modules := self.items(name)):
            if not find_spec(module.partition(".")[0]):  # only the top, since finding the rest would import it
                raise ImproperlyConfigured(
                    f"{name}: there is no {module}. Install it, or add its folder to PYTHONPATH."
                )
        return modules

    def number(self, name: str, default: int, least: int = 0) -> int:
        if not (text := self.text(name, str(default))).isdecimal() or int(text) < least:
            raise ImproperlyConfigured(f"{name} must be a whole number from {least} up, such as {default}.")
        return int(text)

    def origin(self, name: str) -> str:
        url = urlsplit(self.text(name).rstrip("/").lower())
        if self.text(name) and (url.scheme not in ("http", "https") or not url.hostname or url.path or url.username):
            raise ImproperlyConfigured(f"{name} must be a scheme and a host, such as https://chat.example.com.")
        return url.geturl()

    def trace_exporters(self) -> list[str]:
        """The entry points that the standard variables select. Unlike the standard, nothing is exported by default."""
        has_endpoint = self.text("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or self.text("OTEL_EXPORTER_OTLP_ENDPOINT")
        names = [name.lower() for name in self.items("OTEL_TRACES_EXPORTER")] or (["otlp"] if has_endpoint else [])
        if not names or "none" in names or self.text("OTEL_SDK_DISABLED").lower() == "true":
            return []
        general = self.text("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf")
        protocol = self.text("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", general).lower()
        if "otlp" in names and protocol not in OTLP_EXPORTERS:
            raise ImproperlyConfigured(f"OTEL_EXPORTER_OTLP_PROTOCOL must be {' or '.join(OTLP_EXPORTERS)}.")
        names = [OTLP_EXPORTERS[protocol] if name == "otlp" else name for name in names]
        for name in set(names) - entry_points(group="opentelemetry_traces_exporter").names:
            package = f"opentelemetry-exporter-{name.replace('_', '-')}"
            raise ImproperlyConfigured(f"The OTEL_* variables ask for an exporter that is not installed: {package}.")
        return names

    def database(self, name: str) -> dict:
        if not self.text(name).startswith(("postgres", "sqlite")):
            raise ImproperlyConfigured(f"{name} must begin with postgresql:// or sqlite://.")
        return self.db_url_config(self.text(name))
